import networkx as nx
import numpy as np
import pytest
from PIL import Image, ImageDraw

GRAPH_KINDS = ["primitives", "regions", "skeleton"]


@pytest.fixture
def drawing_path(tmp_path):
    image = Image.new("L", (400, 300), 255)
    ImageDraw.Draw(image).rectangle((100, 60, 300, 240), outline=0, width=5)
    image.save(tmp_path / "plan.png")
    return tmp_path / "plan.png"


@pytest.mark.parametrize("kind", GRAPH_KINDS)
def test_run_graph_writes_aligned_graph_and_preserves_drawing(docspot, drawing_path, kind):
    original_bytes = drawing_path.read_bytes()
    output_path = drawing_path.with_suffix(".graphml")
    assert docspot("graph", drawing_path, "--kind", kind, "--out", output_path).status == 0
    graph = nx.read_graphml(output_path)
    assert len(graph) >= 3
    assert graph.size() >= 2
    assert all(95 < node["x"] < 305 and 55 < node["y"] < 245 for node in graph.nodes.values())
    assert any(name.endswith("_resemblance") for *_, edge in graph.edges(data=True) for name in edge)
    overlay = np.asarray(Image.open(f"{output_path}.png")).astype(int)
    x, y = (round(3 * graph.nodes["0"][axis]) for axis in "xy")
    assert np.ptp(overlay[y, x]) > 100
    assert drawing_path.read_bytes() == original_bytes


@pytest.mark.parametrize("kind", GRAPH_KINDS)
def test_run_graph_writes_no_edges_for_blank_page(docspot, tmp_path, kind):
    Image.new("L", (50, 40), 255).save(tmp_path / "blank.png")
    result = docspot("graph", tmp_path / "blank.png", "--kind", kind, "--out", tmp_path / "g.graphml")
    assert result.status == 0
    assert nx.read_graphml(tmp_path / "g.graphml").size() == 0


def test_run_graph_rejects_wrong_extension_and_overwriting_input(docspot, drawing_path, tmp_path):
    assert docspot("graph", drawing_path, "--out", drawing_path).status == 2
    renamed_path = drawing_path.rename(tmp_path / "g.graphml.png")
    assert docspot("graph", renamed_path, "--out", tmp_path / "g.graphml").status == 2


def test_run_graph_writes_overlay_that_indexing_skips(docspot, drawing_path, tmp_path):
    assert docspot("graph", drawing_path, "--out", tmp_path / "plan.graphml").status == 0
    result = docspot("index", tmp_path, "--index", tmp_path / "job.docspot", "--jobs", 1)
    assert "holds 1 page of 1 file" in result.output
    assert "plan.graphml.png is a marked copy" in result.errors

import json
import shutil

import networkx as nx
import numpy as np
import pytest
from PIL import Image

from docspot import Archive
from docspot.errors import BadIndex, BadQuery, UnreadableFile, UsageError
from docspot.indexing import pipeline
from docspot.retrieval.hypergraph import Hypergraph
from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.rendering import rasterize_sheet, render_pdf


def make_molecule(element, length):
    graph = nx.path_graph(length)
    nx.set_node_attributes(graph, element, "atom")
    return graph


def write_molecules(directory, element, lengths=range(20, 25)):
    directory.mkdir(exist_ok=True)
    lines = (json.dumps(nx.node_link_data(make_molecule(element, n), edges="edges")) for n in lengths)
    (directory / f"{element}.jsonl").write_text("\n".join(lines))
    return directory / f"{element}.jsonl"


def list_group_members(archive):
    return sorted(
        sorted((m.page.document.stem, m.page.page) for m in g.members) for g in archive.groups().groups
    )


def find_nearest_pages(archive, query, k=1):
    return [
        (neighbor.page.document.stem, neighbor.page.page) for neighbor in archive.similar(query, k).neighbours
    ]


@pytest.fixture
def molecules(tmp_path):
    for element in "CNO":
        write_molecules(tmp_path / "in", element)
    with Archive.open(tmp_path / "molecules.docspot") as archive:
        archive.add(tmp_path / "in")
        archive.regroup(0.6)
        yield archive


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    """Index four circuits with the same border and title block, a PNG of the first, and a blank page."""
    directory = tmp_path_factory.mktemp("sheets")
    (directory / "set.pdf").write_bytes(render_pdf(*(generate_sheet("circuit", seed) for seed in range(4))))
    Image.fromarray(rasterize_sheet(generate_sheet("circuit", 0), 120)).save(directory / "copy.png")
    Image.new("L", (400, 300), 255).save(directory / "blank.png")
    with Archive.temporary(jobs=1) as archive:
        archive.add(directory)
        yield archive, directory


def test_similar_ranks_equal_networkx_graph_first(molecules):
    result = molecules.similar(make_molecule("N", 22), k=6)
    assert (
        find_nearest_pages(molecules, make_molecule("N", 22)) == [("N", 3)]
        and result.neighbours[0].distance == 0
    )
    assert [neighbor.page.document.stem == "N" for neighbor in result.neighbours] == [True] * 5 + [False]
    assert molecules.similar(make_molecule("N", 22), exhaustive=True).matchings == 15


def test_similar_accepts_file_page_indexed_name_and_page_id(molecules, tmp_path):
    file = tmp_path / "in" / "O.jsonl"
    assert (
        find_nearest_pages(molecules, f"{file}#2") == find_nearest_pages(molecules, "O.jsonl#2") == [("O", 2)]
    )
    assert find_nearest_pages(molecules, molecules.pages()[0].id) == [("C", 1)]
    assert [result.neighbours[0].page.page for result in molecules.similar_to_each(file)] == [1, 2, 3, 4, 5]


def test_similar_rejects_invalid_queries_with_cause(molecules, tmp_path):
    file = tmp_path / "in" / "O.jsonl"
    for query, error, expected_message in [
        (file, BadQuery, "several pages"),
        (f"{file}#9", UnreadableFile, "no page 9"),
        ("absent.gxl", UnreadableFile, "does not exist"),
        (nx.Graph(), BadQuery, "blank"),
        (np.zeros((9, 9), np.uint8), BadQuery, "holds graphs"),
        (10**6, BadIndex, "no longer"),
    ]:
        with pytest.raises(error, match=expected_message):
            molecules.similar(query)


def test_groups_returns_one_hyperedge_per_element(molecules):
    assert list_group_members(molecules) == [[(element, page) for page in range(1, 6)] for element in "CNO"]
    (group,) = molecules.groups(molecules.pages()[5].id).groups
    assert (group.centroid.document.stem, group.centroid.page) == ("N", 3)
    assert group.members[0].page == group.centroid
    assert {page.document.stem for page in molecules.pages_like(make_molecule("N", 30))} == {"N"}


def test_add_and_remove_update_hypergraph_without_rebuild(molecules, tmp_path, monkeypatch):
    monkeypatch.delattr(Hypergraph, "build")
    write_molecules(tmp_path / "in", "S", [20, 21])
    write_molecules(tmp_path / "in", "C", [22])
    molecules.add(tmp_path / "in")
    molecules.remove(tmp_path / "in" / "N.jsonl", pages=[3])
    molecules.remove(tmp_path / "in" / "O.jsonl")
    with Archive.open(molecules.path) as reopened:
        assert list_group_members(reopened) == [
            [("C", 1)],
            [("N", n) for n in (1, 2, 4, 5)],
            [("S", 1), ("S", 2)],
        ]
        assert list_group_members(molecules) == list_group_members(reopened)
        assert find_nearest_pages(reopened, make_molecule("S", 21)) == [("S", 2)]


def test_add_rebuilds_doubled_index_and_keeps_threshold(molecules, tmp_path):
    lines = [nx.node_link_data(nx.path_graph(3), edges="edges") for _ in range(16)]
    for charge, line in enumerate(lines):
        line["nodes"][0]["charge"] = charge
    (tmp_path / "in" / "ions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    molecules.add(tmp_path / "in")
    assert molecules.similar("ions.jsonl#9", k=2).neighbours[1].distance > 0
    assert molecules.groups().threshold == 0.6
    molecules.regroup()
    assert molecules.groups().threshold != 0.6
    with pytest.raises(UsageError, match="between 0 and 1"):
        molecules.regroup(3)


def test_similar_and_groups_are_correct_with_stale_hypergraph(molecules, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "update_derived_indexes", lambda repository: None)
    write_molecules(tmp_path / "in", "S")
    (tmp_path / "in" / "C.jsonl").unlink()
    molecules.add(tmp_path / "in")
    assert find_nearest_pages(molecules, make_molecule("S", 20)) == [("S", 1)]
    assert [members[0][0] for members in list_group_members(molecules)] == ["N", "O", "S"]


def test_groups_rejects_empty_index_until_pages_are_added(molecules, tmp_path):
    molecules.remove(tmp_path / "in")
    with pytest.raises(BadIndex, match="holds no pages"):
        molecules.groups()
    molecules.add(write_molecules(tmp_path / "other", "S", [4]))
    assert list_group_members(molecules) == [[("S", 1)]]


@pytest.mark.parametrize("quarter_turns", range(4))
def test_similar_finds_original_of_rotated_scan(sheets, quarter_turns):
    scan = np.rot90(simulate_scan(rasterize_sheet(generate_sheet("circuit", 2), 150), 0), quarter_turns)
    best = sheets[0].similar(scan).neighbours[0]
    assert (best.page.document.name, best.page.page, best.turn) == ("set.pdf", 3, 90 * quarter_turns)


def test_similar_returns_distance_zero_for_renamed_indexed_file(sheets, tmp_path):
    archive, directory = sheets
    renamed = shutil.copy(directory / "set.pdf", tmp_path / "renamed.pdf")
    assert find_nearest_pages(archive, f"{renamed}#1", k=2) == [("set", 1), ("copy", 1)]
    assert archive.similar(f"{renamed}#1").neighbours[0].distance == 0


def test_groups_reports_near_duplicate_sheets(sheets):
    (duplicates,) = sheets[0].groups(duplicates=True).duplicates
    assert [(page.document.name, page.page) for page in duplicates] == [("copy.png", 1), ("set.pdf", 1)]


def test_similar_command_prints_table_and_writes_image(sheets, docspot, tmp_path):
    archive, directory = sheets
    result = docspot(
        "similar", directory / "copy.png", "-i", archive.path, "-k", 2, "--out", tmp_path / "out"
    )
    assert result.status == 0 and "set.pdf" in result.output.splitlines()[-1]
    assert np.asarray(Image.open(tmp_path / "out" / "similar.png").convert("L")).min() < 100


def test_similar_command_reports_skipped_queries_and_continues(sheets, docspot):
    archive, directory = sheets
    queries = [directory / name for name in ("blank.png", "set.pdf", "absent.png")]
    result = docspot("similar", *queries, "-i", archive.path, "-k", 1, "--format", "jsonl")
    rows = [json.loads(line) for line in result.output.splitlines()]
    assert [(r["query_page"], r["page"], r["rank"], r["distance"]) for r in rows] == [
        (n, n, 1, 0) for n in (1, 2, 3, 4)
    ]
    assert (
        result.status == 3
        and "blank.png, page 1, is blank" in result.errors
        and "absent.png does not" in result.errors
    )
    assert docspot("similar", queries[0], "-i", archive.path, "--no-picture").status == 1


def test_groups_command_lists_and_renders_hyperedges(molecules, docspot, tmp_path):
    result = docspot("groups", "-i", molecules.path, "--format", "jsonl", "--out", tmp_path / "out")
    rows = [json.loads(line) for line in result.output.splitlines()]
    assert [(row["group"], row["centroid"]["page"], len(row["members"])) for row in rows] == [
        (n, 3, 5) for n in (1, 2, 3)
    ]
    assert Image.open(tmp_path / "out" / "groups.png").height > 600
    result = docspot("groups", "-i", molecules.path, "--threshold", "0.01", "--no-picture")
    assert "15 groups, by a threshold of 0.01" in result.output and "Near-duplicates" in result.output
    assert docspot("groups", "-i", molecules.path, "--threshold", "wide", "--no-picture").status == 2

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from PIL import Image

from docspot import Archive, Narrowing
from docspot.errors import BadQuery, UsageError
from docspot.indexing import pipeline, shard_index
from docspot.storage import shard_repository


def make_path_graph(symbols, **metadata):
    graph = nx.path_graph(len(symbols))
    nx.set_node_attributes(graph, dict(enumerate(symbols)), "symbol")
    graph.graph.update(metadata)
    return graph


def write_json_lines(path, *graphs):
    lines = (json.dumps(nx.node_link_data(graph, edges="edges")) + "\n" for graph in graphs)
    path.write_text("".join(lines), "utf-8")
    return path


def get_pages_and_nodes(hits):
    return [(hit.page, hit.nodes) for hit in hits]


def assert_shards_are_current(archive):
    shards = shard_repository.ShardRepository(archive.repository)
    assert shards.list_stored_blocks() == set(shards.list_current_blocks())


@pytest.fixture
def archive(tmp_path):
    with Archive.open(tmp_path / "index.docspot") as opened:
        yield opened


def test_spot_finds_networkx_graphs_after_reopening(archive):
    archive.add(make_path_graph(symbols, id=symbols) for symbols in ("CCO", "CCN", "OCCO"))
    with Archive.open(archive.path) as reopened:
        result = reopened.spot(make_path_graph("OC"))
    assert get_pages_and_nodes(result.hits) == [(1, (2, 1)), (3, (0, 1)), (3, (3, 2))]
    assert result.counts == {"fragment": 3}
    assert (result.hits[-1].graph, result.hits[-1].score, result.hits[-1].accepted) == ("OCCO", 1, True)


def test_add_is_idempotent_and_replaces_graphs_with_same_name(archive):
    assert [archive.add([make_path_graph("CO")]).added for _ in range(2)] == [1, 0]
    archive.add(make_path_graph("COC"), name="trial")
    assert archive.add(make_path_graph("NCO"), name="trial").changed == 1
    hits = archive.spot(make_path_graph("CO")).hits
    assert len(hits) == 2
    archive.remove(hits[0].document)
    assert get_pages_and_nodes(archive.spot(make_path_graph("CO")).hits) == [(1, (1, 2))]


def test_add_directory_keeps_memory_graphs(archive, tmp_path):
    archive.add(make_path_graph("CO"))
    write_json_lines(tmp_path / "more.jsonl", make_path_graph("CO"))
    archive.add(tmp_path)
    assert len(archive.spot(make_path_graph("CO")).hits) == 2


def test_spot_stays_exact_after_new_labels_changes_and_removals(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(shard_repository, "BLOCK_SIZE", 8)
    monkeypatch.setattr(shard_index, "MAX_SHARD_ELEMENTS", 30)
    rng = np.random.default_rng(0)
    directory = tmp_path / "graphs"
    directory.mkdir()
    symbols_by_file = {}
    for name, alphabet, count in [("a", "CO", 12), ("b", "CNS", 9), ("a", "SO", 5), ("c", "CONS", 60)]:
        symbols_by_file[name] = ["".join(rng.choice(list(alphabet), 6)) for _ in range(count)]
        write_json_lines(directory / f"{name}.jsonl", *map(make_path_graph, symbols_by_file[name]))
        archive.add(directory)
        archive.remove(directory / f"{name}.jsonl", [2])
        for query in ("CO", "NS", "SO", "CNS"):
            hits = archive.spot(make_path_graph(query)).hits
            assert sorted((hit.document, hit.page, min(hit.nodes)) for hit in hits) == [
                (str(directory / f"{file}.jsonl"), page, start)
                for file in sorted(symbols_by_file)
                for page, text in enumerate(symbols_by_file[file], 1)
                for start in range(6)
                if page != 2 and text.startswith((query, query[::-1]), start)
            ]
        assert_shards_are_current(archive)


def test_spot_finds_graphs_of_interrupted_run_and_next_run_stores_shards(archive, tmp_path, monkeypatch):
    def raise_interrupt(repository):
        raise KeyboardInterrupt

    file = write_json_lines(tmp_path / "a.jsonl", make_path_graph("CN"), make_path_graph("CO"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "update_derived_indexes", raise_interrupt)
        archive.add(file)
    assert get_pages_and_nodes(archive.spot(make_path_graph("CO")).hits) == [(2, (0, 1))]
    archive.add(file)
    assert_shards_are_current(archive)


def test_spot_accepts_near_misses_only_at_or_above_threshold(archive):
    archive.add([make_path_graph("ABCDE"), make_path_graph("ABCD"), make_path_graph("ABC")])
    result = archive.spot(make_path_graph("ABCDE"))
    assert [(hit.page, hit.score, hit.accepted) for hit in result.near_misses] == [
        (2, 0.75, False),
        (3, 0.5, False),
    ]
    assert result.near_misses[1].nodes == result.near_misses[1].query_nodes == (0, 1, 2)
    relaxed = archive.spot(make_path_graph("ABCDE"), Narrowing(threshold=0.7))
    assert [[hit.page for hit in hits] for hits in (relaxed.hits, relaxed.near_misses)] == [[1, 2], [3]]
    assert len(archive.spot(make_path_graph("ABC"), Narrowing(pages=[2])).hits) == 1


def test_add_and_spot_reject_mixed_graphs_and_drawings(archive, job, tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "crop.png")
    archive.add(make_path_graph("CO"))
    assert "this one holds graphs" in archive.add(tmp_path / "crop.png").skipped[0].reason
    with pytest.raises(BadQuery, match=r"crop\.png is a drawing"):
        archive.spot(tmp_path / "crop.png")
    with pytest.raises(UsageError, match="separate calls"):
        archive.add([make_path_graph("CO"), tmp_path / "crop.png"])
    with pytest.raises(UsageError, match="Filter by file or page"):
        archive.spot(make_path_graph("CO"), Narrowing(mirrored=False))
    with pytest.raises(UsageError, match="holds drawings"):
        job.archive.add(make_path_graph("CO"))
    with pytest.raises(BadQuery, match="holds no graphs"):
        job.archive.spot(make_path_graph("CO"))


def test_documentation_example_prints_documented_output(tmp_path, monkeypatch, capsys):
    documentation = (Path(__file__).parents[2] / "docs" / "graphs.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(documentation.split("```python")[1].split("```")[0])
    assert capsys.readouterr().out.splitlines()[:2] == ["{'fragment': 4}", "2 (0, 1, 2)"]


def test_subgraph_hit_to_json_writes_released_keys(archive):
    archive.add(make_path_graph("CO", id="methanol"), name="molecules")
    (hit,) = archive.spot(make_path_graph("OC")).hits
    assert list(hit.to_json().items()) == [
        ("symbol", "fragment"),
        ("query", "fragment"),
        ("document", hit.document),
        ("page", 1),
        ("graph", "methanol"),
        ("nodes", (1, 0)),
        ("query_nodes", (0, 1)),
        ("score", 1.0),
        ("accepted", True),
    ]

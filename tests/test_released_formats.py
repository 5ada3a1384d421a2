"""Files that release 0.1.0 wrote open with all their content, with or without the source drawings."""

import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from docspot import Archive
from docspot.storage.document_repository import DocumentRepository
from docspot.storage.review_repository import ReviewRepository
from docspot.vocabulary.vocabulary import Vocabulary

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "release-0.1.0"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text("utf-8"))


def compute_short_digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


@pytest.fixture(params=["with sources", "without sources"])
def job_directory(request, tmp_path):
    ignored = shutil.ignore_patterns("plans", "graphs") if request.param == "without sources" else None
    return Path(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "job", ignore=ignored))


def open_index(path):
    """Open an index as it is if its sources exist, and else migrate it, which must not need them."""
    archive = Archive.open(path, create=False, jobs=1)
    if not path.with_name("plans").exists():
        with DocumentRepository(archive.repository).lock_for_writing():
            assert archive.info().format_version == 4
    return archive


@pytest.fixture
def drawings(job_directory):
    with open_index(job_directory / "drawings.docspot") as archive:
        yield archive


@pytest.fixture
def graphs(job_directory):
    with open_index(job_directory / "graphs.docspot") as archive:
        yield archive


def test_drawing_index_keeps_pages_and_skipped_items(drawings):
    pages = [[p.document.name, p.page, list(p.page_size), list(p.pixels), p.dpi] for p in drawings.pages()]
    info = drawings.info()
    assert pages == EXPECTED["pages"]
    assert [(item.document.name, item.page) for item in info.skipped] == [("broken.pdf", None)]
    assert [(item.document.name, item.page) for item in info.removed] == [("set.pdf", 3)]


def test_drawing_index_keeps_pixels_and_text(drawings):
    pages = drawings.pages()
    images = [drawings.read_gray_window(page.id, (0, 0, *page.pixels)) for page in pages]
    spans = drawings.read_text_spans(pages[1].id)
    assert [compute_short_digest(image.tobytes()) for image in images] == EXPECTED["image_digests"]
    assert [[span.text, [round(float(x), 3) for x in span.box]] for span in spans] == EXPECTED["text"]


def test_drawing_index_keeps_layout_graphs(drawings):
    neighbors = drawings.similar(drawings.pages()[1].id).neighbours
    actual = [[n.page.document.name, n.page.page, round(float(n.distance), 4)] for n in neighbors]
    assert [row[:2] for row in actual] == [row[:2] for row in EXPECTED["neighbours"]]
    # The first three differ by a few symbols, and are verified on their stored images.
    assert [neighbor.verified for neighbor in neighbors] == [True] * 3 + [False] * 2
    assert actual[3:] == EXPECTED["neighbours"][3:]


def test_review_file_keeps_symbols_examples_and_decisions(job_directory):
    repository = ReviewRepository(job_directory / "drawings.docspot")
    contents = repository.read_contents()
    symbols = [
        [s.id, s.name, s.color, s.hidden, list(s.example_ids), list(s.counter_example_ids)]
        for s in contents.symbols
    ]
    example_ids = [i for s in contents.symbols for i in (*s.example_ids, *s.counter_example_ids)]
    decisions = [
        [d.verdict, d.symbol_id, Path(d.page_key.document).name, d.page_key.page, list(d.box)]
        for d in contents.decisions
    ]
    assert symbols == EXPECTED["symbols"]
    assert [compute_short_digest(repository.read_example(i)) for i in example_ids] == EXPECTED[
        "example_digests"
    ]
    assert decisions == EXPECTED["decisions"]


def test_review_decisions_apply_to_the_indexed_pages(drawings):
    hits = drawings.review.result().hits
    assert Counter(f"{Path(hit.document).name}#{hit.page} {hit.symbol}" for hit in hits) == EXPECTED["counts"]
    assert drawings.review.notices() == []


def test_review_result_says_that_older_pages_must_be_read_again(drawings):
    assert drawings.review.result().notices[0].startswith("An older docspot read 4 of the pages.")


def test_review_history_can_be_undone(drawings):
    assert drawings.review.undo() == "reject 1 hit"
    assert drawings.review.result().counts == {"Gate valve": 15, "NPN": 4}


def test_graph_index_keeps_shards(graphs):
    query = nx.cycle_graph(3)
    nx.set_node_attributes(query, dict(enumerate("CCN")), "kind")
    assert sorted([hit.page, sorted(hit.nodes)] for hit in graphs.spot(query).hits) == EXPECTED["graph_hits"]


def test_graph_index_keeps_the_hypergraph(graphs):
    neighbors = graphs.similar(graphs.pages()[3].id, k=5).neighbours
    groups = [sorted(member.page.page for member in group.members) for group in graphs.groups().groups]
    assert [[n.page.page, round(float(n.distance), 4)] for n in neighbors] == EXPECTED["graph_neighbours"]
    assert groups == EXPECTED["graph_groups"]


def test_learned_model_assigns_the_same_words():
    vocabulary = Vocabulary.load(FIXTURE_DIRECTORY / "learned.model")
    features = np.array(EXPECTED["model"]["features"], np.float32)
    assert vocabulary.size == EXPECTED["model"]["size"]
    assert vocabulary.assign_words(features).tolist() == EXPECTED["model"]["words"]

import json

import pytest
from PIL import Image

from docspot.errors import UnreadableFile, UsageError
from docspot.report.coco import build_labeled_box, read_coco, read_detections
from docspot.report.evaluation import evaluate_detections, plot_precision_recall

COCO = {
    "images": [{"id": 1, "file_name": "plans\\a.png", "width": 200, "height": 100}],
    "categories": [{"id": 1, "name": "valve", "lookalikes": ["tap"]}, {"id": 2, "name": "tap"}],
    "annotations": [
        {"id": index, "image_id": 1, "category_id": category_id, "bbox": [x, 0, 10, 10]}
        for index, (category_id, x) in enumerate([(1, 0), (1, 20), (1, 40), (1, 60), (2, 80)])
    ],
}


@pytest.fixture
def truth(tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps(COCO), encoding="utf-16")
    return read_coco(tmp_path / "truth.json")


def make_detection(x, score, document="/jobs/plans/a.png", symbol="valve"):
    """Build a detection on a page that is half the size of the ground truth's."""
    return build_labeled_box(symbol, document, 1, (x / 2, 0, x / 2 + 5, 5), (100, 50), score, score >= 0.5)


def test_evaluate_detections_scores_true_duplicate_false_and_near_hits(truth):
    hits = [
        make_detection(0, 0.9),
        make_detection(1, 0.8),
        make_detection(21, 0.7),
        make_detection(80, 0.65),
        make_detection(120, 0.6),
        make_detection(40, 0.4),
    ]
    evaluation = evaluate_detections({"valve": "valve.png"}, hits, truth)
    average_precision = (1 + 2 / 3 + 3 / 5) / 4
    assert evaluation.means == pytest.approx(
        {"AP": average_precision, "precision": 0.5, "recall": 0.5, "F1": 0.5}
    )
    assert evaluation.unsearched_labels == ["tap"]


def test_evaluate_detections_scores_zero_without_hits_and_lists_unlabeled(truth):
    queries = {"valve": "valve.png", "7": "crops/tap/7.png", "door": "door.png"}
    evaluation = evaluate_detections(queries, [make_detection(x, 0.9) for x in (0, 20, 40, 60)], truth)
    assert [(score.symbol, score.metrics["F1"]) for score in evaluation.scores] == [("valve", 1), ("7", 0)]
    assert evaluation.unlabeled_symbols == ["door"]


def test_evaluate_detections_normalizes_accents(tmp_path):
    text = json.dumps(COCO).replace("valve", "Tür").replace("a.png", "é.png")
    (tmp_path / "t.json").write_text(text, encoding="utf-8")
    hits = [make_detection(0, 0.9, "/e\u0301.png", "Tu\u0308r")]
    assert (
        evaluate_detections({"Tu\u0308r": ""}, hits, read_coco(tmp_path / "t.json"))
        .scores[0]
        .true_positive_count
        == 1
    )


def test_evaluate_detections_ignores_pages_without_ground_truth(truth):
    evaluation = evaluate_detections(
        {"valve": ""}, [make_detection(0, 0.9), make_detection(120, 0.9, "/jobs/b.png")], truth
    )
    assert evaluation.means["precision"] == 1


@pytest.mark.parametrize(
    ("queries", "hits", "expected_message"),
    [
        ({"door": "door.png"}, [], "No symbol of the run"),
        ({"valve": ""}, [make_detection(0, 1, "/b.png")], "none of the sheets"),
        ({"valve": ""}, [make_detection(0, 1), make_detection(0, 1, "/old/a.png")], "both match"),
    ],
)
def test_evaluate_detections_rejects_mismatched_run(truth, queries, hits, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        evaluate_detections(queries, hits, truth)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "template"), [("run.jsonl", "{}\r\n\r\n"), ("run.json", "[{}]\r\n")])
def test_read_detections_accepts_windows_encodings(tmp_path, encoding, name, template):
    row = {"query": "v.png", "document": "C:\\a.png", "page": 1, "box": [0, 0, 5, 5], "page_size": [100, 50]}
    line = json.dumps(row | {"score": 0.9, "accepted": True})
    (tmp_path / name).write_bytes(template.format(line).encode(encoding))
    assert read_detections(tmp_path / name) == (
        {"v.png": "v.png"},
        [make_detection(0, 0.9, "C:/a.png", "v.png")],
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("", "is not COCO"), ("[]", "is not COCO"), ('{"images": []}', "lacks the field 'categories'")],
)
def test_read_coco_rejects_invalid_file(tmp_path, text, expected_message):
    (tmp_path / "t.json").write_text(text, encoding="utf-8")
    with pytest.raises(UnreadableFile, match=f"t.json.*{expected_message}"):
        read_coco(tmp_path / "t.json")


def test_plot_precision_recall_accepts_special_characters(truth, tmp_path):
    name = r"_$\frac$"
    for file, hits in (("none.png", []), ("some.png", [make_detection(0, 0.9, symbol=name)])):
        plot_precision_recall(evaluate_detections({name: "valve.png"}, hits, truth), tmp_path / file)
    assert Image.open(tmp_path / "none.png").tobytes() != Image.open(tmp_path / "some.png").tobytes()

"""An accuracy regression test: indexes seeded synthetic sheets, and scores a search of them."""

import pytest

from docspot import Archive
from docspot.report.coco import read_coco
from docspot.report.evaluation import evaluate
from docspot.synthetic.datasets import generate_sheet, write_annotated_set

SEEDS = 101, 102  # not those of the bundled samples


# The minimums allow about two more errors than are measured, for differences between processors. The floor
# plans measure 0.987, and the piping diagrams about 0.97, since a barred bubble passes for a plain one.
@pytest.mark.parametrize(
    ("kind", "extension", "labels", "min_f1"),
    [
        pytest.param(
            "floor-plan", ".png", ("door", "outlet", "switched-outlet", "ceiling-light"), 0.977, id="image"
        ),
        pytest.param("circuit", ".jpg", ("resistor", "capacitor", "diode", "npn"), 0.99, id="degraded scan"),
        pytest.param(
            "piping",
            ".pdf",
            ("gate-valve", "globe-valve", "control-valve", "instrument"),
            0.96,
            id="vector PDF",
        ),
    ],
)
def test_spot_reaches_minimum_f1(tmp_path, kind, extension, labels, min_f1):
    sheets = [(f"{seed}{extension}", generate_sheet(kind, seed)) for seed in SEEDS]
    write_annotated_set(tmp_path, sheets, labels)
    with Archive.open(tmp_path / "index.docspot", jobs=1) as archive:
        archive.add([tmp_path / "pages"])
        result = archive.spot([tmp_path / "queries" / label / f"{label}.png" for label in labels])
    evaluation = evaluate(result, read_coco(tmp_path / "truth.json"))
    f1_by_symbol = {score.symbol: score.metrics["F1"] for score in evaluation.scores}
    assert f1_by_symbol.keys() == set(labels)
    assert evaluation.means["F1"] >= min_f1, f1_by_symbol

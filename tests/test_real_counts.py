"""Counts on real drawings, which are kept outside the repository. Without them these tests skip."""

import json
from pathlib import Path

import numpy as np
import pikepdf
import pytest

from tests.support.synthetic_pages import build_index

DRAWINGS_DIRECTORY = Path(__file__).parents[2] / "shared" / "wild"
GROUND_TRUTH_PATH = DRAWINGS_DIRECTORY / "counts.json"
CASES = json.loads(GROUND_TRUTH_PATH.read_bytes()) if GROUND_TRUTH_PATH.exists() else []


def remove_enclosing_box(boxes, point):
    """Remove the first of `boxes` that contains `point`, and return whether there was one."""
    for box in boxes:
        if np.less(box[:2], point).all() and np.less(point, box[2:]).all():
            boxes.remove(box)
            return True
    return False


@pytest.mark.skipif(not CASES, reason="the real drawings are not on this machine")
@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_spot_finds_every_instance_with_at_most_one_false_positive(tmp_path, case):
    with pikepdf.open(DRAWINGS_DIRECTORY / case["file"]) as source_pdf, pikepdf.new() as page_pdf:
        page_pdf.pages.append(source_pdf.pages[case["page"] - 1])
        page_pdf.save(tmp_path / "page.pdf")
    with build_index(tmp_path, tmp_path / "page.pdf") as archive:
        unmatched_boxes = archive.spot(DRAWINGS_DIRECTORY / case["query"]).hits.box.tolist()

    missed_centers = [
        center for center in case["centres"] if not remove_enclosing_box(unmatched_boxes, center)
    ]
    for optional_center in case.get("either_way", ()):
        remove_enclosing_box(unmatched_boxes, optional_center)
    assert missed_centers == []
    assert len(unmatched_boxes) <= 1

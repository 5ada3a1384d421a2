import numpy as np
import pytest

from docspot.spotting.page_detector import find_candidates
from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.spotting.template.builder import build_template
from docspot.spotting.verification.residuals import CROSSING_AREA, MASKED_NCC, NCC
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import FLAG_POINTS, draw_polyline, make_blank_image

CROSSING_LINE = (108, 0), (108, 240)
INNER_LINE = (108, 97), (108, 113)


@pytest.fixture(scope="module")
def detect_flag(vocabulary):
    """Return a function that searches a page with one flag and the given extra lines."""
    template = build_template(draw_polyline(make_blank_image(), *FLAG_POINTS), vocabulary)

    def detect_with_lines(*lines):
        image = draw_polyline(make_blank_image(240, 240), *(np.array(FLAG_POINTS) + 60))
        for line in lines:
            draw_polyline(image, *line)
        return find_candidates(template, build_indexed_page(vectorize_page(image), vocabulary))

    return detect_with_lines


def select_best(result):
    return result.detections[[np.argmax(result.detections.residual_metrics[:, MASKED_NCC])]]


def test_find_candidates_separates_crossing_line_from_object_stroke(detect_flag):
    crossed = select_best(detect_flag(CROSSING_LINE))
    modified = select_best(detect_flag(INNER_LINE))
    assert crossed.residual_metrics[0, CROSSING_AREA] > 20
    assert modified.residual_metrics[0, CROSSING_AREA] == 0
    assert crossed.residual_metrics[0, MASKED_NCC] > crossed.residual_metrics[0, NCC] + 0.03


def test_find_candidates_classifies_crossed_instance_as_match_and_filled_one_as_mismatch(detect_flag):
    fill_lines = [((95, y), (112, y)) for y in range(98, 112, 2)]
    assert detect_flag().features["logit"].max() > 0
    assert detect_flag(CROSSING_LINE).features["logit"].max() > 0
    filled = detect_flag(*fill_lines)
    assert filled is None or filled.features["logit"].max() < 0

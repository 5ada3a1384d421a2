import cv2
import numpy as np
import pytest

from docspot.spotting.template.foreground import (
    LEAD_WEIGHT,
    UNLIKELY_FOREGROUND_WEIGHT,
    estimate_foreground_weights,
)
from docspot.spotting.template.preprocessing import preprocess_crop
from tests.support.images import draw_polyline, make_blank_image

SYMBOL_POINTS = (55, 40), (40, 100), (120, 60), (100, 120)


@pytest.fixture
def image():
    return draw_polyline(make_blank_image(160, 160), (40, 40), (120, 40), (120, 120), (40, 120), closed=True)


def estimate_weights_at(image, *points):
    crop = preprocess_crop(image)
    weights = estimate_foreground_weights(crop)
    assert weights.shape == crop.mask.shape
    return np.array([weights[int(y * crop.scale), int(x * crop.scale)] for x, y in points])


def test_estimate_foreground_weights_gives_a_clean_symbol_full_weight(image):
    assert (estimate_weights_at(image, *SYMBOL_POINTS) == 1).all()


@pytest.mark.parametrize(
    ("polylines", "intensity", "clutter_point", "max_weight"),
    [
        pytest.param([[(0, 80), (40, 80)]], 0, (25, 80), LEAD_WEIGHT, id="lead"),
        pytest.param([[(0, 28), (160, 28)]], 0, (80, 28), UNLIKELY_FOREGROUND_WEIGHT, id="crossing wall"),
        pytest.param([[(135, 0), (135, 15), (160, 15)]], 0, (142, 15), 0.05, id="part of another symbol"),
        pytest.param([[(80, 80), (160, 110)]], 0, (96, 86), UNLIKELY_FOREGROUND_WEIGHT, id="slanted cable"),
        pytest.param([[(55, 80), (105, 80)]], 185, (80, 80), 0.2, id="faint line"),
        pytest.param(
            [[(x, 70), (x + 10, 70), (x, 88), (x + 10, 88)] for x in (56, 74, 92)], 0, (79, 79), 0.1, id="tag"
        ),
    ],
)
def test_estimate_foreground_weights_lowers_only_clutter(
    image, polylines, intensity, clutter_point, max_weight
):
    for polyline in polylines:
        draw_polyline(image, *polyline, intensity=intensity)
    clutter_weight, *symbol_weights = estimate_weights_at(image, clutter_point, *SYMBOL_POINTS)
    assert 0 < clutter_weight <= np.float32(max_weight)
    assert min(symbol_weights) == 1


def test_estimate_foreground_weights_lowers_a_thick_wall_next_to_the_symbol(image):
    image = image[25:135, 25:135].copy()
    image[:, 95:] = 0
    assert estimate_weights_at(image, (97, 30), (97, 55), (100, 80)).max() < UNLIKELY_FOREGROUND_WEIGHT
    assert estimate_weights_at(image, (15, 55), (55, 15), (55, 95)).min() > 0.9


def test_estimate_foreground_weights_keeps_a_solid_symbol_that_touches_the_border():
    image = draw_polyline(make_blank_image(70, 70), (0, 35), (69, 35))
    cv2.fillPoly(image, [np.array([(15, 0), (15, 69), (55, 35)])], 0)
    assert estimate_weights_at(image, (20, 20), (30, 35), (20, 50)).min() > 0.9


def test_estimate_foreground_weights_commutes_with_reflection(image):
    draw_polyline(image, (0, 60), (40, 60), (70, 90))
    weights = estimate_foreground_weights(preprocess_crop(image))
    mirrored_weights = estimate_foreground_weights(preprocess_crop(image[:, ::-1].copy()))
    assert mirrored_weights[:, ::-1][image < 128] == pytest.approx(weights[image < 128], abs=0.05)


def test_estimate_foreground_weights_keeps_the_outline_of_a_trimmed_image(image):
    draw_polyline(image, (40, 60), (120, 60))
    rows, columns = np.nonzero(image < 128)
    trimmed = image[rows.min() - 1 : rows.max() + 1, columns.min() - 1 : columns.max() + 1]
    assert estimate_weights_at(trimmed, (40, 2), (2, 40), (82, 40), (40, 82), (40, 22)).min() > 0.9

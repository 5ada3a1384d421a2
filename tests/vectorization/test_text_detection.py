from itertools import combinations

import numpy as np
import pytest

from docspot.vectorization import text_detection
from docspot.vectorization.node_table import (
    NEAR_TEXT,
    TEXT,
    X,
    Y,
)
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import (
    draw_polyline,
    make_blank_image,
)


def draw_characters(image, left, count):
    """Draw a row of the letter Z."""
    for x in range(left, left + 20 * count, 20):
        draw_polyline(image, (x, 20), (x + 12, 20), (x, 40), (x + 12, 40))
    return image


@pytest.mark.parametrize("is_horizontal", [True, False])
def test_label_text_nodes_labels_character_row_but_not_adjacent_symbol(is_horizontal):
    image = draw_polyline(
        draw_characters(make_blank_image(), 20, 4), (20, 60), (100, 60), (60, 105), closed=True
    )
    nodes = vectorize_page(image if is_horizontal else image.T.copy()).nodes
    in_row = nodes[:, Y if is_horizontal else X] < 50
    assert set(nodes[in_row, TEXT]) == {1}
    assert set(nodes[~in_row, TEXT]) == {0}


def test_label_text_nodes_ignores_single_character_and_dashed_line():
    image = draw_characters(make_blank_image(), 20, 1)
    for x in range(10, 100, 16):
        draw_polyline(image, (x, 90), (x + 9, 90))
    assert set(vectorize_page(image).nodes[:, TEXT]) == {0}


def test_label_text_nodes_labels_character_touching_line_as_near_text():
    nodes = vectorize_page(
        draw_polyline(draw_characters(make_blank_image(200), 20, 4), (92, 40), (92, 190))
    ).nodes
    assert set(nodes[(nodes[:, X] > 80) & (nodes[:, Y] < 42), TEXT]) == {NEAR_TEXT}


def classify_boxes_brute_force(boxes, is_word):
    """Compare every box with every later one."""
    is_seed = is_word.copy()
    nearby_pairs = []
    for (i, (left, top, right, bottom)), (j, other) in combinations(enumerate(boxes.tolist()), 2):
        height, other_height = bottom - top, other[3] - other[1]
        gap = max(left, other[0]) - min(right, other[2])
        if (
            other[1] <= top + 0.4 * height
            and -0.15 * height < gap < text_detection.MAX_CHARACTER_GAP * max(height, other_height)
            and min(abs(bottom - other[3]), other[1] - top) < 0.1 * height + 0.6
            and max(right - left, other[2] - other[0]) > 0.35 * height
            and 0.62 * height < other_height < 1.6 * height
        ):
            is_seed[[i, j]] = True
        if other[1] <= bottom + height and gap < 1.2 * height and 0.82 < other_height / height < 1.22:
            nearby_pairs.append([i, j])
    is_text = is_seed.copy()
    for pair in nearby_pairs:
        is_text[pair] |= is_seed[pair].any()
    return is_text


@pytest.mark.parametrize("seed", range(4))
def test_classify_boxes_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    corners, heights = rng.uniform(0, (4000, 250), (300, 2)), rng.uniform(5, 60, 300)
    sizes = np.c_[heights * rng.choice([0.2, 0.7, 1, 7.9], 300), heights]
    boxes = np.c_[corners, corners + sizes][np.argsort(corners[:, 1])].astype(np.float32)
    is_word = rng.random(300) < 0.1
    expected = classify_boxes_brute_force(boxes, is_word)
    assert is_word.sum() < expected.sum() < 300
    assert np.array_equal(text_detection._classify_boxes(boxes, is_word), expected)

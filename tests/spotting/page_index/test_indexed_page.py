import numpy as np
import pytest

from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.spotting.page_index.tiles import GRAY_LEVEL_COUNT
from docspot.vectorization.node_table import ANGLE, COS, KIND, LENGTH, TEXT, WIDTH, X, Y
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import FLAG_POINTS, draw_polyline, make_blank_image

MAX_QUANTIZATION_ERROR = 255 / (GRAY_LEVEL_COUNT - 1) / 2 + 0.5


def get_posting_keys(page):
    key_offsets = page.postings.key_offsets
    return np.repeat(np.arange(len(key_offsets) - 1), np.diff(key_offsets))


def get_nodes(page):
    return page.node_table[:COS].T[page.node_table[LENGTH] > 0]


@pytest.fixture(scope="module")
def vectorized_page():
    image = draw_polyline(make_blank_image(200, 300), *FLAG_POINTS)
    draw_polyline(image, (120, 20), (280, 180), (280, 20), (120, 180))
    for x in (20, 40, 60):
        draw_polyline(image, (x, 150), (x + 12, 150), (x, 170), (x + 12, 170))
    return vectorize_page(image)


@pytest.fixture
def page(vectorized_page, vocabulary):
    return build_indexed_page(vectorized_page, vocabulary)


def test_build_indexed_page_preserves_nodes_within_the_quantization_step(vectorized_page, page):
    actual, expected = get_nodes(page), vectorized_page.nodes
    geometry_columns = [X, Y, LENGTH, WIDTH]
    assert (page.shape, page.stroke_width) == ((200, 300), pytest.approx(vectorized_page.stroke_width))
    assert actual[:, geometry_columns] == pytest.approx(expected[:, geometry_columns], abs=0.126)
    assert actual[:, ANGLE] == pytest.approx(expected[:, ANGLE], abs=0.002)
    assert np.array_equal(actual[:, [KIND, TEXT]], expected[:, [KIND, TEXT]])


def test_build_indexed_page_keys_each_pair_by_word_and_text_flag(vectorized_page, page, vocabulary):
    expected_words = vocabulary.assign_words(vectorized_page.compute_pair_features())
    words, is_text = np.divmod(get_posting_keys(page), 2)
    pairs = page.postings.pairs
    assert sorted(np.c_[words, pairs].tolist()) == sorted(
        np.c_[expected_words, vectorized_page.pairs].tolist()
    )
    assert is_text.any()
    assert np.array_equal(is_text, (get_nodes(page)[pairs, TEXT] == 1).all(axis=1))


def test_render_image_inverts_the_foreground_and_clips_the_box(vectorized_page, page):
    expected = 255 - vectorized_page.foreground.astype(int)
    region = page.tiles.render_image((100.2, -30, 900, 150.4))
    assert np.abs(region - expected[:150, 100:]).max() <= MAX_QUANTIZATION_ERROR
    assert np.abs(page.tiles.render_image() - expected).max() <= MAX_QUANTIZATION_ERROR


def test_build_indexed_page_accepts_a_blank_page(vocabulary):
    page = build_indexed_page(vectorize_page(make_blank_image()), vocabulary)
    assert len(get_nodes(page)) == len(page.postings.pairs) == len(get_posting_keys(page)) == 0
    assert np.array_equal(page.tiles.render_image(), make_blank_image())

"""What a box adds on any page: its own position, and the size that the resolutions imply."""

from dataclasses import replace

import numpy as np
import pytest

from docspot.readers.page import PEN_UP, Page, VectorPaths
from docspot.spotting.config import DEFAULT_CONFIG
from docspot.spotting.detections import Detections
from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.spotting.page_index.vector_paths import quantize_vector_paths
from docspot.spotting.template.example import extract_example
from docspot.spotting.template.example_template import build_example_template
from docspot.spotting.vector_matching.pipeline import add_path_detections
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import draw_polyline, make_blank_image


def draw_page(x):
    return draw_polyline(make_blank_image(200, 300), (x, 120), (x, 80), (x + 40, 80), (x + 20, 100), (x, 100))


@pytest.fixture
def template(vocabulary):
    example = extract_example(Page(draw_page(100), (300, 200), 150), (92, 72, 148, 128))
    return build_example_template(example, vocabulary)


@pytest.mark.parametrize(("x", "expected_centers"), [(100, [120.5, 100.5]), (200, [])])
def test_add_path_detections_adds_the_source_only_where_it_is(template, vocabulary, x, expected_centers):
    page = build_indexed_page(vectorize_page(draw_page(x)), vocabulary)
    detections = add_path_detections(template, page, Detections.create_empty(template), DEFAULT_CONFIG)
    assert detections.poses[:, [2, 5]].ravel() == pytest.approx(expected_centers, abs=1)


@pytest.mark.parametrize(
    ("query_dpi", "page_dpi", "expected_scale"), [(150, 600, 4), (150, None, 1), (None, 300, 1), (96, 300, 1)]
)
def test_adapt_to_resolution_scales_the_expected_size(template, query_dpi, page_dpi, expected_scale):
    adapted = replace(template, dpi=query_dpi).adapt_to_resolution(page_dpi)
    assert adapted.crop_size == pytest.approx(expected_scale * template.crop_size)


def test_quantize_vector_paths_keeps_precision_on_an_oversized_page():
    points = np.array([(160_000.375, 10), (3.125, 9000.5)], np.float32)
    paths = quantize_vector_paths(VectorPaths(points, np.array([PEN_UP, 4], np.uint8)), (10_000, 170_000))
    assert paths.points.tolist() == points.tolist()

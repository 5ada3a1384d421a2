import numpy as np
import pytest

from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.spotting.template.builder import build_template
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import FLAG_POINTS, draw_polyline, make_blank_image


@pytest.fixture(scope="session")
def flag_template(vocabulary):
    return build_template(draw_polyline(make_blank_image(), *FLAG_POINTS), vocabulary)


@pytest.fixture
def build_flag_page(vocabulary):
    """A function that indexes a page with one rotated and scaled flag, centered at (200, 150)."""

    def build_page(degrees, scale=1.0):
        similarity = scale * np.exp(1j * np.radians(degrees))
        points = (np.subtract(FLAG_POINTS, 60) @ [1, 1j]) * similarity + 200 + 150j
        image = draw_polyline(make_blank_image(300, 400), *zip(points.real, points.imag, strict=True))
        return build_indexed_page(vectorize_page(image), vocabulary)

    return build_page

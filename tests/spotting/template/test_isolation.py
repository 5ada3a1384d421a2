import cv2
import numpy as np
import pytest

from docspot.errors import BadQuery
from docspot.spotting.template.example import SymbolExample
from docspot.spotting.template.example_template import build_example_template
from docspot.spotting.template.isolation import isolate_symbol
from tests.support.images import draw_polyline, make_blank_image


def draw_receptacle():
    """Return a circle from x = 80 to 120 and y = 60 to 100, on two legs that end at y = 120."""
    image = make_blank_image(200, 200)
    cv2.circle(image, (100, 80), 20, (0,), 2)
    for x in 92, 108:
        draw_polyline(image, (x, 64), (x, 120), width=2)
    return image


@pytest.mark.parametrize("wall_width", [2, 14])
@pytest.mark.parametrize(
    "window",
    [(70, 50, 130, 123), (62, 45, 140, 132), (83, 63, 125, 118)],
    ids=["clips wall", "clips wall and neighbor", "cuts symbol"],
)
def test_isolate_symbol_gives_the_same_crop_for_any_box(window, wall_width):
    image = draw_receptacle()
    image[120 : 120 + wall_width] = 0
    cv2.circle(image, (45, 50), 24, (0,), 2)
    expected = isolate_symbol(SymbolExample(image, (76, 56, 124, 118)), None)

    symbol = isolate_symbol(SymbolExample(image, window), None)
    assert (
        (symbol.offset, symbol.image.shape) == (expected.offset, expected.image.shape) == ((72, 52), (67, 57))
    )
    assert np.array_equal(symbol.image, expected.image)


def test_isolate_symbol_keeps_both_halves_of_a_symbol_between_wires():
    image = make_blank_image(200, 200)
    for plate_x, wire_x in (95, 0), (105, 199):
        draw_polyline(image, (plate_x, 85), (plate_x, 115), width=2)
        draw_polyline(image, (plate_x, 100), (wire_x, 100), width=2)
    symbol = isolate_symbol(SymbolExample(image, (80, 80, 120, 120)), None)
    assert np.count_nonzero(symbol.image < 128) == np.count_nonzero(image[80:120, 80:120] < 128)


def test_build_example_template_reports_the_size_of_a_tiny_symbol(vocabulary):
    image = make_blank_image(60, 60)
    cv2.rectangle(image, (27, 27), (32, 32), (0,))
    with pytest.raises(BadQuery, match="6 pixels across, and at least 8"):
        build_example_template(SymbolExample(image, (20, 20, 40, 40)), vocabulary)


def test_isolate_symbol_erases_the_letters_of_a_word_that_leaves_the_box():
    image = draw_receptacle()
    cv2.putText(image, "RM12", (127, 70), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0,), 1)
    window = 72, 52, 140, 128
    symbol = isolate_symbol(SymbolExample(image, window), None)
    assert np.array_equal(symbol.image, isolate_symbol(SymbolExample(draw_receptacle(), window), None).image)

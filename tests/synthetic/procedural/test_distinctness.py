import pytest

from docspot.synthetic.procedural.distinctness import DesignRaster
from docspot.synthetic.procedural.symbol_generators import SymbolDesign
from docspot.synthetic.shapes import (
    Stroke,
    fill_stroke,
    make_arrowhead,
    make_line,
    make_polygon,
    make_rectangle,
    transform_shape,
)

DIODE = [fill_stroke(make_polygon(-1, -1, 1, 0, -1, 1)), make_line(1, -1, 1, 1)]
SQUARE = [make_rectangle(-1, -1, 1, 1)]


def are_distinct(first_shape, second_shape, blur_ratio=0.03, pins=(), same_family=False):
    """Return the result of `differs_from`, after checking that it is symmetric."""
    first = DesignRaster(SymbolDesign(first_shape, pins), blur_ratio)
    second = DesignRaster(SymbolDesign(second_shape, pins), blur_ratio)
    result = first.differs_from(second, same_family)
    assert second.differs_from(first, same_family) == result
    return result


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_differs_from_ignores_pose_and_stretch_but_detects_extra_line(angle, mirrored):
    shape = [make_polygon(-1, -1, 1, -1, -1, 1), make_line(-1, 0, -2, 0)]
    transformed = [
        Stroke(stroke.points * (1, 1.3)) for stroke in transform_shape(shape, (3, 1), angle, mirrored)
    ]
    for blur_ratio in 0.03, 0.05:
        assert not are_distinct(shape, transformed, blur_ratio)
        assert are_distinct([*shape, make_line(0, 0, 1, 1)], transformed, blur_ratio)


def test_differs_from_detects_hook_unless_blur_hides_it():
    zener_diode = [*DIODE, make_line(1, -1, 0.65, -1)]
    assert are_distinct(DIODE, zener_diode)
    assert not are_distinct(DIODE, zener_diode, blur_ratio=0.15)


def test_differs_from_detects_reversed_arrowhead():
    base = [make_line(-1, 0, 1, 0), make_line(1, -1, 1, 1)]
    forward = [*base, fill_stroke(make_arrowhead((0.3, 0), 0, 0.6))]
    backward = [*base, fill_stroke(make_arrowhead((-0.3, 0), 180, 0.6))]
    assert are_distinct(forward, backward)


def test_differs_from_detects_reversed_narrow_arrowhead_only_within_family():
    def make_transistor(tip_x, tip_y, angle):
        base = make_line(1, -1, 1, -0.6, -1, -0.6, -1, 0.6, 1, 0.6, 1, 1)
        return [base, fill_stroke(make_arrowhead((tip_x, tip_y), angle, 0.6, 0.2))]

    forward = make_transistor(0.3, 0.6, 0)
    backward = make_transistor(-0.3, 0.6, 180)
    mirrored = make_transistor(0.3, -0.6, 0)
    assert are_distinct(forward, backward, blur_ratio=0.05, same_family=True)
    assert not are_distinct(forward, backward, blur_ratio=0.05, same_family=False)
    assert not are_distinct(forward, mirrored, blur_ratio=0.05, same_family=True)


def test_differs_from_ignores_displaced_line():
    assert not are_distinct([*SQUARE, make_line(0.3, -1, 0.3, 1)], [*SQUARE, make_line(0.45, -1, 0.45, 1)])


def test_differs_from_ignores_line_that_coincides_with_wire():
    base = [make_line(-1, -1, -1, 1), make_line(1, -1, 1, 1), make_line(-1, 0.9, 1, 0.9)]
    base_with_stem = [*base, make_line(0, 0.9, 0, -1)]
    assert are_distinct(base, base_with_stem)
    assert not are_distinct(base, base_with_stem, pins=((0, 0.9, 0, -1),))

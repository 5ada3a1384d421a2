"""Box queries on vector pages: the poses and the evidence that their paths give."""

import numpy as np
import pytest

from docspot.readers.loader import read_page
from docspot.spotting.page_index.indexed_page import IndexedPage, encode_page_blobs
from docspot.spotting.proposal.pipeline import find_detections
from docspot.spotting.template.example import SymbolExample, extract_example
from docspot.spotting.template.example_template import build_example_template
from docspot.spotting.vector_matching.anchor_search import find_path_poses
from docspot.spotting.vector_matching.evidence import (
    FILL_MISMATCH,
    GROUP_COVERAGE,
    INNER_EXTRA,
    OUTER_EXTRA,
    OVERLAY,
    PATH_COVERAGE,
    measure_path_evidence,
)
from docspot.synthetic.canvas import Sheet
from docspot.synthetic.shapes import (
    fill_stroke,
    make_circle,
    make_line,
    make_polygon,
    make_rectangle,
    transform_shape,
)
from docspot.utils.affine import compute_canonical_angles, compute_scales
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import make_pose
from tests.support.synthetic_pages import save_drawing

PIXELS_PER_MM = 300 / 25.4
QUERY_BOX = tuple(72 / 25.4 * value for value in (6, 6, 14, 14))
TRIANGLE = make_polygon(-3, -3, 3, -3, -3, 3)
SYMBOL = [TRIANGLE, make_circle(1.8, 1.8, 1.2), make_line(-3, -3, 0, 0)]  # 6 mm wide, with one mirror axis
FLAG = [*SYMBOL, make_line(-3, 3, 0, 3)]  # has no symmetry


@pytest.fixture
def load_sheet(tmp_path, vocabulary):
    """A function that returns the template of QUERY_BOX on a sheet, and the indexed sheet."""

    def load(sheet):
        page = read_page(save_drawing(tmp_path / "sheet.pdf", sheet))
        example = SymbolExample.from_bytes(extract_example(page, QUERY_BOX).to_bytes())
        blobs = encode_page_blobs(vectorize_page(page.image), vocabulary, page.paths)
        return build_example_template(example, vocabulary), IndexedPage.from_blobs(blobs)

    return load


def make_legend_sheet(shape, **style):
    """Return a sheet with `shape` in QUERY_BOX."""
    sheet = Sheet((110, 40))
    sheet.draw_strokes(*transform_shape(shape, (10, 10)), **style)
    draw_distant_line(sheet)
    return sheet


def draw_distant_line(sheet):
    """Separate two objects in the drawing order."""
    sheet.draw_strokes(make_line(100, 38, 108, 38))


def test_find_detections_matches_paths_at_any_pose_and_pen(load_sheet):
    sheet = make_legend_sheet(FLAG, weight=3)
    instances = [(25, 0.3, 0, False), (38, 1, 37, False), (52, 1.5, 200, True), (82, 4, 90, False)]
    for x, scale, angle, is_mirrored in instances:
        sheet.draw_strokes(*transform_shape(FLAG, (x, 20), angle, is_mirrored, scale), weight=0.35)
    template, page = load_sheet(sheet)

    detections = find_detections(template, page)
    poses = detections.poses[detections.path_match > 0.8]
    poses = poses[np.argsort(poses[:, 2])]
    xs, scales, angles, is_mirrored = zip((10, 1, 0, False), *instances, strict=True)
    found_angles, found_mirrored = compute_canonical_angles(poses, template.symmetries)
    assert poses[:, 2] / PIXELS_PER_MM == pytest.approx(xs, abs=0.4)
    assert compute_scales(poses) * template.scale == pytest.approx(scales, rel=0.04)
    assert (found_angles + 5) % 360 - 5 == pytest.approx(angles, abs=2)
    assert tuple(found_mirrored) == is_mirrored


@pytest.mark.parametrize(("stretch", "expected_count"), [(1.25, 2), (1.6, 1)])
def test_find_path_poses_allows_a_moderate_stretch(load_sheet, stretch, expected_count):
    sheet = make_legend_sheet([TRIANGLE, make_line(-3, -3, 0, 0)])
    width = 3 * stretch
    stretched = [make_polygon(-width, -3, width, -3, -width, 3), make_line(-width, -3, 0, 0)]
    sheet.draw_strokes(*transform_shape(stretched, (40, 20), 90))
    template, page = load_sheet(sheet)
    poses, _ = find_path_poses(template.paths, page.path_geometry, 0.3, 4.0)
    assert len(np.unique(poses[:, 2] // 200)) == expected_count


SYMBOL_LENGTH = 12 + 6 * 2**0.5 + 2.4 * np.pi + 3 * 2**0.5
MARK = make_line(-2.4, -0.5, -2.4, 1.5)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([SYMBOL], {}),
        ([SYMBOL, [make_line(-9, -1, 9, -1)]], {}),
        ([[*SYMBOL, MARK]], {INNER_EXTRA: 2 / SYMBOL_LENGTH}),
        ([[*SYMBOL, make_line(-3, 0, -7, 0)]], {OUTER_EXTRA: 4 / SYMBOL_LENGTH}),
        ([SYMBOL, [MARK]], {OVERLAY: 2 / SYMBOL_LENGTH}),
        ([SYMBOL[:2]], {PATH_COVERAGE: 0.87, GROUP_COVERAGE: 0.87}),
        ([SYMBOL[:1], SYMBOL[1:]], {GROUP_COVERAGE: 0.64}),
        ([[TRIANGLE, fill_stroke(SYMBOL[1]), SYMBOL[2]]], {FILL_MISMATCH: 0.23}),
    ],
    ids=["copy", "crossed", "twin", "part", "overlaid", "incomplete", "assembled", "filled"],
)
def test_measure_path_evidence_separates_the_drawn_object_from_clutter(load_sheet, objects, expected):
    sheet = make_legend_sheet(SYMBOL)
    for shape in objects:
        sheet.draw_strokes(*transform_shape(shape, (40, 10)))
        draw_distant_line(sheet)
    template, page = load_sheet(sheet)
    pose = template.source_pose + make_pose(30 * PIXELS_PER_MM, 0, scale=0)

    [evidence] = measure_path_evidence(template.paths, page.path_geometry, pose[None].astype(np.float32))
    expected = {PATH_COVERAGE: 1, GROUP_COVERAGE: 1} | expected
    assert evidence == pytest.approx([expected.get(column, 0) for column in range(len(evidence))], abs=0.025)


def test_find_detections_does_not_match_a_narrow_bar_to_a_narrower_one(load_sheet):
    sheet = make_legend_sheet([make_rectangle(-3.5, -0.3, 3.5, 0.3)], weight=0.4)
    sheet.draw_strokes(*transform_shape([make_rectangle(-14, -0.7, 14, 0.7)], (50, 20)))
    detections = find_detections(*load_sheet(sheet))
    assert detections.poses[detections.path_match > 0.5, 2] / PIXELS_PER_MM == pytest.approx(10, abs=0.4)


def test_build_example_template_omits_crossing_lines_and_clipped_neighbors(load_sheet):
    clean_template, _ = load_sheet(make_legend_sheet(SYMBOL))
    sheet = make_legend_sheet(SYMBOL)
    sheet.draw_strokes(make_line(0, 9, 30, 7))
    draw_distant_line(sheet)
    sheet.draw_strokes(make_line(20, 10, 13.2, 9.5, 13.2, 10.5))
    draw_distant_line(sheet)
    sheet.draw_strokes(make_line(9, 15, 9, 13.4, 9.8, 13.4))
    template, _ = load_sheet(sheet)
    assert template.paths.length / template.scale == pytest.approx(SYMBOL_LENGTH * PIXELS_PER_MM, rel=0.01)
    area, clean_area = (each.foreground_area / each.scale**2 for each in (template, clean_template))
    assert area == pytest.approx(clean_area, rel=0.1)


def test_find_detections_has_no_path_evidence_for_an_image_query(load_sheet, vocabulary, tmp_path):
    _, page = load_sheet(make_legend_sheet(SYMBOL))
    crop = extract_example(read_page(tmp_path / "sheet.pdf"), QUERY_BOX).crop
    detections = find_detections(build_example_template(SymbolExample.from_crop(crop), vocabulary), page)
    assert len(detections)
    assert not detections.path_evidence.any()

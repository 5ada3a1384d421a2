"""Small synthetic sheets for detection tests, and a strict comparison of hits with the ground truth."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
from PIL import Image

from docspot import Archive
from docspot.search.results import Hit, Hits
from docspot.synthetic.canvas import Annotation, Sheet
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.rendering import crop_with_margin, rasterize_sheet, render_pdf
from docspot.synthetic.shapes import (
    Point,
    Shape,
    fill_stroke,
    make_arrowhead,
    make_circle,
    make_line,
    make_polygon,
    make_rectangle,
    transform_shape,
)
from docspot.utils.array_types import GrayImage
from docspot.utils.boxes import compute_box_centers, compute_iou
from tests.support.indexing_helpers import InProcessExecutor

DPI = 300
PDF_DPI = 72  # the boxes of a PDF are in points
GRID_PITCH = 20.0  # mm between instances
GRID_COLUMNS = 6
MIN_MATCH_IOU = 0.6
DISTRACTORS = "smoke-detector", "resistor", "data-outlet", "fuse"

_PANEL = [make_rectangle(-3, -2, 3, 2), make_polygon(-3, -2, 0, 0, -3, 2)]
FET = [
    make_line(-3, 0, -1.6, 0),
    make_line(-1.6, -1.6, -1.6, 1.6),
    make_line(-0.9, -2.2, -0.9, 2.2),
    *(make_line(-0.9, 1.6 * side, 2, 1.6 * side, 2, 3 * side) for side in (-1, 1)),
]
_WIRED_DIODE = [
    make_line(-4.5, 0, 4.5, 0),
    fill_stroke(make_polygon(-1, -1.1, 1, 0, -1, 1.1)),
    make_line(1, -1.1, 1, 1.1),
]
SHAPES = SYMBOLS | {
    "nmos": [*FET, fill_stroke(make_arrowhead((1.4, 1.6), 0, 1.6, 0.25))],
    "pmos": [*FET, fill_stroke(make_arrowhead((-0.2, 1.6), 180, 1.6, 0.25))],
    "wired-diode": _WIRED_DIODE,
    "wired-zener": [*_WIRED_DIODE, make_line(1, -1.1, 0.4, -1.1)],
    "circle": [make_circle(0, 0, 2.1)],
    "panel": _PANEL,
    "ticked-panel": [*_PANEL, make_line(1.6, -2, 1.6, -0.4)],
}


def make_grid_positions(count: int) -> list[Point]:
    """Return `count` grid positions in mm, each jittered so that it has a different subpixel offset."""
    rng = Random(count)
    cells = (divmod(index, GRID_COLUMNS) for index in range(count))
    return [
        (GRID_PITCH * (column + 0.7) + rng.random(), GRID_PITCH * (row + 0.7) + rng.random())
        for row, column in cells
    ]


def make_base_sheet(instance_count: int) -> Sheet:
    """Return a sheet with space for `instance_count` symbols, above a row of distractors and text."""
    height = GRID_PITCH * (-(-instance_count // GRID_COLUMNS) + 1)
    sheet = Sheet((GRID_PITCH * (GRID_COLUMNS + 0.5), height))
    for index, label in enumerate(DISTRACTORS):
        add_symbol(sheet, label, (10 + 12 * index, height - 9))
    sheet.draw_text("NOTE 8: SEE ROOM 104 FOR DETAILS", (62, height - 8))
    return sheet


def add_symbol(
    sheet: Sheet, label: str, position: Point, angle: float = 0, mirrored: bool = False, **style
) -> Annotation:
    """Draw an instance of `label`, with the center of the upright symbol at `position`."""
    points = np.vstack([stroke.points for stroke in SHAPES[label]])
    centered_shape = transform_shape(SHAPES[label], tuple(-(points.min(axis=0) + points.max(axis=0)) / 2))
    return sheet.add_symbol(label, centered_shape, position, angle, mirrored, **style)


def make_sheet(labels: Sequence[str]) -> Sheet:
    sheet = make_base_sheet(len(labels))
    for label, position in zip(labels, make_grid_positions(len(labels)), strict=True):
        add_symbol(sheet, label, position)
    return sheet


def select_annotations(sheet: Sheet, *labels: str) -> list[Annotation]:
    return [annotation for annotation in sheet.annotations if annotation.label in labels]


def render_symbol_crop(label: str, dpi: float = DPI) -> GrayImage:
    """Render a clean, upright crop of the symbol `label`."""
    sheet = Sheet((30, 30))
    annotation = add_symbol(sheet, label, (15, 15))
    return crop_with_margin(rasterize_sheet(sheet, dpi), annotation.to_pixel_box(dpi))


def render_shape_crop(shape: Shape, dpi: float = DPI) -> GrayImage:
    """Render a clean crop of `shape`, which is drawn around its own origin."""
    sheet = Sheet((30, 30))
    annotation = sheet.add_symbol("", shape, (15, 15))
    return crop_with_margin(rasterize_sheet(sheet, dpi), annotation.to_pixel_box(dpi))


def save_drawing(path: Path, drawing: Sheet | GrayImage) -> Path:
    """Write `drawing` as an image or, if it is a sheet and `path` has the suffix .pdf, as a vector PDF."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".pdf":
        path.write_bytes(render_pdf(drawing))
    else:
        Image.fromarray(rasterize_sheet(drawing, DPI) if isinstance(drawing, Sheet) else drawing).save(path)
    return path


def build_index(directory: Path, *files: Path) -> Archive:
    """Index `files` in this process into a new archive in `directory`."""
    archive = Archive.open(directory / "test.docspot", jobs=1)
    with patch("docspot.indexing.pipeline.ProcessPool", InProcessExecutor):
        assert not archive.add(files).skipped
    return archive


def assert_hits_match(
    hits: Hits | Iterable[Hit], expected: Sequence[Annotation], dpi: float = DPI
) -> list[Hit]:
    """Assert one hit on each annotation and none elsewhere. Return the hits in the order of `expected`."""
    hits = list(hits)
    hit_boxes = np.array([hit.box for hit in hits], float).reshape(-1, 4)
    expected_boxes = np.array([annotation.to_pixel_box(dpi) for annotation in expected], float).reshape(-1, 4)
    hit_centers = compute_box_centers(hit_boxes)
    ious = compute_iou(expected_boxes, hit_boxes)
    matched_indices = []
    missed_indices = []
    for index, center in enumerate(compute_box_centers(expected_boxes)):
        nearest = int(np.hypot(*(hit_centers - center).T).argmin()) if hits else None
        if nearest is None or nearest in matched_indices or ious[index, nearest] < MIN_MATCH_IOU:
            missed_indices.append(index)
        else:
            matched_indices.append(nearest)
    false_positives = [
        (np.round(hit.box).tolist(), round(hit.score, 2))
        for index, hit in enumerate(hits)
        if index not in matched_indices
    ]
    assert not missed_indices and not false_positives, (
        f"of {len(expected)} instances, missed {missed_indices[:12]}; "
        f"{len(false_positives)} false positives: {false_positives[:6]}"
    )
    return [hits[index] for index in matched_indices]

"""The text of a query's examples, and the graphic that is searched for without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docspot.readers.page import PEN_UP, VectorPaths
from docspot.spotting.template.example import SymbolExample
from docspot.text.crop_text import read_crop_text
from docspot.text.labels import Label
from docspot.utils.array_types import Array, BoolArray, Box, FloatArray
from docspot.utils.boxes import expand_box
from docspot.utils.image import resize_per_axis
from docspot.vectorization.binarization import normalize_polarity

THUMBNAIL_SIDE = 48  # px; graphics are compared at this size
STROKE_TOLERANCE = 0.04  # fraction of the longer side by which the strokes of equal graphics may differ
MIN_EQUAL_FRACTION = 0.92  # of each graphic's ink that the other covers; a bar across a circle leaves 0.8
MAX_ASPECT_RATIO = 1.25  # between the proportions of equal graphics; a box grows with its text


@dataclass(frozen=True, eq=False)
class ExampleText:
    """An example's labels, and its graphic without them."""

    labels: tuple[Label, ...]
    graphic_mask: BoolArray  # cropped to its ink


def separate_labels(example: SymbolExample) -> tuple[SymbolExample, ExampleText]:
    """Return `example` without the labels beside its graphic, and all its text.

    Text inside the graphic stays: the detector tolerates other text there, and an empty outline matches more.
    """
    is_inverted = not np.array_equal(normalize_polarity(example.crop), example.crop)
    image = 255 - example.image if is_inverted else example.image
    # On a page without paths, a text layer is some other program's OCR.
    example_text = read_crop_text(image, example.window, example.words if example.paths else ())
    if example_text.erased_boxes:
        paths = example.paths and _erase_paths(example.paths, example_text.erased_boxes)
        example = replace(example, image=example_text.image, window=example_text.window, paths=paths)
    x, y, width, height = cv2.boundingRect(example_text.graphic_mask.astype(np.uint8))
    return example, ExampleText(example_text.labels, example_text.graphic_mask[y : y + height, x : x + width])


def find_equal_graphics(example_texts: Sequence[ExampleText]) -> BoolArray:
    """Return, with shape (N, N), which pairs of different examples show one graphic."""
    masks = [
        example_text.graphic_mask if example_text.graphic_mask.size else np.ones((1, 1))
        for example_text in example_texts
    ]
    ink, near_ink = (np.array(rows, np.float32) for rows in zip(*map(_build_thumbnails, masks), strict=True))
    is_covered = ink @ near_ink.T >= MIN_EQUAL_FRACTION
    log_aspects = np.log([mask.shape[1] / mask.shape[0] for mask in masks])
    has_equal_aspect = abs(log_aspects[:, None] - log_aspects) <= np.log(MAX_ASPECT_RATIO)
    return np.asarray(is_covered & is_covered.T & has_equal_aspect & ~np.eye(len(masks), dtype=bool))


def _build_thumbnails(mask: Array) -> tuple[FloatArray, BoolArray]:
    """Return the flattened thumbnails of the ink, with a sum of 1, and of the area within its tolerance."""
    distances = cv2.distanceTransform((mask == 0).astype(np.uint8), cv2.DIST_L2, 3)
    is_near = distances <= max(STROKE_TOLERANCE * max(mask.shape), 1.5)
    ink, near = (
        resize_per_axis(item.astype(np.float32), THUMBNAIL_SIDE, THUMBNAIL_SIDE) for item in (mask, is_near)
    )
    return ink.ravel() / ink.sum(), near.ravel() > 0.5


def _erase_paths(paths: VectorPaths, boxes: Sequence[Box]) -> VectorPaths:
    """Lift the pen for the lines that lie wholly in one of `boxes`."""
    pens = paths.pens.copy()
    for box in boxes:
        bounds = expand_box(box, 2)
        is_inside = ((paths.points >= bounds[:2]) & (paths.points <= bounds[2:])).all(axis=1)
        pens[1:][is_inside[1:] & is_inside[:-1]] = PEN_UP
    return VectorPaths(paths.points, pens)

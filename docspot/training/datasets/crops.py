"""Crops of generated pages as users cut them, with the mask of the symbol's own strokes."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from docspot.errors import BadQuery
from docspot.spotting.template.foreground import prepare_network_input
from docspot.spotting.template.preprocessing import extract_crop_foreground
from docspot.synthetic.procedural.hard_negatives import SymbolLibrary
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.procedural.training_pages import SymbolInstance, TrainingPage, generate_training_pages
from docspot.synthetic.shapes import paint_shape, transform_shape
from docspot.utils.array_types import FloatArray, GrayImage, IntArray, UInt8Array
from docspot.utils.image import compute_quantile, make_square_kernel, resize_by_scale, resize_per_axis

LEAD_LEVEL = 128  # of 255: a lead half belongs to the symbol
LEGEND_CROP_PROBABILITY = 0.1  # of a crop that is drawn clean with another pen, as in a legend
CLEANED_PROBABILITY = 0.08  # of a crop whose clutter is erased
RESIZED_PROBABILITY = 0.25
MAX_CLUTTER_RATIO = 1.3  # clutter over the symbol's own foreground, in an instance that a user would choose
SUPERSAMPLING = 8  # of a legend crop


@dataclass(frozen=True)
class TrainingCrop:
    image: GrayImage
    symbol_mask: GrayImage  # in page pixels: 255 on the symbol's strokes, and LEAD_LEVEL on its leads
    corner: FloatArray  # (2,): the top left corner on the page
    scale: float  # pixels of `image` for each page pixel


def sample_crop_box(box: FloatArray, rng: Random) -> IntArray:
    """Return the pixel box that a user might drag around `box`: mostly a little larger, sometimes tight."""
    sides = np.tile(box[2:] - box[:2], 2)
    selector = rng.random()
    fractions = np.array([rng.uniform(0.03, 0.17) for _ in box])
    margins = sides.max() * fractions if selector < 0.4 else np.maximum(sides * fractions, 2 + 10 * fractions)
    if selector > 0.97:
        margins *= 0.1
    elif not 0.1 < selector < 0.92:
        margins *= sample_log_uniform(rng, 1.3, 3)
    return np.maximum(np.round(box + margins * (-1, -1, 1, 1)), 0).astype(int)


def crop_instance(page: TrainingPage, instance: SymbolInstance, rng: Random) -> TrainingCrop | None:
    """Return a crop of `instance`, or None if it is too cluttered for a user to choose."""
    x0, y0, x1, y1 = sample_crop_box(instance.box, rng)
    image = page.image[y0:y1, x0:x1]
    if min(image.shape) < 5:
        return None
    corner = np.array([x0, y0], float)
    symbol_mask = np.zeros(image.shape, np.uint8)
    paint_shape(
        symbol_mask, transform_shape(instance.leads, (-x0, -y0)), instance.stroke_width + 0.6, LEAD_LEVEL
    )
    paint_shape(symbol_mask, transform_shape(instance.body, (-x0, -y0)), instance.stroke_width + 0.6)
    if rng.random() < LEGEND_CROP_PROBABILITY:
        return _render_legend_crop(instance, symbol_mask, corner, rng)

    is_symbol = cv2.dilate(symbol_mask, make_square_kernel(3)) > 0
    foreground = np.maximum(compute_quantile(image, 0.85) - image, 0)
    max_clutter_ratio = MAX_CLUTTER_RATIO * rng.random() ** 0.5
    if rng.random() < CLEANED_PROBABILITY:
        image = np.where(cv2.dilate(symbol_mask, make_square_kernel(4)) > 0, image, image.max())
        max_clutter_ratio = 0.1 * MAX_CLUTTER_RATIO
    if foreground[~is_symbol].sum() >= foreground[is_symbol].sum() * max_clutter_ratio:
        return None
    scale = 1.0
    if rng.random() < RESIZED_PROBABILITY:
        scale = sample_log_uniform(rng, max(0.5, min(1.2 / instance.stroke_width, 1)), 2.5)
    return TrainingCrop(resize_by_scale(image, scale), symbol_mask, corner, scale)


def _render_legend_crop(
    instance: SymbolInstance, symbol_mask: GrayImage, corner: FloatArray, rng: Random
) -> TrainingCrop:
    """Draw `instance` alone, up to three times as large, and with a thinner or a heavier pen."""
    foreground = np.zeros(np.multiply(symbol_mask.shape, SUPERSAMPLING), np.uint8)
    scale = sample_log_uniform(rng, 1, 3)
    stroke_width = max(instance.stroke_width * sample_log_uniform(rng, 0.25, 1.8), 1.2 / scale)
    strokes = [*instance.body, *instance.leads]
    shape = transform_shape(strokes, tuple(-SUPERSAMPLING * corner), scale=SUPERSAMPLING)
    paint_shape(foreground, shape, SUPERSAMPLING * stroke_width - 1)
    return TrainingCrop(resize_by_scale(255 - foreground, scale / SUPERSAMPLING), symbol_mask, corner, scale)


def generate_foreground_samples(seed: int, library: SymbolLibrary) -> list[UInt8Array]:
    """Return shape (2, rows, columns) for each crop of a page: the network's image, and the symbol's mask."""
    rng = Random(seed)
    page = next(generate_training_pages(seed, class_count=20, column_count=7, library=library))
    samples = []
    for crop in filter(None, (crop_instance(page, instance, rng) for instance in page.instances)):
        try:
            foreground, _, stroke_width = extract_crop_foreground(crop.image)
        except BadQuery:
            continue
        symbol_mask = crop.symbol_mask
        if foreground.shape[0] > foreground.shape[1]:
            foreground, symbol_mask = foreground.T, symbol_mask.T
        image = prepare_network_input(foreground, stroke_width)
        # A pixel that the symbol's strokes only touch belongs to it too.
        kernel = make_square_kernel(int(np.ceil(1.5 * np.sqrt(symbol_mask.size / image.size))) | 1)
        samples.append(np.stack([image, resize_per_axis(cv2.dilate(symbol_mask, kernel), *image.shape)]))
    return samples

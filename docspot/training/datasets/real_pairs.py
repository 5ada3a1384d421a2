"""Classifier samples from searches of real drawings that have labeled boxes."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from docspot.errors import BadQuery
from docspot.readers.loader import read_page
from docspot.spotting.proposal.pipeline import find_detections
from docspot.spotting.template.builder import build_template
from docspot.spotting.template.model import Template
from docspot.synthetic.degradation import degrade_image
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.training.datasets.crops import RESIZED_PROBABILITY, sample_crop_box
from docspot.training.datasets.pairs import (
    PairSamples,
    extract_samples,
    index_image,
    load_default_vocabulary,
    sample_detections,
)
from docspot.utils.affine import compute_bounding_boxes
from docspot.utils.array_types import Array, BoolArray, FloatArray, GrayImage
from docspot.utils.boxes import compute_box_centers, compute_box_sizes, compute_iou
from docspot.utils.image import resize_by_scale

WINDOW_SIZE = 1400  # pixels; a task searches windows of pages, which are quicker to index
MIN_SYMBOL_SIZE = 22  # pixels; a window is not reduced until its central symbol is smaller
QUERY_COUNT = 12
MIN_INSTANCE_IOU = 0.5
MAX_BACKGROUND_IOU = 0.25  # a detection that overlaps an instance or a look-alike more is no negative
SAMPLE_WEIGHT = 0.7  # against up to 1 for a generated sample


class LabeledSet(NamedTuple):
    """A directory with `pages/`, `truth.json` (COCO) and `queries/LABEL/`. Arrays have a row for each box."""

    page_paths: Array
    page_widths: Array  # in the units of `boxes`
    labels: Array
    boxes: FloatArray
    query_weights: FloatArray  # 0 for a label without queries, which may be a mixture of symbols
    lookalikes: dict[str, list[str]]
    is_page_scoped: bool  # whether a label means the same symbol only within one page


class Window(NamedTuple):
    image: GrayImage
    rows: Array  # of the set: all boxes of the window's page
    boxes: FloatArray  # those boxes, in pixels of `image`


@cache
def load_labeled_set(directory: Path) -> LabeledSet:
    """Read a set, without the boxes of the pages that are missing from `pages/`."""
    coco = json.loads((directory / "truth.json").read_bytes())
    images = {image["id"]: image for image in coco["images"]}
    paths = {key: directory / "pages" / image["file_name"] for key, image in images.items()}
    names = {category["id"]: category["name"] for category in coco["categories"]}
    annotations = [annotation for annotation in coco["annotations"] if paths[annotation["image_id"]].exists()]
    labels = [names[annotation["category_id"]] for annotation in annotations]
    weights = {
        label: (directory / "queries" / label).is_dir() * count**-0.6
        for label, count in Counter(labels).items()
    }
    boxes = np.array([annotation["bbox"] for annotation in annotations], float)
    boxes[:, 2:] += boxes[:, :2]
    return LabeledSet(
        page_paths=np.array([paths[annotation["image_id"]] for annotation in annotations]),
        page_widths=np.array([images[annotation["image_id"]]["width"] for annotation in annotations]),
        labels=np.array(labels),
        boxes=boxes,
        query_weights=np.array([weights[label] for label in labels]),
        lookalikes={category["name"]: category.get("lookalikes", []) for category in coco["categories"]},
        is_page_scoped=coco.get("info", {}).get("scope") == "page",
    )


def extract_real_pairs(seed: int, directory: Path) -> PairSamples:
    """Search two windows of a set, each resized and degraded at random, with crops from the first."""
    rng = Random(seed)
    dataset = load_labeled_set(directory)
    rows = range(len(dataset.labels))
    [first_row] = rng.choices(rows, dataset.query_weights.tolist())
    is_related = dataset.labels == dataset.labels[first_row]
    if dataset.is_page_scoped or rng.random() < 0.4:
        is_related = dataset.page_paths == dataset.page_paths[first_row]
    [second_row] = rng.choices(rows, is_related.tolist())
    windows = [_cut_window(dataset, row, rng) for row in (first_row, second_row)]
    return search_windows(dataset, windows[0], windows, QUERY_COUNT, rng)


def search_windows(
    dataset: LabeledSet, query_window: Window, windows: list[Window], query_count: int, rng: Random
) -> PairSamples:
    """Search `windows` with crops of up to `query_count` boxes of `query_window`."""
    sample_rng = np.random.default_rng(rng.getrandbits(32))
    queries = list(_generate_queries(dataset, query_window, query_count, rng))
    parts = []
    for window in windows:
        page = index_image(window.image)
        for query_row, template, corners in queries:
            if not len(detections := find_detections(template, page)):
                continue
            boxes = compute_bounding_boxes(detections.poses, corners)
            is_instance, is_usable = _label_boxes(dataset, window, query_row, boxes, detections.match_cost)
            chosen = sample_detections(detections, is_usable, sample_rng)
            samples = extract_samples(template, page, detections[chosen])
            weights = np.full(len(chosen), SAMPLE_WEIGHT, np.float32)
            parts.append(PairSamples(samples, is_instance[chosen].astype(np.float32), weights))
    return PairSamples.concatenate(parts)


@cache
def _read_page_image(path: Path) -> GrayImage:
    return read_page(path).image


def _cut_window(dataset: LabeledSet, row: int, rng: Random) -> Window:
    """Return a square window around the box in `row`."""
    image = _read_page_image(dataset.page_paths[row])
    pixels_per_unit = image.shape[1] / dataset.page_widths[row]
    box = dataset.boxes[[row]] * pixels_per_unit
    min_scale = float(np.clip(MIN_SYMBOL_SIZE / compute_box_sizes(box).max(), 0.5, 1))
    scale = sample_log_uniform(rng, min_scale, 1.25) if rng.random() < 0.5 else 1
    side = min(round(WINDOW_SIZE / scale), max(image.shape))
    offsets = [rng.uniform(0.2, 0.8) * side for _ in range(2)]
    max_corner = np.maximum(np.subtract(image.shape[::-1], side), 0)
    x, y = np.clip(compute_box_centers(box)[0] - offsets, 0, max_corner).astype(int)
    image = image[y : y + side, x : x + side]
    image = np.pad(image, [(0, side - length) for length in image.shape], constant_values=np.median(image))
    image = resize_by_scale(image, scale)
    image = degrade_image(image, len(image), rng.random() * (rng.random() < 0.7), rng, stroke_width=2)
    rows = np.flatnonzero(dataset.page_paths == dataset.page_paths[row])
    return Window(image, rows, (dataset.boxes[rows] * pixels_per_unit - (x, y, x, y)) * len(image) / side)


def _generate_queries(
    dataset: LabeledSet, window: Window, query_count: int, rng: Random
) -> Iterator[tuple[int, Template, FloatArray]]:
    """Yield the row of a random box, the template of its crop, and the box's corners in template pixels."""
    is_inside = ((window.boxes >= 0) & (window.boxes <= len(window.image))).all(axis=1)
    weights = dataset.query_weights[window.rows] * is_inside
    if not weights.any():
        return
    for index in sorted(set(rng.choices(range(len(weights)), weights.tolist(), k=query_count))):
        box = window.boxes[index]
        x0, y0, x1, y1 = sample_crop_box(box, rng)
        scale = sample_log_uniform(rng, 0.8, 2.5) if rng.random() < RESIZED_PROBABILITY else 1
        try:
            crop = resize_by_scale(window.image[y0:y1, x0:x1], scale)
            template = build_template(crop, load_default_vocabulary())
        except BadQuery:
            continue
        corners = box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) - (x0, y0)
        corners = (corners * scale - template.center) * template.scale
        yield window.rows[index], template, corners.astype(np.float32)


def _label_boxes(
    dataset: LabeledSet, window: Window, query_row: int, boxes: FloatArray, match_costs: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return which detections are instances, and which have a certain label.

    Only the best detection of an instance is a positive, since the others may have a wrong pose.
    """
    label = dataset.labels[query_row]
    page_labels = dataset.labels[window.rows]
    overlaps = compute_iou(boxes, window.boxes)
    is_instance = np.zeros(len(boxes), bool)
    for instance_overlaps in overlaps.T[page_labels == label]:
        if len(rows := np.flatnonzero(instance_overlaps >= MIN_INSTANCE_IOU)):
            is_instance[rows[np.argmin(match_costs[rows])]] = True
    is_related = np.isin(page_labels, [label, *dataset.lookalikes[label]])
    is_background = overlaps[:, is_related].max(axis=1, initial=0) < MAX_BACKGROUND_IOU
    is_inside = ((boxes >= 0) & (boxes <= len(window.image))).all(axis=1)
    return is_instance, (is_instance | is_background) & is_inside

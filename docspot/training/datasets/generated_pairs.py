"""Classifier samples from searches of generated pages, where the pose of every instance is known."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from docspot.errors import BadQuery
from docspot.spotting.classification.patches import (
    NEGATIVE_DIFFERENCE_CHANNEL,
    POSITIVE_DIFFERENCE_CHANNEL,
    WEIGHTED_TEMPLATE_CHANNEL,
)
from docspot.spotting.proposal.pipeline import find_detections
from docspot.spotting.template.builder import build_template
from docspot.spotting.template.model import Template
from docspot.synthetic.procedural.hard_negatives import SymbolLibrary
from docspot.synthetic.procedural.training_pages import TrainingPage, generate_training_pages
from docspot.training.datasets.crops import crop_instance
from docspot.training.datasets.pairs import (
    PairSamples,
    extract_samples,
    index_image,
    load_default_vocabulary,
    sample_detections,
)
from docspot.utils.affine import transform_points
from docspot.utils.array_types import BoolArray, FloatArray, IntArray, UInt8Array
from docspot.utils.image import make_square_kernel

CLASS_COUNT = 8
COLUMN_COUNT = 6
PAGE_COUNT = 2
QUERY_COUNT = 12
MAX_BOX_ERROR = 0.22  # of the symbol's size: a detection whose box is this near an instance's lies on it
MAX_POSE_ERROR = 0.06  # of the symbol's size: a larger distance between vertices is a wrong pose
SOURCE_PROBABILITY = 0.3  # of keeping the detection where the crop was cut, which teaches little

# Generated pages are noisier than most drawings, whose errors are between clean symbols. So a sample's weight
# falls with the root mean square of its difference from the template. It does not depend on the label.
NOISE_LEVELS = 0.13, 0.25
NOISE_WEIGHTS = 1.0, 0.35


class _Query(NamedTuple):
    instance_index: int  # on the first page
    class_id: int
    template: Template
    vertices: FloatArray  # (N, 2): the design's, in template pixels


def generate_pairs(seed: int, library: SymbolLibrary) -> PairSamples:
    """Search a few pages that share their classes, with crops from the first."""
    rng = np.random.default_rng(seed)
    pages = list(islice(generate_training_pages(seed, CLASS_COUNT, COLUMN_COUNT, library), PAGE_COUNT))
    queries = list(islice(_generate_queries(pages[0], Random(seed)), QUERY_COUNT))
    parts = []
    for page in pages:
        indexed_page = index_image(page.image)
        for query in queries:
            template = query.template
            if not len(detections := find_detections(template, indexed_page)):
                continue
            vertices = transform_points(detections.poses, query.vertices)
            instance_indices, is_usable = _match_instances(page, query.class_id, vertices)
            if page is pages[0] and rng.random() > SOURCE_PROBABILITY:
                is_usable &= instance_indices != query.instance_index
            rows = sample_detections(detections, is_usable, rng)
            samples = extract_samples(template, indexed_page, detections[rows])
            labels = (instance_indices[rows] >= 0).astype(np.float32)
            parts.append(PairSamples(samples, labels, _compute_noise_weights(samples)))
    return PairSamples.concatenate(parts)


def _generate_queries(page: TrainingPage, rng: Random) -> Iterator[_Query]:
    """Yield crops of random instances, about as many of each class."""
    query_counts = np.zeros(CLASS_COUNT, int)
    for index, instance in rng.sample(list(enumerate(page.instances)), len(page.instances)):
        if query_counts[instance.class_id] > query_counts.sum() // (CLASS_COUNT - 1):
            continue
        if not (crop := crop_instance(page, instance, rng)):
            continue
        try:
            template = build_template(crop.image, load_default_vocabulary())
        except BadQuery:
            continue
        query_counts[instance.class_id] += 1
        x, y = crop.corner + template.center / crop.scale
        scale = 1 / (template.scale * crop.scale)
        vertices = (instance.canonical_points - (x, y)) / scale
        yield _Query(index, instance.class_id, template, vertices)


def _match_instances(page: TrainingPage, class_id: int, vertices: FloatArray) -> tuple[IntArray, BoolArray]:
    """Return the instance that each detection lies on, or -1, and whether its pose is not a wrong one."""
    instance_indices = np.full(len(vertices), -1)
    is_usable = np.ones(len(vertices), bool)
    boxes = np.hstack([vertices.min(axis=1), vertices.max(axis=1)])
    for index, instance in enumerate(page.instances):
        if instance.class_id != class_id:
            continue
        expected = instance.canonical_points
        size = np.ptp(expected, axis=0).max()
        box_errors = abs(boxes - np.r_[expected.min(axis=0), expected.max(axis=0)]).max(axis=1)
        for row in np.flatnonzero(box_errors < MAX_BOX_ERROR * size + 1):
            instance_indices[row] = index
            is_usable[row] = _compute_pose_error(vertices[row], expected) <= MAX_POSE_ERROR * size
    return instance_indices, is_usable


def _compute_pose_error(actual: FloatArray, expected: FloatArray) -> float:
    """Return the Hausdorff distance of two point sets, after an affine fit of `actual` to `expected`."""
    homogeneous = np.c_[actual, np.ones(len(actual))]
    for _ in range(3):
        distances = abs((actual @ (1, 1j))[:, None] - expected @ (1, 1j))
        actual = homogeneous @ np.linalg.lstsq(homogeneous, expected[distances.argmin(axis=1)])[0]
    return float(max(distances.min(axis=0).max(), distances.min(axis=1).max()))


def _compute_noise_weights(samples: UInt8Array) -> FloatArray:
    if not len(samples):
        return np.empty(0, np.float32)
    is_near_strokes = cv2.dilate(samples[0, WEIGHTED_TEMPLATE_CHANNEL], make_square_kernel(3)) > 140
    differences = samples[:, [POSITIVE_DIFFERENCE_CHANNEL, NEGATIVE_DIFFERENCE_CHANNEL]].sum(axis=1) / 255
    differences = differences[:, is_near_strokes]
    noise_levels = np.sqrt((differences**2).sum(axis=1) / max(differences.shape[1], 1))
    return np.interp(noise_levels, NOISE_LEVELS, NOISE_WEIGHTS).astype(np.float32)

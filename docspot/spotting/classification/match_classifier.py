"""The network that decides whether one detection is an instance of the symbol, regardless of clutter."""

from collections.abc import Iterator

import numpy as np

from docspot.nn.runtime import MATCH_CLASSIFIER, run_network
from docspot.spotting.classification.patches import extract_patches
from docspot.spotting.detections import Detections
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.template.model import Template
from docspot.utils.array_types import FloatArray, IntArray, UInt8Array

BATCH_SIZE = 32  # patches; bounds the memory of the feature maps


def iterate_patch_batches(
    template: Template, page: IndexedPage, detections: Detections
) -> Iterator[tuple[IntArray, UInt8Array]]:
    """Yield the row indices of some detections with their patches, until each has been yielded once."""
    sampler = template.patch_sampler
    for level_rows, image, downsample_factor in page.tiles.load_around_poses(
        detections.poses, sampler.extent
    ):
        for start in range(0, len(level_rows), BATCH_SIZE):
            rows = level_rows[start : start + BATCH_SIZE]
            poses = detections.poses[rows] / downsample_factor
            yield rows, extract_patches(sampler, image, poses, detections.alignment_metrics[rows])


def classify_detections(template: Template, page: IndexedPage, detections: Detections) -> FloatArray:
    """Return the classifier's logit for each detection, shape (N,)."""
    logits = np.empty(len(detections), np.float32)
    for rows, patches in iterate_patch_batches(template, page, detections):
        logits[rows] = run_network(MATCH_CLASSIFIER, patches)
    return logits

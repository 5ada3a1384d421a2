"""The classifier's samples: the patch of a detection, with its label."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from docspot.resources import DEFAULT_MODEL_PATH
from docspot.spotting.classification.match_classifier import iterate_patch_batches
from docspot.spotting.classification.patches import CHANNEL_COUNT, PATCH_SIZE
from docspot.spotting.detections import Detections
from docspot.spotting.page_index.indexed_page import IndexedPage, build_indexed_page
from docspot.spotting.template.model import Template
from docspot.utils.array_types import BoolArray, FloatArray, GrayImage, IntArray, UInt8Array
from docspot.vectorization.pipeline import vectorize_page
from docspot.vocabulary.vocabulary import Vocabulary

SAMPLE_SHAPE = CHANNEL_COUNT, PATCH_SIZE, PATCH_SIZE
MAX_SAMPLES_PER_SEARCH = 16


class PairSamples(NamedTuple):
    patches: UInt8Array  # (N, *SAMPLE_SHAPE)
    labels: FloatArray  # (N,): 1 for an instance of the query's symbol, else 0
    weights: FloatArray  # (N,): the relative frequency with which each is sampled

    def truncate(self, max_count: int) -> PairSamples:
        return PairSamples(self.patches[:max_count], self.labels[:max_count], self.weights[:max_count])

    @staticmethod
    def concatenate(parts: Sequence[PairSamples]) -> PairSamples:
        empty = np.empty((0, *SAMPLE_SHAPE), np.uint8), np.empty(0, np.float32), np.empty(0, np.float32)
        return PairSamples(*map(np.concatenate, zip(empty, *parts, strict=True)))


@cache
def load_default_vocabulary() -> Vocabulary:
    return Vocabulary.load(DEFAULT_MODEL_PATH)


def index_image(image: GrayImage) -> IndexedPage:
    return build_indexed_page(vectorize_page(image), load_default_vocabulary())


def sample_detections(detections: Detections, is_usable: BoolArray, rng: np.random.Generator) -> IntArray:
    """Return the indices of up to MAX_SAMPLES_PER_SEARCH usable detections, favoring those of low cost."""
    rows = np.flatnonzero(is_usable)
    keys = (detections.match_cost[rows] + 0.2) * rng.random(len(rows))
    return rows[np.argsort(keys)[:MAX_SAMPLES_PER_SEARCH]]


def extract_samples(template: Template, page: IndexedPage, detections: Detections) -> UInt8Array:
    """Return the patches of `detections`, shape (N, *SAMPLE_SHAPE)."""
    samples = np.zeros((len(detections), *SAMPLE_SHAPE), np.uint8)
    for rows, patches in iterate_patch_batches(template, page, detections):
        samples[rows] = patches
    return samples

"""Ranks indexed pages by the word matches that agree on one pose of the query (Lowe, 2004, section 7.3).

The drawings of one archive share their symbols and lettering, so they have most words in common. Only an
original has them in the query's arrangement.
"""

import math
from collections.abc import Sequence

import numpy as np

from docspot.registration.features import LocalFeatures
from docspot.registration.visual_words import (
    FeatureIndex,
    WordMatches,
    compute_query_words,
    decode_poses,
    encode_poses,
)
from docspot.utils.array_types import FloatArray, IntArray

_ANGLE_BIN_COUNT = 12  # 30 degrees each, which covers a keypoint's error and mild perspective
_LOG_SCALE_BIN_WIDTH = math.log(2)
_POSITION_BIN_WIDTH = 0.25  # fraction of the query's longer side, as it appears on the page
_GRID_OFFSETS = 0, 0.5  # bins; a peak that one grid splits is usually whole in the other
_BIN_INDEX_RANGE = 256  # per dimension of a bin's key; larger indices wrap around


def score_pages_by_pose(indexes: Sequence[FeatureIndex], query: LocalFeatures) -> FloatArray:
    """Return the votes for the best pose of `query`, mirrored or not, on each page of `indexes` in turn."""
    page_offsets = np.cumsum([0, *(index.page_count for index in indexes)])
    scores = np.zeros(page_offsets[-1])
    for variant in (query, query.mirror()) if indexes else ():
        words = compute_query_words(variant)
        parts = [index.find_matches(words) for index in indexes]
        for part, offset in zip(parts, page_offsets, strict=False):
            part.page_indices[:] += offset
        _raise_to_best_bins(scores, variant, WordMatches(*map(np.concatenate, zip(*parts, strict=True))))
    return scores


def _raise_to_best_bins(scores: FloatArray, query: LocalFeatures, matches: WordMatches) -> None:
    """Raise each page's score to the largest sum of votes in one bin of rotation, scale and position."""
    # A feature that occurs often in the archive counts less for each occurrence.
    feature_totals = np.bincount(matches.feature_indices, matches.weights)[matches.feature_indices]
    votes = matches.weights * np.sqrt(matches.weights / feature_totals)
    # The rows of a table or a hatch all match each other. Together they count as much as one feature.
    repeat_counts = (
        _count_equal_keys(matches.page_indices << 32 | feature_ids)
        for feature_ids in (matches.feature_indices, matches.poses.view("<u4")[:, 0])
    )
    votes /= np.maximum(*repeat_counts)
    query_points, query_log_frames = decode_poses(encode_poses(query))
    center = complex(*query.page_size) / (2 * max(query.page_size))
    page_points, page_log_frames = decode_poses(matches.poses)
    log_factors = page_log_frames - query_log_frames[matches.feature_indices]
    centers = page_points + np.exp(log_factors) * (center - query_points[matches.feature_indices])
    for offset in _GRID_OFFSETS:
        angle_bins = np.rint(log_factors.imag * (_ANGLE_BIN_COUNT / math.tau) + offset) % _ANGLE_BIN_COUNT
        scale_bins = np.rint(log_factors.real / _LOG_SCALE_BIN_WIDTH + offset)
        positions = centers / (_POSITION_BIN_WIDTH * np.exp((scale_bins - offset) * _LOG_SCALE_BIN_WIDTH))
        keys = matches.page_indices
        for bins in angle_bins, scale_bins, positions.real + offset, positions.imag + offset:
            keys = keys * _BIN_INDEX_RANGE + np.rint(bins).astype(int) % _BIN_INDEX_RANGE
        bin_keys, bin_indices = np.unique(keys, return_inverse=True)
        np.maximum.at(scores, bin_keys // _BIN_INDEX_RANGE**4, np.bincount(bin_indices, votes))


def _count_equal_keys(keys: IntArray) -> IntArray:
    """Return how often each of `keys` occurs in it."""
    _, key_indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[key_indices]

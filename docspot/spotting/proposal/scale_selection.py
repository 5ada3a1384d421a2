"""Which sizes of the symbol are searched on a page, and which detections seed the focused search.

A size is the longer side of an instance, in page pixels.
"""

import numpy as np

from docspot.spotting.config import ScaleConfig
from docspot.spotting.detections import Detections
from docspot.spotting.proposal.hough_voting import PoseCandidates
from docspot.spotting.template.model import Template
from docspot.spotting.verification.alignment import MISSING_FRACTION, STROKE_OFFSET
from docspot.spotting.verification.residuals import MASKED_NCC, TEXT_FRACTION
from docspot.utils.affine import compute_distortions, compute_scales
from docspot.utils.array_types import FloatArray, IntArray


def compute_size_interval(size: float, ratio: float) -> tuple[float, float]:
    """Return the range of sizes within `ratio` of `size`."""
    return size / ratio, size * ratio


def compute_size_range(
    template: Template, page_stroke_width: float, config: ScaleConfig
) -> tuple[float, float]:
    """Return the minimum and maximum size of an instance.

    The crop may have another resolution than the page, so the range also covers the sizes around that at
    which the symbol has the page's stroke width.
    """
    stroke_matched_size = template.size / template.stroke_width * page_stroke_width
    min_size = min(config.min_scale * template.crop_size, config.min_stroke_scale * stroke_matched_size)
    max_size = max(config.max_scale * template.crop_size, config.max_stroke_scale * stroke_matched_size)
    return max(min_size, config.min_size), max_size


def select_candidates(candidates: PoseCandidates, template: Template, config: ScaleConfig) -> IntArray:
    """Return the indices of the candidates that have enough support for their size."""
    sizes = compute_scales(candidates.poses) * template.size
    min_size, max_size = compute_size_interval(template.crop_size, config.size_ratio)
    support = candidates.scores + config.vote_weight * np.log(candidates.vote_counts)
    is_likely = (min_size < sizes) & (sizes < max_size)
    is_selected = support > np.where(is_likely, config.min_likely_support, config.min_support)

    # The best few of each size are also verified with less support, since one of them may be a seed.
    size_bins = np.rint(np.log(sizes) / np.log(config.size_ratio))
    order = np.lexsort((-support, size_bins))
    ranks = np.arange(len(order)) - np.searchsorted(size_bins[order], size_bins[order])
    is_selected[order] |= (ranks < config.probe_count) & (support[order] > config.min_probe_support)
    return np.flatnonzero(is_selected)


def compute_line_width_correction(detections: Detections, config: ScaleConfig) -> FloatArray:
    """Return the correlation that each detection loses to another line width than the crop's. Shape (N,)."""
    offsets = np.minimum(abs(detections.alignment_metrics[:, STROKE_OFFSET]), config.max_stroke_offset)
    return config.ncc_per_stroke_offset * offsets


def compute_seed_ncc(detections: Detections, config: ScaleConfig) -> FloatArray:
    """Return the correlation of each detection, corrected for its line width. Shape (N,)."""
    return detections.residual_metrics[:, MASKED_NCC] + compute_line_width_correction(detections, config)


def find_seeds(detections: Detections, template: Template, config: ScaleConfig) -> Detections:
    """Return the detections that are clean enough to show that the page has instances, best first."""
    ncc = compute_seed_ncc(detections, config)
    sizes = compute_scales(detections.poses) * template.size
    is_other_size = abs(np.log(sizes / template.crop_size)) > np.log(config.same_size_ratio)
    is_text = detections.residual_metrics[:, TEXT_FRACTION] > 0.5
    is_ambiguous = is_text | is_other_size
    is_seed = ncc > np.where(is_ambiguous, config.min_ambiguous_ncc, config.min_ncc)
    is_seed &= detections.alignment_metrics[:, MISSING_FRACTION] < config.max_missing_fraction
    is_seed &= compute_distortions(detections.poses) < config.max_distortion
    # The crop's size is left out of this comparison: a legend's entry has it, and matches perfectly.
    best_ncc = ncc[is_seed & is_other_size].max(initial=0)
    is_seed &= ~is_other_size | (ncc >= best_ncc - config.max_ncc_deficit)
    indices = np.flatnonzero(is_seed)
    return detections[indices[np.argsort(-ncc[indices], kind="stable")]]


def select_distinct_rows(values: FloatArray, ratios: tuple[float, ...]) -> list[int]:
    """Return the indices of the rows that differ from each earlier selected row.

    `values` is positive, with shape (N, K). Two rows differ if, in some column, the ratio of their values
    exceeds that column's element of `ratios`.
    """
    coordinates = np.log(values) / np.log(ratios)
    remaining = np.arange(len(values))
    selected = []
    while len(remaining):
        selected.append(int(remaining[0]))
        remaining = remaining[abs(coordinates[remaining] - coordinates[remaining[0]]).max(axis=1) > 1]
    return selected

"""Proposes poses for one template on one page, and keeps those that align with the page.

A strict search covers every size. Its clean detections are the seeds of a focused search, which has relaxed
thresholds and covers only their sizes. No step depends on the page's size or on the number of instances.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from docspot.spotting.config import DEFAULT_CONFIG, DetectorConfig
from docspot.spotting.detections import Detections
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.proposal.dense_search import run_dense_search
from docspot.spotting.proposal.hough_voting import propose_poses
from docspot.spotting.proposal.pose_nms import LOCATION_RADIUS, MAX_POSES_PER_LOCATION, suppress_poses
from docspot.spotting.proposal.scale_selection import (
    compute_line_width_correction,
    compute_seed_ncc,
    compute_size_interval,
    compute_size_range,
    find_seeds,
    select_candidates,
    select_distinct_rows,
)
from docspot.spotting.template.model import Template
from docspot.spotting.template.symmetry import correct_poses
from docspot.spotting.vector_matching.pipeline import add_path_detections
from docspot.spotting.verification.alignment import STROKE_INTENSITY
from docspot.spotting.verification.pose_verification import select_best_aligned, verify_poses
from docspot.spotting.verification.residuals import MASKED_NCC, NCC, TEXT_FRACTION
from docspot.utils.affine import compute_scales
from docspot.utils.array_types import FloatArray, IntArray


@dataclass(frozen=True)
class _PageSearch:
    """The inputs that all stages share."""

    template: Template
    page: IndexedPage
    config: DetectorConfig


class _Proposals(NamedTuple):
    """Poses to verify."""

    poses: FloatArray  # (N, 6), in page pixels
    location_ids: IntArray  # (N,): poses with the same id compete for the same foreground


def find_detections(
    template: Template, page: IndexedPage, config: DetectorConfig = DEFAULT_CONFIG
) -> Detections:
    """Return the poses of `template` on `page` that pass geometric verification or match its paths."""
    template = template.adapt_to_resolution(page.dpi)
    detections = _find_pixel_detections(_PageSearch(template, page, config))
    return add_path_detections(template, page, detections, config)


def _find_pixel_detections(search: _PageSearch) -> Detections:
    template, page, config = search.template, search.page, search.config

    # The strict search.
    initial_proposals = _propose_initial_poses(search)
    detections = verify_poses(template, page, *initial_proposals, 0.0, config.verification)

    # The focused search recovers the instances that the strict one rejected or aligned in a wrong pose.
    focused_sizes = _list_focused_sizes(search, detections)
    if not focused_sizes:
        return _filter_by_cost(search, detections, [])
    for size in focused_sizes:
        detections = _add_proposals(search, detections, _propose_poses_at_size(search, detections, size))
    for scale, intensity in _list_dense_searches(search, detections):
        proposals = _propose_dense_poses(search, detections, scale, intensity)
        detections = _add_proposals(search, detections, proposals)
    if config.pose_correction.enabled:
        corrections = _propose_corrected_poses(search, detections, initial_proposals)
        detections = _add_proposals(search, detections, corrections)
    return _filter_by_cost(search, detections, focused_sizes)


def _filter_by_cost(search: _PageSearch, detections: Detections, focused_sizes: list[float]) -> Detections:
    """Drop the detections that cost too much for an instance, or much more than one that they overlap."""
    if not len(detections):
        return detections
    template, config = search.template, search.config.verification
    scales = compute_scales(detections.poses)
    size_differences = abs(np.log(scales[:, None] * template.size / focused_sizes))
    is_focused = (size_differences < np.log(search.config.scale.size_ratio)).any(axis=1)
    max_costs = np.where(is_focused, config.focused_base_cost, config.base_cost)
    max_costs += compute_line_width_correction(detections, search.config.scale)
    max_costs += config.cost_per_complexity * template.complexity
    max_costs += config.cost_per_octave * np.log2(scales * template.effective_size / config.base_size)

    costs = detections.match_cost
    radius = config.overlap_radius * template.effective_size
    clusters = suppress_poses(detections.poses, costs, template.symmetries[:0], radius, len(costs))
    rows = clusters.indices
    max_costs = np.minimum(max_costs[rows], costs[clusters.location_ids] + config.max_overlap_cost_difference)
    return detections[rows[costs[rows] < max_costs]]


def _propose_initial_poses(search: _PageSearch) -> _Proposals:
    """Vote for cluttered instances of the crop's size, and for clean ones of every possible size."""
    template, config = search.template, search.config.scale
    likely_sizes = compute_size_interval(template.crop_size, config.size_ratio)
    possible_sizes = compute_size_range(template, search.page.stroke_width, config)
    candidates = propose_poses(template, search.page, likely_sizes, possible_sizes)
    selected = select_candidates(candidates, template, config)
    return _Proposals(candidates.poses[selected], candidates.location_ids[selected])


def _list_focused_sizes(search: _PageSearch, detections: Detections) -> list[float]:
    """Return the distinct sizes of the seeds, and the crop's if it is too small for the strict search."""
    template, config = search.template, search.config.focused_search
    sizes = compute_scales(find_seeds(detections, template, search.config.scale).poses) * template.size
    if template.effective_size / template.scale < config.max_unseeded_size:
        sizes = np.r_[template.crop_size, sizes]
    return [float(sizes[i]) for i in select_distinct_rows(sizes[:, None], (config.distinct_size_ratio,))]


def _list_dense_searches(search: _PageSearch, detections: Detections) -> list[tuple[float, float]]:
    """Return the distinct scales and intensities of the clear seeds that are small, faint or overprinted."""
    template, config = search.template, search.config.dense_search
    if not config.enabled:
        return []
    seeds = find_seeds(detections, template, search.config.scale)
    scales = compute_scales(seeds.poses)
    intensities = seeds.alignment_metrics[:, STROKE_INTENSITY]
    metrics = seeds.residual_metrics
    is_small = scales * template.effective_size < config.max_size
    is_overprinted = metrics[:, MASKED_NCC] - metrics[:, NCC] > config.min_clutter_loss
    is_compact = template.size < config.max_blob_size * template.stroke_width
    is_distinctive = is_compact or template.complexity > config.min_complexity
    min_ncc = np.where(metrics[:, TEXT_FRACTION] > 0.5, config.min_text_seed_ncc, config.min_seed_ncc)
    is_eligible = (is_small | is_overprinted) & is_distinctive | (intensities < config.faint_intensity)
    is_eligible &= compute_seed_ncc(seeds, search.config.scale) > min_ncc
    settings = np.column_stack([scales, intensities])[is_eligible]
    indices = select_distinct_rows(settings, (config.distinct_size_ratio, config.distinct_intensity_ratio))
    return [(float(scale), float(intensity)) for scale, intensity in settings[indices]]


def _propose_poses_at_size(search: _PageSearch, detections: Detections, size: float) -> _Proposals:
    """Vote with relaxed thresholds for instances of about `size` page pixels."""
    config = search.config.focused_search
    sizes = compute_size_interval(size, config.size_ratio)
    candidates = propose_poses(search.template, search.page, sizes, sizes, config.vote_relaxation)
    return _select_new_poses(search, detections, candidates.poses, -candidates.scores)


def _propose_dense_poses(
    search: _PageSearch, detections: Detections, scale: float, intensity: float
) -> _Proposals:
    """Match the template at every pixel, at one scale and intensity."""
    poses, costs = run_dense_search(
        search.template, search.page, scale, intensity, search.config.dense_search
    )
    return _select_new_poses(search, detections, poses, costs)


def _select_new_poses(
    search: _PageSearch, detections: Detections, poses: FloatArray, costs: FloatArray
) -> _Proposals:
    """Cluster `poses` by location. Drop those that were detected, and all at the locations of clear ones."""
    if not len(poses):
        return _Proposals(poses, np.empty(0, np.int64))
    known_count = len(detections)
    is_clear = detections.similarity > search.config.verification.high_similarity
    poses = np.vstack([detections.poses, poses])
    known_costs = (
        costs.min() - 1 - is_clear
    )  # the detections come first, and the clear ones before the others
    costs = np.concatenate([known_costs, costs], dtype=np.float32)
    radius = LOCATION_RADIUS * search.template.size
    clusters = suppress_poses(poses, costs, search.template.symmetries, radius, MAX_POSES_PER_LOCATION)
    is_at_clear = np.pad(is_clear, (0, len(poses) - known_count))[clusters.location_ids]
    is_new = (clusters.indices >= known_count) & ~is_at_clear
    return _Proposals(poses[clusters.indices[is_new]], clusters.location_ids[is_new])


def _propose_corrected_poses(search: _PageSearch, detections: Detections, tried: _Proposals) -> _Proposals:
    """Apply the template's corrective transforms to the detections that may lie on a true instance."""
    is_candidate = detections.similarity > search.config.pose_correction.min_similarity
    poses = correct_poses(
        search.template.near_symmetries,
        detections.poses[is_candidate],
        detections.point_residuals[is_candidate],
        tried.poses,
    )
    return _Proposals(poses, np.arange(len(poses)))


def _add_proposals(search: _PageSearch, detections: Detections, proposals: _Proposals) -> Detections:
    """Verify `proposals` with relaxed thresholds, and keep the best of them and `detections`."""
    if not len(proposals.poses):
        return detections
    template, config = search.template, search.config
    effort = float(np.interp(template.complexity, config.focused_search.effort_complexity_range, (0, 1)))
    added = verify_poses(template, search.page, *proposals, effort, config.verification)
    merged = Detections.concatenate([detections, added])
    return merged[select_best_aligned(template, merged.poses, merged.alignment_metrics, config.verification)]

"""From candidate poses to detections: align, keep the best at each location, and measure the residuals."""

from typing import NamedTuple

import numpy as np

from docspot.spotting.config import VerificationConfig
from docspot.spotting.detections import Detections
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.page_index.tiles import PackedImage
from docspot.spotting.proposal.pose_nms import suppress_poses
from docspot.spotting.template.model import Template
from docspot.spotting.vector_matching.evidence import measure_path_evidence
from docspot.spotting.verification.alignment import MISSING_FRACTION, refine_poses
from docspot.spotting.verification.fixed_alignment import measure_alignment
from docspot.spotting.verification.residuals import PageView, TemplateView, measure_residuals
from docspot.utils.array_types import FloatArray, IntArray, UInt8Array

_TILE_MARGIN_FACTOR = np.float32(1.1)  # times the template's half extent: refinement moves a pose


class _Alignment(NamedTuple):
    """Poses in pixels of one pyramid level, with the results of `refine_poses`."""

    poses: FloatArray
    metrics: FloatArray
    point_residuals: UInt8Array


def verify_poses(
    template: Template,
    page: IndexedPage,
    candidate_poses: FloatArray,
    location_ids: IntArray,
    search_effort: float,
    config: VerificationConfig,
) -> Detections:
    """Return a detection for each candidate that aligns with the page and is among its location's best.

    `candidate_poses` has shape (N, 6), in page pixels, and `location_ids` has shape (N,). See `refine_poses`
    for `search_effort`.
    """
    parts = []
    levels = page.tiles.load_around_poses(candidate_poses, template.origin * _TILE_MARGIN_FACTOR)
    for indices, image, downsample_factor in levels:
        poses = candidate_poses[indices] / downsample_factor
        alignment_metrics, point_residuals = refine_poses(
            image, template.point_columns, template.size / 2, poses, location_ids[indices], search_effort
        )
        kept = select_best_aligned(template, poses, alignment_metrics, config)
        if len(kept):
            alignment = _Alignment(poses[kept], alignment_metrics[kept], point_residuals[kept])
            parts.append(_build_detections(template, page, image, downsample_factor, alignment))
    return Detections.concatenate(parts) if parts else Detections.create_empty(template)


def measure_poses(template: Template, page: IndexedPage, poses: FloatArray) -> Detections:
    """Return a detection for each of `poses`, shape (N, 6), unrefined and however poorly it matches."""
    if not len(poses):
        return Detections.create_empty(template)
    parts = []
    for indices, image, downsample_factor in page.tiles.load_around_poses(poses, template.origin):
        level_poses = poses[indices] / downsample_factor
        alignment = _Alignment(level_poses, *measure_alignment(image, template.point_columns, level_poses))
        parts.append(_build_detections(template, page, image, downsample_factor, alignment))
    return Detections.concatenate(parts)


def select_best_aligned(
    template: Template, poses: FloatArray, alignment_metrics: FloatArray, config: VerificationConfig
) -> IntArray:
    """Return the indices of the poses with the lowest missing fraction at each location, best first."""
    missing = alignment_metrics[:, MISSING_FRACTION]
    aligned = np.flatnonzero(missing < 1)
    return aligned[select_lowest_costs(template, poses[aligned], missing[aligned], config)]


def select_lowest_costs(
    template: Template, poses: FloatArray, costs: FloatArray, config: VerificationConfig
) -> IntArray:
    """Return the indices of the poses with the lowest cost at each location, best first.

    A location keeps its second pose only if `costs`, in units of missing fraction, cannot tell them apart.
    """
    clusters = suppress_poses(poses, costs, template.symmetries, config.location_radius * template.size, 2)
    is_tied = costs[clusters.indices] <= costs[clusters.location_ids] + config.max_missing_difference
    return clusters.indices[is_tied]


def _build_detections(
    template: Template, page: IndexedPage, image: PackedImage, downsample_factor: float, alignment: _Alignment
) -> Detections:
    """Measure the residuals and the path evidence of an alignment on one pyramid level."""
    template_view = TemplateView(
        template.point_columns.checked,
        template.planes,
        template.flat_planes,
        template.origin,
        template.size,
    )
    page_view = PageView(image, downsample_factor, page.node_table, page.segment_bounds)
    residual_metrics = measure_residuals(page_view, template_view, *alignment)
    poses = alignment.poses * downsample_factor
    return Detections(
        poses=poses,
        alignment_metrics=alignment.metrics,
        point_residuals=alignment.point_residuals[:, : len(template.points)],
        residual_metrics=residual_metrics,
        path_evidence=measure_path_evidence(template.paths, template.paths and page.path_geometry, poses),
    )

"""Adds the detections whose poses are known without the page's pixels: from its paths, or from the box."""

import numpy as np

from docspot.spotting.config import DetectorConfig, PathMatchingConfig
from docspot.spotting.detections import Detections
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.proposal.pose_nms import suppress_poses
from docspot.spotting.template.model import Template
from docspot.spotting.vector_matching.anchor_search import find_path_poses
from docspot.spotting.vector_matching.evidence import INNER_EXTRA, OUTER_EXTRA, measure_path_evidence
from docspot.spotting.verification.alignment import MISSING_FRACTION
from docspot.spotting.verification.pose_verification import measure_poses, select_lowest_costs
from docspot.utils.array_types import FloatArray

_DUPLICATE_RADIUS = 0.03  # of the symbol's size: several anchors give one pose up to rounding
_MAX_POSES_PER_LOCATION = 16  # the symmetries of an octagonal outline, among which a letter in it decides


def add_path_detections(
    template: Template, page: IndexedPage, detections: Detections, config: DetectorConfig
) -> Detections:
    """Return `detections` merged with the instances of the template's paths and with its own source."""
    settings = config.path_matching
    added = Detections.concatenate(
        [
            measure_poses(template, page, _propose_poses(template, page, settings)),
            _find_source(template, page, settings),
        ]
    )
    if not len(added):
        return detections
    merged = Detections.concatenate([added, detections])
    costs = merged.alignment_metrics[:, MISSING_FRACTION] - settings.match_bonus * merged.path_match
    return merged[select_lowest_costs(template, merged.poses, costs, config.verification)]


def _propose_poses(template: Template, page: IndexedPage, config: PathMatchingConfig) -> FloatArray:
    """Return the distinct poses, shape (N, 6), at which the page draws little but the template's paths."""
    paths = template.paths
    if not config.enabled or paths is None or page.path_geometry is None:
        return np.empty((0, 6), np.float32)
    expected_scale = template.crop_size / template.size
    min_scale = max(config.min_scale * expected_scale, config.min_size / paths.size)
    poses, coverages = find_path_poses(
        paths, page.path_geometry, min_scale, config.max_scale * expected_scale
    )
    radius = _DUPLICATE_RADIUS * template.size
    poses = poses[
        suppress_poses(poses, -coverages, template.symmetries, radius, _MAX_POSES_PER_LOCATION).indices
    ]
    evidence = measure_path_evidence(paths, page.path_geometry, poses)
    return poses[evidence[:, INNER_EXTRA] + evidence[:, OUTER_EXTRA] <= config.max_extra_length]


def _find_source(template: Template, page: IndexedPage, config: PathMatchingConfig) -> Detections:
    """Return the detection at the position of the query's box, if the page has the symbol there."""
    pose = template.source_pose
    if pose is None or pose[2] >= page.shape[1] or pose[5] >= page.shape[0]:
        return Detections.create_empty(template)
    source = measure_poses(template, page, pose[None])
    return source[source.alignment_metrics[:, MISSING_FRACTION] <= config.max_source_missing_fraction]

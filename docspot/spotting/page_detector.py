"""The search of one page for one template. `detect_on_page` lists its stages in order.

The result depends only on the template and the page.
"""

from typing import NamedTuple

import numpy as np

from docspot.spotting.classification.match_classifier import classify_detections
from docspot.spotting.config import DEFAULT_CONFIG, DetectorConfig
from docspot.spotting.detections import Detections, Matches
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.proposal.pipeline import find_detections
from docspot.spotting.scoring.box_nms import compute_nms_mask
from docspot.spotting.scoring.features import Features, compute_geometric_features, compute_score_features
from docspot.spotting.scoring.hit_boxes import compute_hit_boxes
from docspot.spotting.scoring.score_model import compute_prefilter_logits, compute_scores
from docspot.spotting.template.model import Template
from docspot.spotting.verification.alignment import STROKE_INTENSITY
from docspot.spotting.verification.residuals import NCC
from docspot.utils.affine import compute_canonical_angles, compute_scales
from docspot.utils.array_types import FloatArray


class Candidates(NamedTuple):
    """The classified detections of one template on one page."""

    detections: Detections
    boxes: FloatArray  # (N, 4), in page pixels
    features: Features


def detect_on_page(template: Template, page: IndexedPage, config: DetectorConfig = DEFAULT_CONFIG) -> Matches:
    """Return the hits and near misses of `template` on `page`."""
    candidates = find_candidates(template, page, config)
    if candidates is None:
        return Matches.create_empty()
    scores = compute_scores(candidates.features)
    page_indices = np.zeros(len(scores), np.int64)
    is_reported = compute_nms_mask(page_indices, candidates.boxes, scores)
    is_reported &= scores >= config.scoring.min_reported_score
    detections = candidates.detections[is_reported]
    angles, is_mirrored = compute_canonical_angles(detections.poses, template.symmetries)
    return Matches(
        page=page_indices[is_reported],
        box=candidates.boxes[is_reported],
        score=scores[is_reported],
        angle=angles,
        scale=compute_scales(detections.poses) * template.scale,
        mirrored=is_mirrored,
        tone=detections.alignment_metrics[:, STROKE_INTENSITY] / 255,
        nms_score=detections.residual_metrics[:, NCC] + detections.path_match,
        needs_review=np.zeros(len(angles), bool),
    )


def find_candidates(
    template: Template, page: IndexedPage, config: DetectorConfig = DEFAULT_CONFIG
) -> Candidates | None:
    """Return everything that the score is computed from, or None if nothing on `page` could be reported."""
    detections = find_detections(template, page, config)
    if not len(detections):
        return None
    template = template.adapt_to_resolution(page.dpi)
    prefilter_logits = compute_prefilter_logits(compute_geometric_features(template, detections))
    detections = detections[
        (prefilter_logits > config.scoring.min_prefilter_logit) | (detections.path_match > 0)
    ]
    if not len(detections):
        return None
    features = compute_score_features(template, detections, classify_detections(template, page, detections))
    return Candidates(detections, compute_hit_boxes(template, detections), features)

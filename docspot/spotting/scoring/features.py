"""The inputs of the score. None depends on another page, or on the number of instances on this one.

Each feature has shape (N,), and its name is the key of its fitted weight.
"""

import numpy as np

from docspot.spotting.detections import Detections
from docspot.spotting.scoring.shared_foreground import compute_shared_foreground
from docspot.spotting.template.model import Template
from docspot.spotting.vector_matching.evidence import TEXT_MISMATCH
from docspot.spotting.verification.alignment import MISSING_FRACTION
from docspot.spotting.verification.residuals import CROSSING_AREA, MASKED_NCC, TEXT_AREA
from docspot.utils.affine import compute_distortions, compute_scales
from docspot.utils.array_types import FloatArray

type Features = dict[str, FloatArray]

# Each feature is clipped to the range in which the fitted sets have enough samples.
MAX_LOGIT = 7.0
MAX_MISSING_FRACTION = 0.35
MAX_NCC_ERROR = 0.5
MAX_LOG_SCALE = 0.5
REFERENCE_SIZE = 40.0  # page pixels

# A soft condition rises linearly from 0 at the first value to 1 at the second.
RIGID_DISTORTION_RAMP = 0.04, 0.02
SAME_LOG_SCALE_RAMP = 0.06, 0.03
PRECISE_MISSING_RAMP = 0.1, 0.05
COMPLETE_LOCAL_MISSING_RAMP = 0.15, 0.05
GAP_LOCAL_MISSING_RAMP = 0.15, 0.45
OVERPRINT_RAMP = 0.0, 0.06  # crossing lines and text, as a fraction of the symbol's foreground
SHARED_RAMP = 0.2, 0.45  # neighbors that only touch share less than the first value
CONFIDENT_LOGIT = 2.0


def compute_geometric_features(template: Template, detections: Detections) -> Features:
    """Return the features that need no classifier. The prefilter uses only these."""
    scales = compute_scales(detections.poses)
    ones = np.ones(len(scales))
    log_scales = np.log(scales * template.scale / template.expected_scale)
    pixel_weight = 1 - detections.path_match  # equal paths explain another pen or scale
    return {
        "bias": ones,
        # A symbol of few strokes often matches a part of another, and a small one matches by chance.
        "simplicity": ones / np.sqrt(max(template.complexity, 1)),
        "size": np.log(scales * template.effective_size / REFERENCE_SIZE),
        "missing": pixel_weight
        * np.minimum(detections.alignment_metrics[:, MISSING_FRACTION], MAX_MISSING_FRACTION),
        "ncc_error": pixel_weight * np.minimum(1 - detections.residual_metrics[:, MASKED_NCC], MAX_NCC_ERROR),
        "distortion": compute_distortions(detections.poses),
        "scale_change": pixel_weight * np.minimum(abs(log_scales), MAX_LOG_SCALE),
    }


def compute_score_features(template: Template, detections: Detections, logits: FloatArray) -> Features:
    """Return all features of one page's `detections`, whose classifier outputs are `logits`."""
    features = compute_geometric_features(template, detections)
    logits = logits.clip(-MAX_LOGIT, MAX_LOGIT)
    path_match = detections.path_match
    pixel_weight = 1 - path_match
    metrics = detections.residual_metrics.T
    local_missing = detections.sum_residuals(template.neighborhood_weights).max(axis=1)
    is_rigid = _ramp(features["distortion"], RIGID_DISTORTION_RAMP)
    is_complete = (
        is_rigid
        * _ramp(features["scale_change"], SAME_LOG_SCALE_RAMP)
        * _ramp(local_missing, COMPLETE_LOCAL_MISSING_RAMP)
    )
    is_overprinted = _ramp(
        (metrics[CROSSING_AREA] + metrics[TEXT_AREA]) / template.foreground_area, OVERPRINT_RAMP
    )
    is_precise = is_rigid * _ramp(features["missing"], PRECISE_MISSING_RAMP)
    shared_fractions = compute_shared_foreground(template, detections.poses, detections.match_cost)
    return features | {
        "logit": logits,
        "positive_logit": np.maximum(logits, 0),
        "simple_positive_logit": features["simplicity"] * np.maximum(logits, 0),
        # The classifier sees too little context to tell a line or a word across a symbol from its own mark.
        "overprinted": pixel_weight * is_complete * is_overprinted * np.maximum(CONFIDENT_LOGIT - logits, 0),
        # One absent part of an otherwise exact match is the mark of another symbol.
        "absent_part": pixel_weight * is_precise * _ramp(local_missing, GAP_LOCAL_MISSING_RAMP),
        "shared": pixel_weight * _ramp(shared_fractions, SHARED_RAMP),
        "path_match": path_match,
        "path_match_negative_logit": path_match * np.maximum(-logits, 0),
        "path_text_mismatch": path_match * detections.path_evidence[:, TEXT_MISMATCH],
    }


def _ramp(values: FloatArray, limits: tuple[float, float]) -> FloatArray:
    start, end = limits
    return ((values - start) / (end - start)).clip(0, 1)

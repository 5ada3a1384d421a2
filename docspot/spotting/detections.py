"""The records that pass between the detector's stages. Each holds arrays with one row for each detection."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from docspot.spotting.template.model import Template
from docspot.spotting.vector_matching.evidence import PATH_EVIDENCE_COUNT, compute_path_match
from docspot.spotting.verification.alignment import ALIGNMENT_METRIC_COUNT, MISSING_FRACTION
from docspot.spotting.verification.residuals import MASKED_NCC, RESIDUAL_METRIC_COUNT, TEXT_FRACTION
from docspot.utils.array_types import BoolArray, FloatArray, IntArray, UInt8Array

ROW_BATCH_SIZE = 4096  # detections; bounds the floating-point copies of their uint8 columns
TEXT_SIMILARITY_PENALTY = 0.2  # for a detection that lies entirely in text, which often matches falsely


@dataclass(frozen=True)
class Detections:
    """The poses of one template that passed geometric verification."""

    poses: FloatArray  # (N, 6), in page pixels
    alignment_metrics: FloatArray  # (N, ALIGNMENT_METRIC_COUNT); see `verification.alignment`
    point_residuals: UInt8Array  # (N, point count), 255 for a missing point
    residual_metrics: FloatArray  # (N, RESIDUAL_METRIC_COUNT); see `verification.residuals`
    path_evidence: FloatArray  # (N, PATH_EVIDENCE_COUNT); see `vector_matching.evidence`

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: IntArray | BoolArray | slice) -> Detections:
        return Detections(*(getattr(self, name)[rows] for name in _DETECTION_COLUMNS))

    @property
    def similarity(self) -> FloatArray:
        """The correlation with clutter masked out, less a penalty for lying in text. Shape (N,)."""
        metrics = self.residual_metrics
        return metrics[:, MASKED_NCC] - TEXT_SIMILARITY_PENALTY * metrics[:, TEXT_FRACTION]

    @property
    def match_cost(self) -> FloatArray:
        """The missing fraction plus 1 - `similarity`: 0 for a perfect match. Shape (N,)."""
        return self.alignment_metrics[:, MISSING_FRACTION] + 1 - self.similarity

    @property
    def path_match(self) -> FloatArray:
        """1 where the page draws exactly the query's paths, 0 where it does not or has none. Shape (N,)."""
        return compute_path_match(self.path_evidence)

    def sum_residuals(self, weights: FloatArray) -> FloatArray:
        """Return weighted sums of the point residuals, scaled to 0 to 1.

        `weights` of shape (point count,) give shape (N,), and (point count, K) give (N, K).
        """
        scaled_weights = (weights / 255).astype(np.float32)
        starts = range(0, len(self), ROW_BATCH_SIZE)
        return np.concatenate(
            [self.point_residuals[start : start + ROW_BATCH_SIZE] @ scaled_weights for start in starts]
        )

    @staticmethod
    def create_empty(template: Template) -> Detections:
        return Detections(
            poses=np.empty((0, 6), np.float32),
            alignment_metrics=np.empty((0, ALIGNMENT_METRIC_COUNT), np.float32),
            point_residuals=np.empty((0, len(template.points)), np.uint8),
            residual_metrics=np.empty((0, RESIDUAL_METRIC_COUNT), np.float32),
            path_evidence=np.empty((0, PATH_EVIDENCE_COUNT), np.float32),
        )

    @staticmethod
    def concatenate(parts: Sequence[Detections]) -> Detections:
        if len(parts) == 1:
            return parts[0]
        return Detections(*(_concatenate_column(parts, name) for name in _DETECTION_COLUMNS))


@dataclass(frozen=True)
class Matches:
    """A symbol's accepted hits and near misses on many pages, best first."""

    page: IntArray  # index into the pages that were searched
    box: FloatArray  # (N, 4), as x0, y0, x1, y1 in page pixels
    score: FloatArray  # the probability of an instance; accepted from ACCEPT_THRESHOLD up
    angle: FloatArray  # degrees clockwise, after any left-right mirroring
    scale: FloatArray  # page pixels for each pixel of the crop
    mirrored: BoolArray
    tone: FloatArray  # stroke intensity, 0 to 1
    nms_score: FloatArray  # how well the symbol explains the foreground; decides between competing symbols
    needs_review: BoolArray  # set by the stages that compare labels and colors

    def __len__(self) -> int:
        return len(self.page)

    def __getitem__(self, rows: IntArray | BoolArray) -> Matches:
        return Matches(*(getattr(self, name)[rows] for name in _MATCH_COLUMNS))

    @staticmethod
    def create_empty() -> Matches:
        return Matches(
            page=np.empty(0, int),
            box=np.empty((0, 4)),
            score=np.empty(0),
            angle=np.empty(0),
            scale=np.empty(0),
            mirrored=np.empty(0, bool),
            tone=np.empty(0),
            nms_score=np.empty(0),
            needs_review=np.empty(0, bool),
        )

    @staticmethod
    def concatenate(parts: Sequence[Matches]) -> Matches:
        if len(parts) < 2:
            return parts[0] if parts else Matches.create_empty()
        return Matches(*(_concatenate_column(parts, name) for name in _MATCH_COLUMNS))


_DETECTION_COLUMNS = tuple(field.name for field in fields(Detections))
_MATCH_COLUMNS = tuple(field.name for field in fields(Matches))


def _concatenate_column(records: Sequence[object], name: str) -> np.ndarray:
    return np.concatenate([getattr(record, name) for record in records])

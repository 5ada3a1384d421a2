"""Finds leaders: slanted lines that run from a symbol to its tag, with or without a level shoulder."""

import cv2
import numpy as np

from docspot.utils.array_types import BoolArray, Box, FloatArray
from docspot.utils.boxes import compute_box_gaps

MAX_LEADER_LENGTH = 5.0  # longer sides of the symbol, with the shoulder
MIN_LEADER_LENGTH = 0.5  # longer sides of the symbol; the tag at the end of a shorter one is beside it
MAX_START_GAP = 0.25  # longer sides of the symbol, between it and the leader's tip
MIN_SLANT = 10  # degrees from both axes. Drafting standards slant leaders, unlike walls, pipes and wires


def find_leader_ends(mask: BoolArray, box: Box) -> list[tuple[float, float]]:
    """Return the far end, in px, of each leader that starts at the symbol in `box` of the ink `mask`."""
    size = max(box[2] - box[0], box[3] - box[1])
    segments = cv2.HoughLinesP(
        mask.view(np.uint8),
        rho=1,
        theta=np.pi / 360,
        threshold=max(round(MIN_LEADER_LENGTH * size / 2), 5),
        minLineLength=MIN_LEADER_LENGTH * size,
        maxLineGap=2,
    )
    ends: list[FloatArray] = []
    for points in () if segments is None else segments.reshape(-1, 2, 2).astype(float):
        gaps = compute_box_gaps(box, np.hstack([points, points]))
        start, end = points[np.argsort(gaps)]
        slant = np.degrees(np.arctan2(*np.sort(abs(end - start))))
        if (
            slant >= MIN_SLANT
            and gaps.min() <= MAX_START_GAP * size
            and gaps.max() >= MIN_LEADER_LENGTH * size
        ):
            end = _follow_stroke(mask, end, (end - start) / np.hypot(*(end - start)))
            end = _follow_stroke(mask, end, np.array([np.sign(end[0] - start[0]), 0]))
            is_free = (end > 1).all() and (end < np.array(mask.shape[::-1]) - 2).all()
            if is_free and all(np.hypot(*(end - other)) > MIN_LEADER_LENGTH * size for other in ends):
                ends.append(end)
    return [(float(x), float(y)) for x, y in ends]


def _follow_stroke(mask: BoolArray, start: FloatArray, direction: FloatArray) -> FloatArray:
    """Return the last point of the ink that continues from `start` along the unit vector `direction`."""
    normal = np.array([-direction[1], direction[0]])
    steps = np.arange(max(mask.shape))[:, None, None]
    points = np.rint(start + steps * direction + np.arange(-2, 3)[:, None] * normal).astype(int)
    is_in_image = ((points >= 0) & (points < mask.shape[::-1])).all(axis=2)
    x, y = np.moveaxis(points * is_in_image[..., None], 2, 0)
    has_ink = np.append((mask[y, x] & is_in_image).any(axis=1), False)
    return start + max(int(has_ink.argmin()) - 1, 0) * direction

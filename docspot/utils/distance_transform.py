"""The Euclidean distance transform of a mask."""

import cv2
import numpy as np

from docspot.utils.array_types import Array, FloatArray


def compute_distance_to(mask: Array) -> FloatArray:
    """Return each pixel's distance to the nearest nonzero pixel of `mask`."""
    return cv2.distanceTransform((mask == 0).astype(np.uint8), cv2.DIST_L2, 5)

"""Type aliases for arrays, and the coordinate convention of all packages.

x increases to the right and y downwards. A box is `x0, y0, x1, y1`. The pixel in row 0 and column 0 covers
the box `0, 0, 1, 1`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
type UInt8Array = NDArray[np.uint8]
type GrayImage = NDArray[np.uint8]  # shape (height, width)
type RgbImage = NDArray[np.uint8]  # shape (height, width, 3)
type Box = tuple[float, float, float, float]

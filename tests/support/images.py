"""Small images with known geometry, and degenerate images for robustness tests."""

import cv2
import numpy as np

from docspot.utils.array_types import FloatArray, GrayImage
from docspot.vectorization.node_table import KIND

FLAG_POINTS = (30, 95), (30, 25), (90, 45), (30, 65)  # a pennant on a pole, which has no symmetry


def make_blank_image(height: int = 120, width: int = 120) -> GrayImage:
    return np.full((height, width), 255, np.uint8)


def draw_polyline(
    image: GrayImage, *points, closed: bool = False, width: int = 3, intensity: int = 0
) -> GrayImage:
    """Draw an anti-aliased polyline through `points`, in docspot's coordinates, and return `image`."""
    fixed_points = np.round((np.array(points, float) - 0.5) * 16).astype(np.int32)  # 4 fractional bits
    cv2.polylines(image, [fixed_points], closed, intensity, width - 1, cv2.LINE_AA, 4)
    return image


def image_to_mask(image: GrayImage) -> GrayImage:
    return (image < 128).astype(np.uint8)


def mask_to_image(mask) -> GrayImage:
    return np.where(mask, 0, 255).astype(np.uint8)


def make_random_mask(seed: int, side: int = 48, blur: float = 1.2) -> GrayImage:
    """Return a mask of random components and holes, with a border of zeros."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(side, side)), (0, 0), blur)
    return np.pad(noise > 0, 1).astype(np.uint8)


def select_nodes(nodes: FloatArray, kind: int) -> FloatArray:
    return nodes[nodes[:, KIND] == kind]


def make_pose(x: float, y: float, degrees: float = 0, scale: float = 1, mirrored: bool = False) -> FloatArray:
    """Return the pose that mirrors left to right, then rotates clockwise. See `docspot.utils.affine`."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    handedness = -1 if mirrored else 1
    return np.array([handedness * cos, -sin, x, handedness * sin, cos, y], np.float32)


def _make_degenerate_images() -> dict[str, GrayImage]:
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:72, :90]
    radius = np.hypot(x - 45, y - 36)
    return {
        "white pixel": make_blank_image(1, 1),
        "black pixel": mask_to_image([[True]]),
        "two by two": mask_to_image(np.eye(2)),
        "one row": mask_to_image(x[:1] % 7 < 2),
        "one column": mask_to_image(y[:, :1] % 7 < 2),
        "three rows": mask_to_image(x[:3] % 7 < 2),
        "blank": make_blank_image(),
        "solid black": mask_to_image(x >= 0),
        "half black": mask_to_image(x < 45),
        "speck": mask_to_image(radius < 1),
        "dot": mask_to_image(radius < 4),
        "far dots": mask_to_image((x % 60 == 15) & (y % 50 == 10)),
        "border": mask_to_image((x < 2) | (x > 87) | (y < 2) | (y > 69)),
        "corner": mask_to_image(x + y < 14),
        "cross to the border": mask_to_image((abs(x - 45) < 2) | (abs(y - 36) < 2)),
        "checkerboard": mask_to_image((x + y) % 2),
        "coarse checkerboard": mask_to_image((x // 4 + y // 4) % 2),
        "halftone": mask_to_image((x % 8 < 5) & (y % 8 < 5)),
        "hatching": mask_to_image((x + y) % 6 < 2),
        "rings": mask_to_image(radius % 8 < 2),
        "sparse noise": mask_to_image(rng.random(x.shape) < 0.05),
        "dense noise": mask_to_image(rng.random(x.shape) < 0.5),
        "grey noise": rng.integers(0, 256, x.shape, np.uint8),
        "gradient": (x * 255 // 89).astype(np.uint8),
        "photo": cv2.resize(rng.integers(0, 256, (9, 9), np.uint8), (90, 72), interpolation=cv2.INTER_CUBIC),
    }


DEGENERATE_IMAGES = _make_degenerate_images()

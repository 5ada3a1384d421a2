"""The ways in which a query differs from its original, for `originals.py`."""

import cv2
import numpy as np

from docspot.registration.homography import list_box_corners
from docspot.synthetic.degradation import simulate_scan
from docspot.utils.array_types import Box, GrayImage

ALTERATIONS = (
    "ninth",
    "photo",
    "dark edge",
    "portrait paper",
    "mirrored",
    "negative",
    "cropped",
    "watermarked",
)
MIN_NINTH_INK = 0.005  # fraction of the pixels inside a ninth's margin; a ninth with less is blank paper


def alter_image(image: GrayImage, kind: str, rng: np.random.Generator) -> tuple[GrayImage, Box]:
    """Return a query of `kind`, and the box that it shows, in fractions of the page's width and height."""
    height, width = image.shape
    seed = int(rng.integers(2**31))
    full_box = 0, 0, 1, 1
    match kind:
        case "ninth":
            boxes = [(x / 3, y / 3, (x + 1) / 3, (y + 1) / 3) for x in range(3) for y in range(3)]
            inks = np.array([_measure_inner_ink(_crop_image(image, box)) for box in boxes])
            box = boxes[rng.choice(np.flatnonzero(inks >= min(MIN_NINTH_INK, inks.max())))]
            return _crop_image(image, box), box
        case "cropped":
            left, top, right, bottom = rng.uniform(0.05, 0.2, 4)
            box = left, top, 1 - right, 1 - bottom
            return _crop_image(image, box), box
        case "photo":
            corners = list_box_corners((0, 0, width, height))
            seen_corners = list_box_corners((0.13, 0.13, 0.87, 0.87)) + rng.uniform(-0.1, 0.1, (4, 2))
            matrix = cv2.getPerspectiveTransform(
                np.float32(corners), np.float32(seen_corners * (width, height))
            )
            photo = cv2.warpPerspective(image, matrix, (width, height), borderValue=70)
            return simulate_scan(np.uint8(photo * np.linspace(0.7, 1, width)), seed), full_box
        case "dark edge":
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1.5, 1.5), 1)
            scan = simulate_scan(cv2.warpAffine(image, matrix, (width, height), borderValue=255), seed)
            return np.pad(scan, max(image.shape) // 100, constant_values=20), full_box  # 3 mm on A4
        case "portrait paper":
            scale = min(image.shape) / max(image.shape)
            paper = np.full((width, height), 255, np.uint8)
            reduced = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[
                :width, :height
            ]
            paper[(width - len(reduced)) // 2 :][: len(reduced), : reduced.shape[1]] = reduced
            return simulate_scan(paper, seed), full_box
        case "mirrored":
            return image[:, ::-1].copy(), full_box
        case "negative":
            return ~image, full_box
        case "watermarked":
            mark = np.full_like(image, 255)
            origin = width // 12, 3 * height // 5
            cv2.putText(mark, "SUPERSEDED", origin, cv2.FONT_HERSHEY_SIMPLEX, width / 230, 140, width // 70)
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 25, 1)
            return np.minimum(image, cv2.warpAffine(mark, matrix, (width, height), borderValue=255)), full_box
    raise ValueError(f"kind must be one of {ALTERATIONS}, got {kind}.")


def _crop_image(image: GrayImage, box: Box) -> GrayImage:
    x0, y0, x1, y1 = np.multiply(box, image.shape[::-1] * 2).round().astype(int)
    return image[y0:y1, x0:x1].copy()


def _measure_inner_ink(image: GrayImage) -> float:
    """Return the fraction of dark pixels away from the edges, where a sheet's border lies."""
    return float(np.mean(_crop_image(image, (0.2, 0.2, 0.8, 0.8)) < 200))

"""Revised and scanned versions of a generated sheet, as images."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from docspot.synthetic.canvas import Sheet
from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.rendering import rasterize_sheet
from docspot.synthetic.shapes import make_line

DPI = 150


@cache
def render_plan(seed=2):
    """Return a floor plan's read-only image, and the pixel boxes of its symbols by label."""
    sheet = generate_sheet("floor-plan", seed)
    boxes = {}
    for annotation in sheet.annotations:
        boxes.setdefault(annotation.label, []).append(np.round(annotation.to_pixel_box(DPI)).astype(int))
    image = rasterize_sheet(sheet, DPI)
    image.flags.writeable = False
    return image, boxes


def get_window(box, margin=2):
    return np.s_[box[1] - margin : box[3] + margin, box[0] - margin : box[2] + margin]


def find_blank_position(image, size, near):
    """Return the top left corner of the blank square of `size` px that is nearest to the point `near`."""
    is_blank = cv2.erode(image, np.ones((size, size), np.uint8), anchor=(0, 0), borderValue=0) == 255
    rows, columns = np.nonzero(is_blank)
    index = np.hypot(columns - near[0], rows - near[1]).argmin()
    return int(columns[index]), int(rows[index])


def paste_symbol(image, source_image, box, near):
    """Copy `box` of `source_image` to a blank area of `image`, in place, and return its new box."""
    patch = source_image[get_window(box)]
    x, y = np.add(find_blank_position(image, max(patch.shape) + 20, near), 10)
    image[y : y + patch.shape[0], x : x + patch.shape[1]] = patch
    return np.array([x + 2, y + 2, x + patch.shape[1] - 2, y + patch.shape[0] - 2])


def scan_skewed(image, degrees=1.5, seed=1):
    """Return a noisy, rotated scan of `image`, and the affine matrix, shape (2, 3), to it."""
    height, width = image.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 0.98)
    rotated = cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderValue=255)
    return simulate_scan(rotated, seed), matrix


def get_center(box, matrix=None):
    center = np.add(box[:2], box[2:]) / 2
    return center if matrix is None else matrix @ np.append(center, 1)


VALVE = "gate-valve"
VALVE_POSITIONS = (
    (15, 12, "V1"),
    (45, 12, "V2"),
    (80, 12, "V3"),
    (105, 12, "V4"),
)  # x and y in mm, and the tag


def draw_valve_sheet(seed, positions=VALVE_POSITIONS, offset=(0, 0)):
    """Draw tagged valves above random polylines, which `seed` determines. `offset` shifts all, in mm."""
    sheet = Sheet((150, 100), stroke_width=0.25)
    for x, y, tag in positions:
        sheet.add_symbol(VALVE, SYMBOLS[VALVE], (x + offset[0], y + offset[1]))
        sheet.draw_text(tag, (x + offset[0], y + offset[1] + 5), align=0.5)
    rng = np.random.default_rng(seed)
    for start in rng.uniform((15, 35), (135, 85), (40, 2)):
        points = (start + offset + rng.uniform(-5, 5, (4, 2))).tolist()
        sheet.draw_strokes(*(make_line(*first, *second) for first, second in pairwise(points)))
    return sheet


def get_valve_box(position):
    """Return the box, in points, of a valve at one of VALVE_POSITIONS or the like."""
    return draw_valve_sheet(0, [position]).annotations[0].to_pixel_box(72)

"""Polyline geometry for symbols and sheets. x points right, y down; angles are clockwise, in degrees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from docspot.utils.array_types import Box, FloatArray, GrayImage

type Point = tuple[float, float]

# Degrees per chord. The chord error stays under one pixel up to a radius of 40 mm at 300 dpi.
ARC_STEP_DEGREES = 7.5


@dataclass(frozen=True, eq=False)
class Stroke:
    """A polyline, optionally filled."""

    points: FloatArray  # (N, 2), as x, y
    filled: bool = False


type Shape = Sequence[Stroke]


def make_line(*coordinates: float) -> Stroke:
    """Return the polyline through x0, y0, x1, y1, and so on."""
    return Stroke(np.array(coordinates, float).reshape(-1, 2))


def make_polygon(*coordinates: float) -> Stroke:
    """Return the closed polyline through x0, y0, x1, y1, and so on."""
    return make_line(*coordinates, *coordinates[:2])


def make_rectangle(x0: float, y0: float, x1: float, y1: float) -> Stroke:
    return make_polygon(x0, y0, x1, y0, x1, y1, x0, y1)


def make_arc(
    x: float, y: float, radius: float, start_angle: float, end_angle: float, aspect_ratio: float = 1.0
) -> Stroke:
    """Return an arc of the ellipse centered on (x, y) whose height is `aspect_ratio` times its width."""
    point_count = math.ceil(abs(end_angle - start_angle) / ARC_STEP_DEGREES) + 1
    angles = np.radians(np.linspace(start_angle, end_angle, point_count))
    return Stroke(np.column_stack([x + radius * np.cos(angles), y + aspect_ratio * radius * np.sin(angles)]))


def make_circle(x: float, y: float, radius: float, aspect_ratio: float = 1.0) -> Stroke:
    return make_arc(x, y, radius, 0, 360, aspect_ratio)


def make_rounded_rectangle(x0: float, y0: float, x1: float, y1: float, radius: float) -> Stroke:
    left, right = x0 + radius, x1 - radius
    top, bottom = y0 + radius, y1 - radius
    centers = (right, bottom), (left, bottom), (left, top), (right, top)
    return join_strokes(
        *(make_arc(x, y, radius, 90 * index, 90 * index + 90) for index, (x, y) in enumerate(centers))
    )


def make_arrowhead(tip: Point, angle: float, length: float, half_width_ratio: float = 0.4) -> Stroke:
    """Return a triangle that points along `angle`. Its half width is `half_width_ratio` times `length`."""
    triangle = make_polygon(-1, -half_width_ratio, 0, 0, -1, half_width_ratio)
    return transform_shape([triangle], tip, angle, scale=length)[0]


def join_strokes(*strokes: Stroke) -> Stroke:
    """Concatenate `strokes` into one closed polyline."""
    return Stroke(np.vstack([*(stroke.points for stroke in strokes), strokes[0].points[:1]]))


def fill_stroke(stroke: Stroke) -> Stroke:
    return Stroke(stroke.points, filled=True)


def transform_shape(
    shape: Shape, position: Point, angle: float = 0, mirrored: bool = False, scale: float = 1
) -> Shape:
    """Mirror `shape` in x, rotate and scale it about the origin, then translate it to `position`."""
    cos = scale * math.cos(math.radians(angle))
    sin = scale * math.sin(math.radians(angle))
    handedness = -1 if mirrored else 1
    matrix = np.array([[handedness * cos, handedness * sin], [-sin, cos]])
    return [Stroke(stroke.points @ matrix + position, stroke.filled) for stroke in shape]


def transform_point(point: Point, position: Point, angle: float) -> Point:
    """Rotate `point` about the origin, then translate it by `position`."""
    x, y = transform_shape([make_line(*point)], position, angle)[0].points[0]
    return x, y


def compute_bounds(shape: Shape, margin: float) -> Box:
    """Return the bounding box of `shape`, expanded by `margin` on each side."""
    points = np.vstack([stroke.points for stroke in shape])
    x0, y0 = (points.min(axis=0) - margin).tolist()
    x1, y1 = (points.max(axis=0) + margin).tolist()
    return x0, y0, x1, y1


def paint_shape(image: GrayImage, shape: Shape, stroke_width: float, intensity: int = 255) -> None:
    """Draw `shape` into `image` without antialiasing. Coordinates and `stroke_width` are in pixels."""
    for stroke in shape:
        fixed_points = [np.round(16 * (stroke.points - 0.5)).astype(np.int32)]  # 4 fractional bits
        cv2.polylines(image, fixed_points, False, (intensity,), max(round(stroke_width), 1), shift=4)
        if stroke.filled:
            cv2.fillPoly(image, fixed_points, (intensity,), shift=4)

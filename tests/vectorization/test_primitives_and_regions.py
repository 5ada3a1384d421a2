from itertools import pairwise

import cv2
import numpy as np
import pytest

from docspot.vectorization import primitives
from docspot.vectorization.node_table import (
    ANGLE,
    ARC,
    BLOB,
    FACE,
    LENGTH,
    SEGMENT,
    WIDTH,
    compute_endpoints,
)
from docspot.vectorization.primitives import fit_primitives, measure_segment_widths
from docspot.vectorization.regions import MIN_REGION_AREA, compute_signed_areas, find_contours, fit_regions
from docspot.vectorization.skeleton import Polylines
from tests.support.images import (
    make_random_mask,
    select_nodes,
)


def rasterize_polyline(*corners):
    """Return the pixel centers of a polyline."""
    sides = [np.linspace(a, b, np.abs(np.subtract(a, b)).max(), endpoint=False) for a, b in pairwise(corners)]
    return np.vstack([*sides, corners[-1]]).round() + 0.5


def fit_polyline(points):
    return fit_primitives(Polylines(points.astype(np.float32), np.array([0, len(points)])), 3.0)


def rasterize_arc(radius, degrees):
    angles = np.arange(0, np.radians(degrees), 1.1 / radius)
    return (radius * np.stack([np.cos(angles), np.sin(angles)], 1)).round() + np.array([300.5, 200.5])


def compute_segment_distances(points, segments):
    """Return the distance from each point to the nearest of `segments`, of shape (N, 2, 2)."""
    offset = points[:, None] - segments[:, 0]
    side = segments[:, 1] - segments[:, 0]
    fraction = ((offset * side).sum(axis=2) / (side**2).sum(axis=1)).clip(0, 1)
    return np.linalg.norm(offset - fraction[..., None] * side, axis=2).min(axis=1)


@pytest.mark.parametrize("end", [(90, 10), (90, 43), (10, 70), (-50, 70)])
def test_fit_primitives_fits_one_segment_to_straight_polyline(end):
    (segment,) = fit_polyline(rasterize_polyline((10, 10), end))
    dx, dy = np.subtract(end, 10)
    assert segment[:2] == pytest.approx((10.5 + dx / 2, 10.5 + dy / 2), abs=0.2)
    assert segment[ANGLE] == pytest.approx(np.arctan2(dy, dx), abs=0.005)
    assert segment[LENGTH] == pytest.approx(np.hypot(dx, dy), abs=0.2)


def test_fit_primitives_fits_four_sides_to_rectangle_starting_mid_side():
    nodes = fit_polyline(rasterize_polyline((40, 10), (70, 10), (70, 40), (10, 40), (10, 10), (40, 10)))
    assert np.sort(nodes[:, LENGTH]) == pytest.approx([30, 30, 60, 60], abs=1.1)


@pytest.mark.parametrize(("radius", "degrees"), [(8, 360), (30, 360), (30, 180), (150, 100)])
def test_fit_primitives_recovers_arc_center_and_diameter(radius, degrees):
    (circle,) = select_nodes(fit_polyline(rasterize_arc(radius, degrees)), ARC)
    assert circle[:2] == pytest.approx((300.5, 200.5), abs=0.7)
    assert circle[LENGTH] == pytest.approx(2 * radius, abs=1)


def test_fit_primitives_fits_only_segments_to_flat_arc():
    nodes = fit_polyline(rasterize_arc(150, 40))
    assert len(select_nodes(nodes, SEGMENT)) == len(nodes) > 1


def test_fit_circle_matches_least_squares_solution():
    points = (rasterize_arc(40, 150) + np.random.default_rng(0).normal(0, 0.5, (96, 2))).astype(np.float32)
    points64 = points.astype(float)
    x, y, constant = np.linalg.lstsq(np.c_[2 * points64, np.ones(96)], (points64**2).sum(axis=1))[0]
    radius = np.sqrt(constant + x * x + y * y)
    error = np.sqrt(np.mean((np.hypot(*(points64 - (x, y)).T) - radius) ** 2))
    assert primitives._fit_circle(points) == pytest.approx((x, y, radius, error), abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_fit_primitives_covers_random_polyline(seed):
    points = rasterize_polyline(*np.random.default_rng(seed).integers(0, 300, (12, 2)))
    assert (
        compute_segment_distances(
            points, compute_endpoints(select_nodes(fit_polyline(points), SEGMENT))
        ).max()
        < 2.5
    )


def test_fit_primitives_keeps_corners_of_zigzag_beyond_scan_budget():
    points = rasterize_polyline(*((10 * i, 10 * (i % 2)) for i in range(1501)))
    segments = select_nodes(fit_polyline(points), SEGMENT)
    assert len(segments) == pytest.approx(1500, rel=0.02)
    assert compute_segment_distances(points[::50], compute_endpoints(segments)).max() < 2.5


def test_measure_segment_widths_ignores_crossing_line():
    mask = np.zeros((60, 100), np.uint8)
    mask[28:33, 10:90] = mask[:, 49:52] = 1
    nodes = fit_polyline(rasterize_polyline((10, 30), (90, 30)))
    measure_segment_widths(nodes, mask)
    assert nodes[:, WIDTH].tolist() == [5]


def test_compute_signed_areas_is_positive_for_holes_only():
    mask = np.zeros((40, 40), np.uint8)
    mask[5:36, 5:26] = 1
    mask[10:20, 10:20] = 0
    polylines = find_contours(mask)
    assert sorted(compute_signed_areas(polylines.points, polylines.starts)) == [-30 * 20, 11 * 11 - 2]


@pytest.mark.parametrize(("sign", "kind"), [(1, FACE), (-1, BLOB)])
def test_fit_regions_matches_opencv_moments(sign, kind):
    polylines = find_contours(make_random_mask(3, side=120))
    contours = np.split(polylines.points, polylines.starts[1:-1])
    areas = compute_signed_areas(polylines.points, polylines.starts)
    assert areas == pytest.approx([cv2.contourArea(contour, oriented=True) for contour in contours])
    nodes = fit_regions(polylines.points, polylines.starts, sign * areas, float(kind))
    large_contours = [
        contour for contour, area in zip(contours, areas, strict=True) if sign * area >= MIN_REGION_AREA
    ]
    assert len(select_nodes(nodes, kind)) > 3
    for (x, y, angle, length, width, _, _), contour in zip(nodes, large_contours, strict=True):
        moments = cv2.moments(contour)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        covariance = rotation @ np.diag([length, width]) ** 2 @ rotation.T / 16
        assert (x, y) == pytest.approx(
            (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]), abs=1e-3
        )
        assert covariance.ravel() == pytest.approx(
            [moments[f"mu{k}"] / moments["m00"] for k in ("20", "11", "11", "02")], abs=0.01
        )
        assert length >= width

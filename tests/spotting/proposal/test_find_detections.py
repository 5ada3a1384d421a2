"""Every instance gets a detection, whatever its size, shade and clutter, and whatever the page's size."""

import cv2
import numpy as np
import pytest

from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.spotting.proposal.pipeline import find_detections
from docspot.spotting.template.builder import build_template
from docspot.utils.affine import compute_scales
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import make_blank_image

VALVE_POINTS = np.array([(-1, -0.6), (1, 0.6), (1, -0.6), (-1, 0.6), (-1, -0.6)]) / 2  # one unit wide
SUBPIXEL_BITS = 4
PITCH = 56  # pixels between the instances of a grid


def draw_line(image, points, shade=0):
    fixed_points = np.rint(np.multiply(points, 2**SUBPIXEL_BITS)).astype(np.int32)
    cv2.polylines(image, [fixed_points], False, shade, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    cv2.polylines(image, [fixed_points + 10], False, shade, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    return image


def draw_valves(image, centers, size=28, shade=0):
    for center in centers:
        draw_line(image, VALVE_POINTS * size + center, shade)
    return image


def draw_valve_crop(size=28, shade=0):
    return draw_valves(make_blank_image(size + 12, size + 12), [(size / 2 + 6, size / 2 + 6)], size, shade)


def make_grid(count):
    """Return a blank page and `count` centers on it."""
    side = int(np.ceil(np.sqrt(count)))
    centers = (np.column_stack(np.divmod(np.arange(count), side)) + 1) * PITCH
    return make_blank_image((side + 1) * PITCH, (side + 1) * PITCH), centers


def add_scan_noise(image):
    noise = np.random.default_rng(0).normal(0, 7, image.shape)
    return np.clip(cv2.GaussianBlur(image, (0, 0), 0.9) * 0.9 + noise, 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def detect(vocabulary):
    """A function that returns the detections' centers, and their scales relative to the crop."""

    def detect_crop(crop, image):
        template = build_template(crop, vocabulary)
        poses = find_detections(template, build_indexed_page(vectorize_page(image), vocabulary)).poses
        return poses[:, 2::3], compute_scales(poses) * template.scale

    return detect_crop


def count_found(detections, centers, scale=1.0):
    """Return how many of `centers` have a detection of about `scale`."""
    found_centers, scales = detections
    distances = np.linalg.norm(np.array(centers)[:, None] - found_centers, axis=2)
    return int(((distances < 3 * max(scale, 1)) & (abs(np.log(scales / scale)) < 0.15)).any(axis=1).sum())


@pytest.mark.parametrize(
    ("count", "shade", "lines"),
    [
        (200, 185, [[(-25, 0), (25, 0)]]),
        (500, 0, [[(-25, -5), (25, -5)], [(-25, 5), (25, 5)]]),
        (25, 0, [[(-25, -3), (25, -3)], [(5, -25), (5, 25)]]),
    ],
    ids=["pale on black wires", "on pipes", "under two crossing lines"],
)
def test_find_detections_finds_every_crossed_instance(detect, count, shade, lines):
    image, centers = make_grid(count)
    draw_valves(image, centers, shade=shade)
    for center in centers[3:]:
        for line in lines:
            draw_line(image, line + center)
    assert count_found(detect(draw_valve_crop(shade=shade), image), centers) == count


@pytest.mark.parametrize("is_scan", [False, True], ids=["clean", "scan"])
def test_find_detections_is_unchanged_by_blank_margins(detect, is_scan):
    image, centers = make_grid(16)
    draw_valves(image, centers)
    for center, slope in zip(centers[2:], np.linspace(-20, 20, 14), strict=True):
        draw_line(image, center + np.array([(-25, -slope), (25, slope + 6)]))
    image = add_scan_noise(image) if is_scan else image
    expected = detect(draw_valve_crop(), image)
    padded = np.pad(image, ((0, 1900), (0, 1700)), constant_values=np.median(image))
    actual = detect(draw_valve_crop(), padded)
    assert count_found(expected, centers) == 16
    assert len(actual[0]) == len(expected[0])
    assert count_found(actual, expected[0]) == len(expected[0])


@pytest.mark.parametrize(("crop_size", "scale"), [(90, 0.3), (90, 0.5), (48, 2), (48, 3), (48, 4)])
def test_find_detections_finds_other_scales_with_the_same_line_width(detect, crop_size, scale):
    centers = [(130, 130), (380, 141), (141, 380)]
    image = draw_valves(make_blank_image(520, 520), centers, crop_size * scale)
    assert count_found(detect(draw_valve_crop(crop_size), image), centers, scale) == 3


def test_find_detections_finds_crossed_instances_of_another_size_than_the_legend_entry(detect):
    image, centers = make_grid(9)
    draw_valves(image, centers)
    for center in centers[1:]:
        draw_line(image, center + np.array([(-25, -3), (25, -3)]))
        draw_line(image, center + np.array([(5, -25), (5, 25)]))
    image = np.hstack([add_scan_noise(image), np.full((len(image), 100), 230, np.uint8)])
    image[20:76, -70:-14] = draw_valve_crop(44) * 0.9
    assert count_found(detect(draw_valve_crop(44), image), centers, 28 / 44) == 9


def test_find_detections_finds_instances_that_are_cut_or_partly_covered(detect):
    centers = [(100, 50), (18, 120), (100, 190)]
    image = draw_valves(make_blank_image(240, 200), centers, 48)
    image[190:, 112:] = 255
    assert count_found(detect(draw_valve_crop(48), image), centers) == 3


@pytest.mark.parametrize("radius", [8, 24])
def test_find_detections_finds_filled_discs_on_a_page_without_lines(detect, radius):
    image, centers = make_grid(9)
    for center in centers:
        cv2.circle(image, center.tolist(), radius, 0, cv2.FILLED, cv2.LINE_AA)
    crop = image[PITCH - radius - 4 : PITCH + radius + 4, PITCH - radius - 4 : PITCH + radius + 4]
    assert count_found(detect(crop.copy(), image), centers) == 9

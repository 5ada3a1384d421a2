import numpy as np
import pytest

from docspot.utils.image import (
    SAMPLE_PIXELS,
    compute_quantile,
    convert_to_gray,
    downsample_to_fit,
    fill_holes,
    resize_by_scale,
    resize_per_axis,
    resize_to_size,
    sample_at_points,
    shrink_to_fit,
    stretch_intensity,
    subsample_pixels,
)


def test_convert_to_gray_averages_luma_and_darkest_channel():
    image = np.array([[[255, 255, 255], [255, 255, 0], [0, 0, 0]]], np.uint8)
    assert convert_to_gray(image).tolist() == [[255, 113, 0]]


def test_stretch_intensity_saturates_above_max_value():
    assert stretch_intensity(np.array([[0, 17, 51, 200]], np.uint8), 51).tolist() == [[0, 85, 255, 255]]


def test_resize_to_size_keeps_thin_line_when_downsampling():
    image = np.array([[0, 0, 0, 200, 0, 0, 0, 0]], np.uint8)
    assert resize_to_size(image, (2, 1)).tolist() == [[50, 0]]


@pytest.mark.parametrize(("scale", "expected_shape"), [(2, (20, 60)), (0.5, (5, 15)), (0.001, (1, 1))])
def test_resize_by_scale_rounds_to_at_least_one_pixel(scale, expected_shape):
    assert resize_by_scale(np.zeros((10, 30), np.uint8), scale).shape == expected_shape


def test_resize_per_axis_averages_one_axis_and_interpolates_the_other():
    image = np.array([[0, 0, 0, 200], [0, 0, 0, 0]], np.float32)
    assert resize_per_axis(image, 4, 1).ravel().tolist() == [50, 37.5, 12.5, 0]


@pytest.mark.parametrize("fit", [shrink_to_fit, downsample_to_fit])
@pytest.mark.parametrize(("max_side", "expected_shape"), [(15, (10, 15)), (45, (30, 45)), (600, (40, 60))])
def test_fit_functions_limit_longer_side_and_never_upsample(fit, max_side, expected_shape):
    assert fit(np.zeros((40, 60), np.uint8), max_side).shape == expected_shape


def test_sample_at_points_clamps_to_image():
    points = np.array([[1.9, 0.2], [-5, 1.5], [9, 9]])
    assert sample_at_points(np.arange(6).reshape(2, 3), points).tolist() == [1, 3, 5]


def test_subsample_pixels_reduces_only_large_images():
    assert subsample_pixels(np.zeros((100, 100), np.uint8)).shape == (100, 100)
    assert subsample_pixels(np.zeros((2500, 2500), np.uint8)).size == SAMPLE_PIXELS


@pytest.mark.parametrize(("fraction", "expected"), [(0, 1), (0.3, 3), (0.5, 5), (1, 9)])
def test_compute_quantile_returns_nearest_rank(fraction, expected):
    assert compute_quantile(np.array([9, 1, 7, 3, 5]), fraction) == expected


def test_fill_holes_fills_enclosed_background():
    expected = np.pad(np.ones((5, 5), np.uint8), 2)
    mask = expected.copy()
    mask[3:6, 3:6] = 0
    assert np.array_equal(fill_holes(mask), expected)

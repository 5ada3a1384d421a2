import cv2
import numpy as np
import pytest

from docspot.vectorization.binarization import (
    MAX_STROKE_WIDTH,
    binarize_foreground,
    detect_block_size,
    estimate_stroke_width,
    extract_foreground,
    normalize_polarity,
    smooth_blocks,
)
from tests.support.images import (
    FLAG_POINTS,
    draw_polyline,
    make_blank_image,
    mask_to_image,
)


def test_normalize_polarity_inverts_only_light_on_dark():
    flag = draw_polyline(make_blank_image(), *FLAG_POINTS)
    assert np.array_equal(normalize_polarity(255 - flag), flag)
    assert np.array_equal(normalize_polarity(flag), flag)


def test_normalize_polarity_keeps_tight_crop_of_filled_symbol():
    filled = mask_to_image(np.pad(np.ones((40, 40)), 2))
    assert np.array_equal(normalize_polarity(filled), filled)


def test_extract_foreground_removes_uneven_noisy_background():
    noise = np.random.default_rng(0).normal(0, 3, (120, 120))
    image = (np.linspace(150, 235, 120) + noise).astype(np.uint8)
    line_mask = np.zeros(image.shape, bool)
    line_mask[60:63, 10:110] = True
    image[line_mask] = 30
    mask = binarize_foreground(extract_foreground(image))
    assert mask[line_mask].all()
    assert mask[~line_mask].mean() < 0.001


def test_extract_foreground_drops_wide_tint_and_keeps_dark_fill():
    image = make_blank_image(120, 240)
    image[20:80, 20:80], image[20:80, 140:200] = 180, 20
    foreground = extract_foreground(image)
    assert not foreground[:, :120].any()
    assert foreground[20:80, 140:200].min() > 220


def test_binarize_foreground_keeps_light_line_and_drops_faint_stain():
    foreground = np.zeros((40, 40), np.uint8)
    foreground[10:12], foreground[30:32] = 60, 15
    assert np.flatnonzero(binarize_foreground(foreground)[:, 20]).tolist() == [10, 11]


def test_binarize_foreground_keeps_blurred_gap_open():
    foreground = np.zeros((20, 20), np.uint8)
    foreground[8:13] = np.array([255, 255, 140, 255, 255])[:, None]
    assert np.flatnonzero(binarize_foreground(foreground)[:, 10]).tolist() == [8, 9, 11, 12]


@pytest.mark.parametrize("width", [1, 3, 8])
def test_estimate_stroke_width_ignores_fills(width):
    mask = np.zeros((200, 200), np.uint8)
    mask[20 : 20 + width, 10:190] = mask[40:190, 20 : 20 + width] = mask[100:130, 100:130] = 1
    assert estimate_stroke_width(mask) == width


def test_estimate_stroke_width_is_bounded():
    assert estimate_stroke_width(np.pad(np.ones((400, 400), np.uint8), 5)) == MAX_STROKE_WIDTH


@pytest.mark.parametrize("scale", [2, 3, 4.5])
def test_smooth_blocks_approximates_bilinear_upscaling(scale):
    source = cv2.circle(make_blank_image(20, 20), (10, 10), 6, 0, 1, cv2.LINE_AA)
    replicated, bilinear = (
        cv2.resize(source, None, fx=scale, fy=scale, interpolation=interpolation).astype(int)
        for interpolation in (cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR)
    )
    assert detect_block_size(replicated) == pytest.approx([scale, scale], abs=0.1)
    smoothed = smooth_blocks(replicated.astype(np.uint8))
    assert np.abs(smoothed - bilinear).mean() < 0.6 * np.abs(replicated - bilinear).mean()


def test_smooth_blocks_leaves_other_images_unchanged():
    boxes = cv2.rectangle(make_blank_image(), (20, 30), (90, 80), 0, 3)
    boxes[50:53, 20:90] = boxes[30:80, 50:53] = 0
    for image in boxes, draw_polyline(make_blank_image(), *FLAG_POINTS), make_blank_image():
        assert np.array_equal(smooth_blocks(image), image)

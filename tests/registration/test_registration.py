"""Registration of altered images of one sheet, whose true transforms are known."""

import cv2
import numpy as np
import pytest

from docspot.registration.estimation import register_features
from docspot.registration.features import LocalFeatures, extract_features
from docspot.registration.homography import convert_to_pixel_indices, make_translation_matrix, project_points
from docspot.registration.refinement import refine_transform
from docspot.registration.stroke_image import extract_strokes
from docspot.registration.visual_words import FeatureIndex, hash_features
from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.rendering import rasterize_sheet

DETECTION_SIDE = 700  # px; less than the default, for speed


@pytest.fixture(scope="module")
def image():
    return rasterize_sheet(generate_sheet("floor-plan", 2), 120)


@pytest.fixture(scope="module")
def features(image):
    return extract_features(image, detection_side=DETECTION_SIDE)


@pytest.fixture(scope="module")
def other_features():
    sheets = generate_sheet("piping", 1), generate_sheet("circuit", 1)
    return [extract_features(rasterize_sheet(sheet, 120), detection_side=DETECTION_SIDE) for sheet in sheets]


def warp_image(image, matrix, size, background=255):
    return cv2.warpPerspective(image, convert_to_pixel_indices(matrix), size, borderValue=background)


def alter_image(image, kind):
    """Return the altered image, and the matrix from `image` to it."""
    height, width = image.shape
    match kind:
        case "ninth":
            matrix = make_translation_matrix(-(width // 3), -(height // 3))
            return warp_image(image, matrix, (width // 3, height // 3)), matrix
        case "photo on a dark table":
            corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
            seen_corners = np.float32([[0.25, 0.12], [0.85, 0.2], [0.92, 0.85], [0.15, 0.8]])
            size = np.float32([width, height])
            matrix = cv2.getPerspectiveTransform(corners * size, seen_corners * size)
            return simulate_scan(warp_image(image, matrix, (width, height), 40), 0), matrix
        case "mirrored negative":
            return 255 - np.ascontiguousarray(image.T), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1.0]])
        case "heavy pen, rotated":
            matrix = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), 37, 0.8), [0, 0, 1]])
            return warp_image(cv2.erode(image, np.ones((3, 3))), matrix, (width, height)), matrix


@pytest.mark.parametrize(
    "kind", ["ninth", "photo on a dark table", "mirrored negative", "heavy pen, rotated"]
)
def test_altered_sheet_is_shortlisted_and_registered(image, features, other_features, kind):
    altered, true_matrix = alter_image(image, kind)
    query = extract_features(altered, detection_side=DETECTION_SIDE)
    index = FeatureIndex.build(map(hash_features, [*other_features, features]))
    assert index.score_pages(query).argmax() == 2
    registration = register_features(query, features)
    assert registration.mirrored == (kind == "mirrored negative")
    points = np.array([[0.4, 0.4], [0.6, 0.45], [0.5, 0.6]]) * features.page_size
    assert project_points(registration.matrix @ true_matrix, points) == pytest.approx(points, abs=4)


def test_part_of_another_drawing_does_not_register(image, other_features):
    part = extract_features(alter_image(image, "ninth")[0], detection_side=DETECTION_SIDE)
    assert [register_features(part, other) for other in other_features] == [None, None]


@pytest.mark.parametrize("shape", [(300, 400), (1, 1), (2, 5000)])
def test_blank_image_has_no_features(features, shape):
    blank = LocalFeatures.from_bytes(extract_features(np.full(shape, 255, np.uint8)).to_bytes())
    assert len(blank) == 0
    assert register_features(blank, features) is None
    assert FeatureIndex.build([hash_features(features)]).score_pages(blank).tolist() == [0]
    assert FeatureIndex.build([hash_features(blank)]).score_pages(features).tolist() == [0]


def test_features_round_trip_in_40_bytes_each(features):
    blob = features.to_bytes()
    restored = LocalFeatures.from_bytes(blob)
    assert len(blob) < 40 * len(features) + 200
    assert np.array_equal(restored.descriptors, features.descriptors)
    assert restored.points == pytest.approx(features.points, abs=0.05)
    assert np.exp(1j * restored.angles) == pytest.approx(np.exp(1j * features.angles), abs=1e-3)


def test_refinement_recovers_a_smooth_distortion(image, features):
    source = extract_strokes(image, 9)
    ys, xs = np.indices(source.shape, np.float32)

    def compute_shift(y):
        return 3 + 2 * np.sin(y / 300)

    target = cv2.remap(source, xs - compute_shift(ys), ys + 2.5, cv2.INTER_LINEAR)
    warp = refine_transform(source, target, np.eye(3), features.points[:300], is_flexible=True)
    points = features.points[300:600]
    expected = points + np.column_stack([compute_shift(points[:, 1]), np.full(len(points), -2.5)])
    assert np.quantile(abs(warp.map_to_target(points) - expected), 0.95) < 0.4
    assert warp.map_to_source(warp.map_to_target(points)) == pytest.approx(points, abs=0.2)

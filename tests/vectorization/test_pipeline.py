import cv2
import numpy as np
import pytest

from docspot.vectorization.node_table import (
    ARC,
    BLOB,
    FACE,
    KIND,
    LENGTH,
    SEGMENT,
    WIDTH,
)
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import (
    DEGENERATE_IMAGES,
    FLAG_POINTS,
    draw_polyline,
    make_blank_image,
    select_nodes,
)


@pytest.mark.parametrize("width", [1, 3, 5])
def test_vectorize_page_finds_four_sides_and_face_of_rectangle(width):
    image = make_blank_image()
    image[30 : 70 + width, 20 : 100 + width] = 0
    image[30 + width : 70, 20 + width : 100] = 255
    page = vectorize_page(image)
    sides = select_nodes(page.nodes, SEGMENT)
    (face,) = select_nodes(page.nodes, FACE)
    assert page.stroke_width == width
    sides = sides[sides[:, LENGTH] > sides[:, WIDTH]]  # drop the short segments where thinning cuts a corner
    assert np.sort(sides[:, LENGTH]) == pytest.approx([40, 40, 80, 80], abs=width + 2)
    assert sides[:, WIDTH] == pytest.approx([width] * 4, abs=0.5)
    assert face[:2] == pytest.approx((60 + width / 2, 50 + width / 2), abs=0.1)


def test_vectorize_page_finds_circle_and_line_through_it():
    image = draw_polyline(make_blank_image(), (5, 60), (115, 60))
    cv2.circle(image, (60, 60), 30, 0, 2, cv2.LINE_AA)
    nodes = vectorize_page(image).nodes
    assert np.abs(select_nodes(nodes, ARC)[:, [0, 1, LENGTH]] - (60.5, 60.5, 60)).max() < 1
    assert nodes[:, LENGTH].max() == pytest.approx(110, abs=3)
    assert len(select_nodes(nodes, FACE)) == 2


def test_vectorize_page_finds_blob_and_contour_of_filled_shape():
    image = draw_polyline(make_blank_image(), (5, 10), (115, 10), (115, 115))
    image[50:70, 30:70] = 0
    nodes = vectorize_page(image).nodes
    (blob,) = select_nodes(nodes, BLOB)
    segments = select_nodes(nodes, SEGMENT)
    assert blob[:2] == pytest.approx((50, 60), abs=0.1)
    assert np.sort(segments[segments[:, WIDTH] == 0, LENGTH]) == pytest.approx([20, 20, 40, 40], abs=2)


def test_vectorize_page_ignores_polarity_and_does_not_modify_input():
    image = draw_polyline(make_blank_image(), *FLAG_POINTS)
    assert np.array_equal(vectorize_page(image).nodes, vectorize_page(255 - image).nodes)
    assert np.array_equal(image, draw_polyline(make_blank_image(), *FLAG_POINTS))


def test_to_graph_keeps_all_nodes_and_drops_self_pairs():
    page = vectorize_page(draw_polyline(make_blank_image(), *FLAG_POINTS))
    graph = page.to_graph()
    assert graph.node_attributes.symbolic[:, 0].tolist() == ["segment"] * (len(page.nodes) - 1) + ["face"]
    assert graph.edges.tolist() == [pair for pair in page.pairs.tolist() if pair[0] != pair[1]]
    assert graph.size == len(page.pairs) - 1


@pytest.mark.parametrize("name", DEGENERATE_IMAGES)
def test_vectorize_page_returns_valid_result_for_degenerate_image(name):
    """With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, this also checks every index in the kernels."""
    image = DEGENERATE_IMAGES[name]
    page = vectorize_page(image)
    assert page.foreground.shape == image.shape
    assert np.isfinite(page.nodes).all()
    assert np.isfinite(page.compute_pair_features()).all()
    assert ((page.pairs >= 0) & (page.pairs < len(page.nodes))).all()
    centers = page.nodes[page.nodes[:, KIND] != ARC, :2]
    assert ((centers >= 0) & (centers <= image.shape[::-1])).all()
    assert page.to_graph().order == len(page.nodes)


@pytest.mark.parametrize("padding", [((0, 1800), (0, 1500)), ((333, 1), (71, 900))])
@pytest.mark.parametrize("noise_sigma", [0, 8])
def test_vectorize_page_is_unchanged_by_blank_margins(padding, noise_sigma):
    image = draw_polyline(make_blank_image(160, 200), *FLAG_POINTS)
    cv2.putText(image, "R12 4k7 C3 100n", (15, 135), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 0, 1, cv2.LINE_AA)
    noise = np.random.default_rng(0).normal(0, noise_sigma, image.shape)
    image = np.clip(0.9 * image + noise, 0, 255).astype(np.uint8)
    expected = vectorize_page(image)
    actual = vectorize_page(np.pad(image, padding, constant_values=np.median(image)))
    actual.nodes[:, :2] -= padding[1][0], padding[0][0]
    interior = np.s_[21:139, 21:179]  # the background at the image's edge depends on the pixels beyond it
    shifted_foreground = actual.foreground[padding[0][0] :, padding[1][0] :]
    assert cv2.absdiff(shifted_foreground[interior], expected.foreground[interior]).max() <= 3
    assert actual.stroke_width == pytest.approx(expected.stroke_width, abs=0.05)
    if not noise_sigma:
        assert actual.nodes == pytest.approx(expected.nodes, abs=0.01)
        assert np.array_equal(actual.pairs, expected.pairs)

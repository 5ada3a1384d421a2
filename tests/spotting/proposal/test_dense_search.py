import numpy as np
import pytest

from docspot.spotting.config import DEFAULT_CONFIG
from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.spotting.proposal.dense_search import TILE_SIZE, run_dense_search
from docspot.utils.affine import compute_canonical_angles
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import FLAG_POINTS, draw_polyline, make_blank_image


def find_best_pose(template, page):
    poses, costs = run_dense_search(template, page, 1 / template.scale, 255.0, DEFAULT_CONFIG.dense_search)
    return poses[[costs.argmin()]]


def test_run_dense_search_finds_an_axis_aligned_instance(flag_template, build_flag_page):
    poses = find_best_pose(flag_template, build_flag_page(90))
    assert poses[0, 2::3] == pytest.approx([200, 150], abs=6)
    assert compute_canonical_angles(poses, flag_template.symmetries)[0] == pytest.approx(90)


@pytest.mark.parametrize("position", [TILE_SIZE, 2 * TILE_SIZE, 3 * TILE_SIZE])
def test_run_dense_search_finds_an_instance_on_the_corner_of_four_tiles(flag_template, vocabulary, position):
    image = draw_polyline(make_blank_image(position + 80, position + 80), *np.add(FLAG_POINTS, position - 60))
    poses = find_best_pose(flag_template, build_indexed_page(vectorize_page(image), vocabulary))
    assert poses[0, 2::3] == pytest.approx([position, position], abs=6)

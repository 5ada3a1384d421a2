"""A sheet's hits depend only on the query and that sheet's drawing."""

from random import Random

import numpy as np
import pytest

from docspot import Archive
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.rendering import rasterize_sheet
from tests.support.synthetic_pages import make_sheet, render_symbol_crop, save_drawing

LABELS = "gate-valve", "globe-valve", "control-valve", "outlet", "switched-outlet"

pytestmark = pytest.mark.parametrize("seed", range(3))


def draw_random_page(rng):
    """Return an image of similar symbols, at least three of which are gate valves."""
    labels = ["gate-valve"] * 3 + rng.choices(LABELS, k=7)
    return rasterize_sheet(make_sheet(rng.sample(labels, len(labels))))


def search_pages(directory, images, page_name):
    """Index `images` by file name, and return the rows x0, y0, x1, y1, score of one page's gate valves."""
    directory.mkdir()
    with Archive.open(directory / "index.docspot", jobs=1) as archive:
        archive.add([save_drawing(directory / name, image) for name, image in images.items()])
        candidates = archive.spot(render_symbol_crop("gate-valve")).candidates
    return np.array([(*hit.box, hit.score) for hit in candidates if hit.document.endswith(page_name)])


def select_hit_centers(rows):
    centers = rows[rows[:, 4] >= 0.5, :4].reshape(-1, 2, 2).mean(axis=1)
    return centers[np.lexsort(np.round(centers / 50).T)]


def test_spot_scores_a_page_the_same_beside_other_pages_in_any_order(tmp_path, seed):
    rng = Random(seed)
    page = simulate_scan(draw_random_page(rng), seed)
    other_page = draw_random_page(rng)
    expected = search_pages(tmp_path / "alone", {"m.png": page}, "m.png")
    assert len(select_hit_centers(expected)) >= 3
    for other_name in "a.png", "z.png":
        actual = search_pages(tmp_path / other_name[0], {other_name: other_page, "m.png": page}, "m.png")
        np.testing.assert_array_equal(actual, expected)


def test_spot_accepts_the_same_hits_on_a_padded_page(tmp_path, seed):
    rng = Random(seed)
    page = draw_random_page(rng)
    left, top = rng.randrange(1500), rng.randrange(1500)
    padded_page = np.pad(page, ((top, 1500), (left, 1500)), constant_values=255)
    expected = select_hit_centers(search_pages(tmp_path / "plain", {"a.png": page}, "a.png"))
    rows = search_pages(tmp_path / "padded", {"a.png": padded_page}, "a.png") - (left, top, left, top, 0)
    assert len(expected) >= 3
    assert select_hit_centers(rows) == pytest.approx(expected, abs=1)


def test_spot_count_is_proportional_to_the_number_of_instances(tmp_path, seed):
    rng = Random(seed)
    page = draw_random_page(rng)
    row_count, column_count = rng.randint(3, 8), rng.randint(2, 4)
    tiled_page = np.tile(page, (row_count, column_count))
    count = len(select_hit_centers(search_pages(tmp_path / "single", {"a.png": page}, "a.png")))
    tiled_count = len(select_hit_centers(search_pages(tmp_path / "tiled", {"a.png": tiled_page}, "a.png")))
    assert count >= 3
    assert tiled_count == row_count * column_count * count

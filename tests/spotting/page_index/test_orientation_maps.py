import numpy as np
import pytest

from docspot.spotting.page_index.orientation_maps import (
    BASE_CELL_SIZE,
    MAP_PADDING,
    ORIENTATION_COUNT,
    allocate_orientation_maps,
    rasterize_levels,
)
from docspot.vectorization.node_table import FACE, SEGMENT, build_node_table


def rasterize_nodes(nodes, page_shape, level):
    node_table = build_node_table(nodes.astype(np.float32))
    maps = allocate_orientation_maps(node_table, page_shape, owner=nodes)
    rasterize_levels(maps, 1.0, 1e4)
    offset, column_count, row_count = maps.layout[level]
    cells = maps.cells[offset : offset + row_count * column_count].reshape(row_count, column_count)
    return cells[MAP_PADDING:, MAP_PADDING:].copy()


def rasterize_single_node(level, angle, kind=SEGMENT, text=0, length=160):
    return rasterize_nodes(np.array([[100, 100, angle, length, 2, kind, text]]), (200, 220), level)


def sample_cells(cells, points, cell_size):
    return cells[(points.imag // cell_size).astype(int), (points.real // cell_size).astype(int)]


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("orientation", [0, 1.3, 4, 7.8])
def test_rasterize_levels_sets_the_orientation_only_along_the_segment(level, orientation):
    angle = orientation * np.pi / ORIENTATION_COUNT
    cell_size = BASE_CELL_SIZE << level
    cells = rasterize_single_node(level, angle)
    center, direction = 100 + 100j, np.exp(1j * angle)
    offsets = np.linspace(-80, 80, 50) * direction

    on_segment = sample_cells(cells, center + offsets, cell_size)
    assert (on_segment >> round(orientation) % ORIENTATION_COUNT & 1).all()
    assert not (cells >> round(orientation + 4) % ORIENTATION_COUNT & 1).any()
    assert not sample_cells(cells, center + offsets / 2 + 4j * cell_size * direction, cell_size).any()


def test_rasterize_levels_puts_text_in_the_high_byte_and_skips_regions():
    expected = rasterize_single_node(0, 1.0) << ORIENTATION_COUNT
    assert np.array_equal(rasterize_single_node(0, 1.0, text=1), expected)
    assert not rasterize_single_node(0, 1.0, kind=FACE).any()


def test_rasterize_levels_clips_a_segment_longer_than_the_page():
    assert np.flatnonzero(rasterize_single_node(0, 0.0, length=900).any(axis=1)).tolist() == [32, 33]


@pytest.mark.parametrize("level", [0, 1])
def test_rasterize_levels_covers_every_segment_of_a_dense_page_tightly(level):
    generator = np.random.default_rng(0)
    count = 1500
    cell_size = BASE_CELL_SIZE << level
    is_axis_aligned = generator.random(count) < 0.5
    angles = np.where(is_axis_aligned, generator.integers(0, 2, count) / 2, generator.random(count)) * np.pi
    x, y = generator.uniform(100, 2900, (2, count))
    lengths = generator.uniform(5, 150, count)
    nodes = np.column_stack([x, y, angles, lengths, np.full((count, 3), (2, SEGMENT, 0))])
    cells = rasterize_nodes(nodes, (3000, 3000), level)

    points = x + 1j * y + np.linspace(-0.5, 0.5, 60)[:, None] * lengths * np.exp(1j * angles)
    orientations = np.round(angles / np.pi * ORIENTATION_COUNT).astype(int) % ORIENTATION_COUNT
    assert (sample_cells(cells, points, cell_size) >> orientations & 1).mean() > 0.998
    assert np.count_nonzero(cells) < 3 * (lengths / cell_size + 2).sum()

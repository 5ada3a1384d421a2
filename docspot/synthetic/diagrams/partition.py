"""Random binary space partitioning, for the layout of rooms and circuit blocks."""

from random import Random

from docspot.utils.array_types import Box


def partition_box(box: Box, rng: Random, min_side: float, max_side: float) -> list[Box]:
    """Split `box` recursively across its longer side, into cells with sides from `min_side` to `max_side`."""
    x0, y0, x1, y1 = box
    longer_side = max(x1 - x0, y1 - y0)
    if longer_side <= max(max_side, 2 * min_side):
        return [box]
    offset = rng.uniform(min_side, longer_side - min_side)
    if x1 - x0 == longer_side:
        children = (x0, y0, x0 + offset, y1), (x0 + offset, y0, x1, y1)
    else:
        children = (x0, y0, x1, y0 + offset), (x0, y0 + offset, x1, y1)
    return [cell for child in children for cell in partition_box(child, rng, min_side, max_side)]

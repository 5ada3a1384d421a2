"""Classifier samples from sharp sheets, on which a small mark tells symbols apart and long lines do not."""

from collections import defaultdict
from random import Random

import numpy as np

from docspot.synthetic.procedural.overprinted_sheets import generate_overprinted_sheets
from docspot.synthetic.rendering import rasterize_sheet
from docspot.training.datasets.pairs import PairSamples
from docspot.training.datasets.real_pairs import LabeledSet, Window, search_windows

CLASS_COUNT = 24
SHEET_COUNT = 4  # the legend, two plain sheets and a hatched one
DPI_RANGE = 200, 300
LEGEND_QUERY_PROBABILITY = 0.8  # else the crops come from an overprinted sheet
QUERY_COUNT = 40  # draws, of which some repeat


def generate_overprinted_pairs(seed: int) -> PairSamples:
    """Search the sheets of one seed with crops from one of them."""
    rng = Random(seed)
    dpi = rng.uniform(*DPI_RANGE)
    labels: list[str] = []
    windows = []
    for sheet in generate_overprinted_sheets(seed, SHEET_COUNT, class_count=CLASS_COUNT):
        rows = len(labels) + np.arange(len(sheet.annotations))
        labels += [annotation.label for annotation in sheet.annotations]
        boxes = np.array([annotation.to_pixel_box(dpi) for annotation in sheet.annotations])
        windows.append(Window(rasterize_sheet(sheet, dpi), rows, boxes))
    unused = np.empty(0)
    dataset = LabeledSet(
        unused, unused, np.array(labels), unused, np.ones(len(labels)), defaultdict(list), False
    )
    query_window = windows[0] if rng.random() < LEGEND_QUERY_PROBABILITY else rng.choice(windows[1:])
    return search_windows(dataset, query_window, windows[1:], QUERY_COUNT, rng)

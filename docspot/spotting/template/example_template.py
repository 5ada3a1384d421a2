"""Builds a `Template` from an example, with what the page around the box adds to its pixels."""

from dataclasses import replace

import numpy as np

from docspot.spotting.template.builder import build_template
from docspot.spotting.template.example import SymbolExample
from docspot.spotting.template.isolation import isolate_symbol
from docspot.spotting.template.model import Template
from docspot.spotting.vector_matching.geometry import build_path_geometry
from docspot.spotting.vector_matching.path_template import build_path_template
from docspot.spotting.vector_matching.selection import select_strokes
from docspot.vocabulary.vocabulary import Vocabulary


def build_example_template(example: SymbolExample, vocabulary: Vocabulary) -> Template:
    """Build the template of the symbol in the box of `example`.

    Raises:
        BadQuery: If the box holds too little foreground.
    """
    selection = None
    if example.paths is not None:
        points = (example.paths.points @ (1, 1j)).astype(np.complex64)
        geometry = build_path_geometry(points, example.paths.pens, example.image.shape)
        selection = select_strokes(geometry, example.window)
    symbol = isolate_symbol(example, selection)
    template = build_template(symbol.image, vocabulary)

    center = template.center + symbol.offset
    source_pose = None
    if example.page_offset is not None:
        x, y = center + example.page_offset
        source_pose = np.array([1 / template.scale, 0, x, 0, 1 / template.scale, y], np.float32)
    return replace(
        template,
        center=center - example.window[:2],
        paths=selection and build_path_template(template, selection, complex(*center)),
        source_pose=source_pose,
        dpi=example.dpi,
    )

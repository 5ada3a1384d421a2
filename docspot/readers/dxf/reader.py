"""Reader for DXF. Model space is a page, and so is each layout that draws more than views of model space."""

import copy
import io
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, reduce
from typing import BinaryIO, NamedTuple

import numpy as np
from ezdxf import recover
from ezdxf.addons.drawing.recorder import crop_records_rect
from ezdxf.document import Drawing
from ezdxf.layouts import Layout
from ezdxf.lldxf.const import DXFError
from ezdxf.lldxf.tagger import binary_tags_loader
from ezdxf.math import BoundingBox2d

from docspot.readers.dxf.placement import NO_PART, Placement, compute_placement
from docspot.readers.dxf.recording import Primitive, TextEntity, convert_to_subpaths, record_layout
from docspot.readers.dxf.rendering import CSS_PIXELS_PER_MM, create_plot_page
from docspot.readers.notices import append_notice
from docspot.readers.page import Page, ReaderError, TextSpan
from docspot.readers.path_builder import (
    Shape,
    Subpath,
    build_text_shape,
    build_vector_paths,
    compute_bounding_box,
)
from docspot.readers.svg.renderer import EXTERNAL_LINK_NOTICE
from docspot.readers.vector_page import VectorPage
from docspot.utils.array_types import Box, RgbImage

MIN_DETAIL_SIZE_MM = 0.5  # 6 px; a smaller lower quartile of the plotted shapes gets a notice
MAX_CLIPPING_ERROR_MM = 0.05  # of a curve that is flattened for clipping

_BLANK_PAGE_SIZE = (1122.52, 793.7)  # A4, in CSS pixels
_BINARY_SIGNATURE = b"AutoCAD Binary DXF"

logging.getLogger("ezdxf").addHandler(logging.NullHandler())  # ezdxf logs every entity that it repairs


class _Plot(NamedTuple):
    vector_page: VectorPage
    shapes: list[Shape]
    text: tuple[TextSpan, ...]
    notices: list[str]
    label: str = ""


class DxfReader:
    def __init__(self, file: BinaryIO) -> None:
        self._plots = _plot_drawing(file.read())

    def __len__(self) -> int:
        return len(self._plots)

    def read_page(self, page_index: int) -> Page:
        plot = self._plots[page_index]
        page = plot.vector_page.rasterize(plot.text, has_content=bool(plot.shapes))
        page = reduce(append_notice, plot.notices, page)
        return replace(page, label=plot.label, paths=build_vector_paths(plot.shapes, page))

    def render_region(self, page_index: int, box: Box | None, max_side: int | None) -> RgbImage:
        return self._plots[page_index].vector_page.render_region(box, max_side)

    def close(self) -> None:
        """Do nothing: the reader holds no resource."""


@lru_cache(maxsize=1)  # a file is opened again for each page and for each image of a hit
def _plot_drawing(content: bytes) -> list[_Plot]:
    """Plot the layouts that have content, in tab order. A drawing without any yields one blank page."""
    drawing = _load_drawing(content)
    plots = [
        plot
        for name in drawing.layouts.names_in_taborder()
        if (plot := _plot_layout(drawing.layouts.get(name)))
    ]
    plots = plots or [_Plot(create_plot_page([], _BLANK_PAGE_SIZE), [], (), [])]
    if _has_external_links(drawing):
        plots[0].notices.append(EXTERNAL_LINK_NOTICE)
    return plots


def _load_drawing(content: bytes) -> Drawing:
    try:
        if content.startswith(_BINARY_SIGNATURE):
            return Drawing.load(binary_tags_loader(content))
        lines = [line.rstrip() for line in content.splitlines()]
        if b"SECTION" not in lines or b"EOF" not in lines:  # ezdxf would silently recover a partial drawing
            raise DXFError("its start or its end is missing, or it is in UTF-16")
        return recover.read(io.BytesIO(b"\n".join(lines)))[0]
    except DXFError as error:
        cause = str(error).rstrip(".")
        raise ReaderError(f"is damaged, or is not a DXF ({cause}). Export it again.") from None


def _has_external_links(drawing: Drawing) -> bool:
    """Return whether `drawing` has external references, images or underlays. None of them is rendered."""
    has_references = any(block.block_record.is_xref for block in drawing.blocks)
    return has_references or len(drawing.query("IMAGE PDFUNDERLAY DWFUNDERLAY DGNUNDERLAY")) > 0


def _plot_layout(layout: Layout) -> _Plot | None:
    """Return the page of `layout`, or None if it draws nothing of its own."""
    primitives = record_layout(layout) if len(layout) else []
    boxes = np.array([primitive.box for primitive in primitives]).reshape(-1, 4)
    if not (boxes[:, 2:] > boxes[:, :2]).any():
        return None
    placement = compute_placement(boxes)
    outlines = list(_iter_placed_primitives(primitives, placement))
    width, height = np.round(placement.sheet_size_mm * CSS_PIXELS_PER_MM, 2).tolist()
    shapes, text = _build_shapes_and_text(outlines)
    return _Plot(
        create_plot_page(outlines, (width, height)), shapes, text, _list_notices(placement), layout.name
    )


def _build_shapes_and_text(
    outlines: list[tuple[Primitive, list[Subpath]]],
) -> tuple[list[Shape], tuple[TextSpan, ...]]:
    """Return the shapes in drawing order, with one for each text entity, and the text layer."""
    text_outlines: dict[TextEntity, list[Subpath]] = defaultdict(list)
    for primitive, subpaths in outlines:
        if primitive.text_entity:
            text_outlines[primitive.text_entity] += subpaths
    shapes, spans = [], []
    for primitive, subpaths in outlines:
        if primitive.text_entity is None:
            shapes.append(
                Shape(subpaths, fill=primitive.color)
                if primitive.is_filled
                else Shape(subpaths, stroke=primitive.color)
            )
        elif glyphs := text_outlines.pop(primitive.text_entity, None):
            x0, y0, x1, y1 = (round(value, 2) for value in compute_bounding_box(glyphs))
            spans.append(TextSpan(primitive.text_entity.text, (x0, y0, x1, y1)))
            shapes.append(build_text_shape(spans[-1].box))
    return shapes, tuple(dict.fromkeys(spans))


def _iter_placed_primitives(
    primitives: list[Primitive], placement: Placement
) -> Iterator[tuple[Primitive, list[Subpath]]]:
    """Yield each primitive with its outline in CSS pixels. An oversized one is clipped to each part."""
    scale = placement.mm_per_unit * CSS_PIXELS_PER_MM
    for primitive, part_index in zip(primitives, placement.part_indices, strict=True):
        for box, position_mm in placement.parts if part_index == NO_PART else [placement.parts[part_index]]:
            records = [primitive.record]
            if part_index == NO_PART:
                window = BoundingBox2d(box.reshape(2, 2).tolist())
                records = crop_records_rect(
                    copy.deepcopy(records), window, MAX_CLIPPING_ERROR_MM / placement.mm_per_unit
                )
            for record in records:
                if subpaths := convert_to_subpaths(
                    record, box[[0, 3]], scale, position_mm * CSS_PIXELS_PER_MM
                ):
                    yield primitive, subpaths


def _list_notices(placement: Placement) -> list[str]:
    notices = []
    if len(placement.parts) > 1:
        notices.append(f"has {len(placement.parts)} parts that lie far apart. They are shown side by side.")
    if placement.detail_size_mm < MIN_DETAIL_SIZE_MM:
        notices.append(
            "has details that are too small for one sheet. Small symbols may be missed. Export it in parts."
        )
    return notices

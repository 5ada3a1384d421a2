"""Records what one layout of a DXF draws, in the colors of a plot on white paper."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from ezdxf.addons import acadctb
from ezdxf.addons.drawing import Frontend, RenderContext, config
from ezdxf.addons.drawing.properties import BackendProperties, Properties
from ezdxf.addons.drawing.recorder import (
    DataRecord,
    FilledPathsRecord,
    PathRecord,
    PointsRecord,
    Recorder,
    SolidLinesRecord,
)
from ezdxf.entities import DXFGraphic, MText, Text
from ezdxf.entities.attrib import BaseAttrib
from ezdxf.layouts import Layout
from ezdxf.npshapes import NumpyPath2d
from ezdxf.path import Command

from docspot.readers.path_builder import BLACK, Color, Subpath
from docspot.utils.array_types import Box, FloatArray
from docspot.utils.image import convert_to_gray

MAX_PLOT_BRIGHTNESS = 215  # gray level; a brighter color is made for a dark screen, and is plotted in black

_FILL_TYPES = ("HATCH", "MPOLYGON", "SOLID")
_PLOT_CONFIG = config.Configuration(
    background_policy=config.BackgroundPolicy.WHITE,
    image_policy=config.ImagePolicy.IGNORE,  # the images of a DXF are external files
)


class TextEntity:
    """The identity of one TEXT, MTEXT or ATTRIB, shared by the primitives that draw it."""

    def __init__(self, text: str) -> None:
        self.text = text


class Primitive(NamedTuple):
    record: DataRecord  # the geometry, in drawing units
    box: Box
    color: Color
    opacity: float
    line_width_mm: float
    layer: str
    is_filled: bool
    is_mask: bool  # a wipeout, or the background of text
    is_area: bool  # a solid hatch, which may serve as a mask or a tint
    text_entity: TextEntity | None


class _PrimitiveRecorder(Recorder):
    """A backend that keeps each record together with the entity that drew it."""

    def __init__(self) -> None:
        super().__init__()
        self.primitives: list[Primitive] = []
        self._entities: list[tuple[str, TextEntity | None]] = []  # from the outermost block reference inwards

    def enter_entity(self, entity: DXFGraphic, properties: Properties) -> None:
        source = entity
        if isinstance(entity, BaseAttrib) and entity.has_embedded_mtext_entity:
            source = entity.virtual_mtext_entity()
        text = " ".join(str(source.plain_text()).split()) if isinstance(source, Text | MText) else ""
        self._entities.append((source.dxftype(), TextEntity(text) if text else None))

    def exit_entity(self, entity: DXFGraphic) -> None:
        self._entities.pop()

    def store(self, record: DataRecord, properties: BackendProperties) -> None:
        extent = record.bbox()
        if not extent.has_data:
            return
        box = extent.extmin.x, extent.extmin.y, extent.extmax.x, extent.extmax.y
        if not all(map(math.isfinite, box)):
            return
        entity_type, text_entity = self._entities[-1]
        is_polygon = isinstance(record, PointsRecord) and len(record.points) > 2
        is_filled = is_polygon or isinstance(record, FilledPathsRecord)
        is_mask = is_polygon and entity_type in ("WIPEOUT", "MTEXT")
        red, green, blue, *alpha = bytes.fromhex(properties.color[1:])
        self.primitives.append(
            Primitive(
                record,
                box,
                color=(red, green, blue),
                opacity=alpha[0] / 255 if alpha else 1,
                line_width_mm=properties.lineweight,
                layer=properties.layer.casefold(),
                is_filled=is_filled,
                is_mask=is_mask,
                is_area=is_filled and entity_type in _FILL_TYPES,
                text_entity=None if is_mask else text_entity,
            )
        )


def record_layout(layout: Layout) -> list[Primitive]:
    """Return the visible primitives of `layout` in drawing order, with blocks expanded.

    Viewports and their boundaries are left out: model space is a page, so its symbols would count twice.
    """
    assert layout.doc is not None
    boundary_handles = {viewport.dxf.get("clipping_boundary_handle") for viewport in layout.query("VIEWPORT")}
    recorder = _PrimitiveRecorder()
    context = RenderContext(layout.doc, ctb=acadctb.new_ctb(), export_mode=True)  # reads no plot style file
    Frontend(context, recorder, _PLOT_CONFIG).draw_layout(
        layout,
        filter_func=lambda entity: (
            entity.dxftype() != "VIEWPORT" and entity.dxf.handle not in boundary_handles
        ),
    )
    return _darken_bright_colors(recorder.primitives)


def convert_to_subpaths(
    record: DataRecord, origin: FloatArray, scale: float, position: FloatArray
) -> list[Subpath]:
    """Map the geometry of `record` to the page, where `origin` lies at `position` and y points downwards."""

    def map_points(vertices: FloatArray) -> list[complex]:
        return (
            (((vertices - origin) * (scale, -scale) + position) @ (1, 1j)).tolist() if len(vertices) else []
        )

    if isinstance(record, PointsRecord):
        points = map_points(record.points.np_vertices())
        return (
            [[(point,) for point in (points if len(points) == 2 else points + points[:1])]] if points else []
        )
    if isinstance(record, SolidLinesRecord):
        points = map_points(record.lines.np_vertices())
        return [[(start,), (end,)] for start, end in zip(points[::2], points[1::2], strict=True)]
    if isinstance(record, PathRecord):
        return _split_path(record.path, iter(map_points(record.path.np_vertices())))
    assert isinstance(record, FilledPathsRecord)
    subpaths = [
        item for path in record.paths for item in _split_path(path, iter(map_points(path.np_vertices())))
    ]
    return [[*subpath, subpath[0]] for subpath in subpaths]


def _split_path(path: NumpyPath2d, points: Iterator[complex]) -> list[Subpath]:
    if not len(path):
        return []
    subpaths: list[Subpath] = [[(next(points),)]]
    for command in path.command_codes():
        if command == Command.MOVE_TO:
            subpaths.append([(next(points),)])
        elif command == Command.LINE_TO:
            subpaths[-1].append((next(points),))
        elif command == Command.CURVE3_TO:
            start, control, end = subpaths[-1][-1][-1], next(points), next(points)
            subpaths[-1].append(((start + 2 * control) / 3, (end + 2 * control) / 3, end))
        else:
            subpaths[-1].append((next(points), next(points), next(points)))
    return subpaths


def _darken_bright_colors(primitives: list[Primitive]) -> list[Primitive]:
    """Plot white and nearly white lines and text in black, as AutoCAD does only for color 7.

    A bright solid hatch is part of a symbol if its layer has lines of its color, or if nothing else is drawn.
    Otherwise it is a mask or a tint, and keeps its color.
    """
    colors = {primitive.color for primitive in primitives}
    bright_colors = {
        color for color in colors if convert_to_gray(np.array([[color]], np.uint8)) > MAX_PLOT_BRIGHTNESS
    }
    line_pens = {(item.layer, item.color) for item in primitives if not (item.is_area or item.is_mask)}
    return [
        item._replace(color=BLACK)
        if item.color in bright_colors
        and not item.is_mask
        and (not line_pens or (item.layer, item.color) in line_pens)
        else item
        for item in primitives
    ]

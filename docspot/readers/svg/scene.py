"""Traverses an SVG document in drawing order.

The result holds a copy for resvg, in which CSS is resolved to attributes and `use` is expanded, and the
shapes, words and images that the copy draws, in page units.
"""

import cmath
import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from fontTools.misc.transform import Identity, Transform

from docspot.readers.page import PageSize, TextSpan
from docspot.readers.path_builder import (
    BLACK,
    Color,
    Shape,
    Subpath,
    build_text_shape,
    compute_bounding_box,
    format_path_data,
)
from docspot.readers.svg.document import Document
from docspot.readers.svg.flowed_text import convert_flowed_text
from docspot.readers.svg.geometry import (
    SHAPE_TAGS,
    build_outline,
    compute_mean_scale,
    compute_viewport_transform,
    intersect_boxes,
    parse_length,
    parse_lengths,
    parse_transform,
    parse_view_box,
    transform_box,
    transform_subpaths,
)
from docspot.readers.svg.styles import (
    MARKER_PROPERTIES,
    PRESENTATION_PROPERTIES,
    Style,
    StyleSheet,
    get_font_size,
    parse_color,
)
from docspot.readers.svg.text_layout import XML_SPACE, lay_out_words
from docspot.utils.array_types import Box

MIN_FILL_OPACITY = 0.33  # a more transparent fill is a background tint
MIN_STROKE_OPACITY = 0.08  # a more transparent stroke is invisible
MAX_ANISOTROPY = 1.1  # ratio of a transform's scales, up to which one stroke width compensates for both

_FLOWED_TEXT_TAGS = ("foreignObject", "flowRoot")
_GRAPHIC_TAGS = SHAPE_TAGS | {"g", "a", "switch", "svg", "use", "text", "image", *_FLOWED_TEXT_TAGS}
_IGNORED_TAGS = ("style", "script", "title", "desc", "metadata")
_VIEWPORT_ATTRIBUTES = ("x", "y", "width", "height", "viewBox", "preserveAspectRatio", "overflow")
_STYLE_ONLY_PROPERTIES = ("mix-blend-mode", "isolation", "font-kerning")  # resvg ignores them as attributes


class Stroke(NamedTuple):
    """A stroked element of the copy."""

    element: Element
    width: float  # in page units
    scale: float  # page units per user unit
    is_non_scaling: bool
    has_markers: bool  # their size follows the stroke width


class EmbeddedImage(NamedTuple):
    data_url: str
    size: PageSize  # as drawn, in page units


@dataclass
class Scene:
    root: Element = field(default_factory=partial(Element, "g"))
    shapes: list[Shape] = field(default_factory=list)
    text: list[TextSpan] = field(default_factory=list)
    strokes: list[Stroke] = field(default_factory=list)
    images: list[EmbeddedImage] = field(default_factory=list)
    font_sizes: list[float] = field(default_factory=list)  # of each visible word, in page units
    css_background: Color | None = None


@dataclass(frozen=True, slots=True)
class _Context:
    """The state that an element passes to its children."""

    inherited: Style
    transform: Transform  # from user units to page units
    viewport: PageSize  # the reference of percentages, in user units
    clip_box: Box  # in page units
    opacity: float = 1
    references: tuple[Element, ...] = ()  # the targets of `use` and the markers that are being expanded


def build_scene(document: Document, page_size: PageSize) -> Scene:
    """Traverse `document`, whose outermost viewport measures `page_size`."""
    builder = _SceneBuilder(document)
    root_style, _ = builder.style_sheet.compute_style(document.root, {})
    if (background := parse_color(root_style.get("background-color", ""))) and background[1]:
        red, green, blue = (round(255 + (channel - 255) * background[1]) for channel in background[0])
        builder.scene.css_background = red, green, blue
    builder.visit(document.root, builder.scene.root, _Context({}, Identity, page_size, (0, 0, *page_size)))
    return builder.scene


class _SceneBuilder:
    def __init__(self, document: Document) -> None:
        self.scene = Scene()
        self.style_sheet = StyleSheet(document.root)
        self._document = document

    def visit(self, element: Element, parent: Element, context: _Context, use: Element | None = None) -> None:
        """Append a copy of `element` to `parent`, and record what it draws. `use` is what refers to it."""
        style, inherited = self.style_sheet.compute_style(element, context.inherited)
        is_graphic = element.tag in _GRAPHIC_TAGS or (element.tag == "symbol" and use is not None)
        if not is_graphic or style.get("display") == "none" or not _passes_conditions(element):
            if not context.references:  # it may define a gradient or a clip path
                self._copy_subtree(element, SubElement(parent, "defs"), context, {})
            return
        copy = _copy_element(element, style, parent, context)
        context = self._enter_element(style, inherited, context)
        shape_count, word_count = len(self.scene.shapes), len(self.scene.text)
        if element.tag in SHAPE_TAGS:
            self._visit_shape(element, copy, style, context)
        elif element.tag == "text":
            self._visit_text(element, copy, style, context)
        elif element.tag == "image":
            scale = compute_mean_scale(context.transform)
            width, height = _get_size(element, context.viewport, "0")
            self.scene.images.append(EmbeddedImage(element.get("href", ""), (width * scale, height * scale)))
        else:
            copy.tag = "g"
            self._visit_container(element, copy, style, context, use)
        is_outlined_text = element.get("aria-label") and "font-size" in style  # as Inkscape converts text
        if is_outlined_text and len(self.scene.text) == word_count and len(self.scene.shapes) > shape_count:
            subpaths = (subpath for shape in self.scene.shapes[shape_count:] for subpath in shape.subpaths)
            self._add_text_span(
                " ".join(element.attrib["aria-label"].split()), compute_bounding_box(subpaths), context
            )

    def _enter_element(self, style: Style, inherited: Style, context: _Context) -> _Context:
        transform, clip_box = context.transform, context.clip_box
        if "transform" in style:
            transform = transform.transform(_get_transform(style, context.viewport))
        if "clip-path" in style and (
            box := self._compute_clip_box(style["clip-path"], transform, context.viewport)
        ):
            clip_box = intersect_boxes(clip_box, box)
        opacity = context.opacity * parse_length(style.get("opacity"), 1, default=1)
        return _Context(inherited, transform, context.viewport, clip_box, opacity, context.references)

    def _compute_clip_box(self, reference: str, transform: Transform, viewport: PageSize) -> Box | None:
        """Return the bounding box of a clip path in page units, or None unless it holds only shapes."""
        clip_path = self._document.resolve_reference(reference)
        if clip_path is None or clip_path.get("clipPathUnits") == "objectBoundingBox":
            return None
        transform = transform.transform(_get_transform(clip_path.attrib, viewport))
        subpaths = []
        for child in clip_path:
            if child.tag not in SHAPE_TAGS:
                return None
            outline = build_outline(child, viewport, get_font_size({}))
            subpaths += transform_subpaths(
                outline, transform.transform(_get_transform(child.attrib, viewport))
            )
        return compute_bounding_box(subpaths) if subpaths else None

    def _copy_subtree(
        self, element: Element, parent: Element, context: _Context, styles: dict[Element, Style]
    ) -> None:
        """Copy `element` with its styles resolved, and add each displayed element's style to `styles`."""
        if element.tag in _IGNORED_TAGS or element.tag.startswith("{"):
            if len(parent):
                parent[-1].tail = (parent[-1].tail or "") + (element.tail or "")
            else:
                parent.text = (parent.text or "") + (element.tail or "")
            return
        style, inherited = self.style_sheet.compute_style(element, context.inherited)
        copy = _copy_element(element, style, parent, context)
        copy.text, copy.tail = element.text, element.tail
        if style.get("display") != "none":
            styles[copy] = inherited
        for child in element:
            self._copy_subtree(child, copy, replace(context, inherited=inherited), styles)

    def _visit_container(
        self, element: Element, copy: Element, style: Style, context: _Context, use: Element | None
    ) -> None:
        children = list(element)
        if element.tag == "use":
            self._expand_use(element, copy, context)
            return
        if element.tag in _FLOWED_TEXT_TAGS:
            text = convert_flowed_text(element, self.style_sheet, context.inherited, context.viewport)
            children = [] if text is None else [text]
        elif element.tag == "switch":
            children = [
                child for child in children if child.tag in _GRAPHIC_TAGS and _passes_conditions(child)
            ]
            is_html_without_text = (
                children
                and children[0].tag == "foreignObject"
                and not "".join(children[0].itertext()).strip()
            )
            children = children[1:2] if is_html_without_text else children[:1]
        elif element.tag in ("svg", "symbol"):
            copy, context = self._enter_viewport(element, copy, style, context, use)
        for child in children:
            self.visit(child, copy, context)

    def _expand_use(self, use: Element, copy: Element, context: _Context) -> None:
        target = self._document.resolve_reference(use.get("href", ""))
        if target is None or target in context.references or use in target.iter("use"):
            return
        x, y = _get_position(use, context.viewport)
        group = SubElement(copy, "g", transform=f"translate({x} {y})")
        transform = context.transform.translate(x, y)
        self.visit(
            target,
            group,
            replace(context, transform=transform, references=(*context.references, target)),
            use,
        )

    def _enter_viewport(
        self, element: Element, copy: Element, style: Style, context: _Context, use: Element | None
    ) -> tuple[Element, _Context]:
        """Append the viewport of an `svg` or `symbol` to `copy`. Return it and its children's context."""
        is_root = element is self._document.root
        x, y = (0, 0) if is_root else _get_position(element, context.viewport)
        size = context.viewport
        if not is_root:
            size = _get_size(
                Element("svg", element.attrib | (use.attrib if use is not None else {})), size, "100%"
            )
        is_clipped = not is_root and style.get("overflow") not in ("visible", "auto")
        for name in _VIEWPORT_ATTRIBUTES:
            copy.attrib.pop(name, None)
        viewport = SubElement(
            copy,
            "svg",
            {name: element.attrib[name] for name in _VIEWPORT_ATTRIBUTES if name in element.attrib},
        )
        viewport.attrib.update(
            x=str(x),
            y=str(y),
            width=str(size[0]),
            height=str(size[1]),
            overflow="hidden" if is_clipped else "visible",
        )
        transform, clip_box = context.transform.translate(x, y), context.clip_box
        if is_clipped:
            clip_box = intersect_boxes(clip_box, transform_box((0, 0, *size), transform))
        view_box = parse_view_box(element)
        return viewport, replace(
            context,
            transform=transform.transform(compute_viewport_transform(element, size)),
            viewport=view_box[2:] if view_box else size,
            clip_box=clip_box,
        )

    def _visit_shape(self, element: Element, copy: Element, style: Style, context: _Context) -> None:
        inherited = context.inherited
        outline = build_outline(element, context.viewport, get_font_size(inherited))
        if not outline or inherited.get("visibility", "visible") != "visible":
            return
        subpaths = transform_subpaths(outline, context.transform)
        fill = _get_paint(inherited, "fill", context.opacity)
        stroke = self._add_stroke(copy, style, context, subpaths)
        if all(len(subpath) == 2 and len(subpath[1]) == 1 for subpath in outline):  # lines enclose no area
            fill = None
        if fill is not None:
            subpaths = [[*subpath, subpath[0]] if stroke is None else subpath for subpath in subpaths]
        is_dashed = any(parse_lengths(inherited.get("stroke-dasharray"), 1))
        if fill is not None or stroke is not None:
            self.scene.shapes.append(Shape(subpaths, fill, stroke, is_dashed, clip_box=context.clip_box))
        if element.tag not in ("rect", "circle", "ellipse"):
            self._visit_markers(outline, context)

    def _add_stroke(
        self, copy: Element, style: Style, context: _Context, subpaths: list[Subpath]
    ) -> Color | None:
        """Record the stroke of `copy`, whose outline in page units is `subpaths`, and return its color."""
        inherited, transform = context.inherited, context.transform
        color = _get_paint(inherited, "stroke", context.opacity)
        scale, width = compute_mean_scale(transform), _get_stroke_width(context)
        if color is None or width <= 0 or scale == 0:
            return None
        is_non_scaling = "non-scaling-stroke" in style.get("vector-effect", "")
        if is_non_scaling:
            scales = math.hypot(transform.xx, transform.xy), math.hypot(transform.yx, transform.yy)
            if subpaths and max(scales) > MAX_ANISOTROPY * min(scales):  # draw it in page units instead
                copy.tag, scale = "path", 1
                copy.set("d", format_path_data(subpaths))
                copy.set(
                    "transform",
                    _format_transform(_get_transform(style, context.viewport).transform(transform.inverse())),
                )
            if dashes := parse_lengths(inherited.get("stroke-dasharray")):
                copy.set("stroke-dasharray", " ".join(str(dash / scale) for dash in dashes))
        has_markers = any(inherited.get(name, "none") != "none" for name in MARKER_PROPERTIES)
        self.scene.strokes.append(
            Stroke(copy, width if is_non_scaling else width * scale, scale, is_non_scaling, has_markers)
        )
        return color

    def _visit_markers(self, outline: list[Subpath], context: _Context) -> None:
        """Record the shapes of a path's markers. resvg draws those from their definitions."""
        for name, vertex_range in zip(
            MARKER_PROPERTIES, (slice(1), slice(1, -1), slice(-1, None)), strict=True
        ):
            marker = self._document.resolve_reference(context.inherited.get(name, ""))
            if marker is None or marker.tag != "marker" or marker in context.references:
                continue
            size = (
                parse_length(marker.get("markerWidth"), default=3),
                parse_length(marker.get("markerHeight"), default=3),
            )
            fit = compute_viewport_transform(marker, size)
            x, y = fit.transformPoint((parse_length(marker.get("refX")), parse_length(marker.get("refY"))))
            scale = 1 if marker.get("markerUnits") == "userSpaceOnUse" else _get_stroke_width(context)
            orientation = marker.get("orient", "")
            _, inherited = self.style_sheet.compute_style(marker, {})
            for vertex, angle in _list_vertices(outline)[vertex_range]:
                if not orientation.startswith("auto"):
                    angle = math.radians(parse_length(orientation.removesuffix("deg")))
                elif orientation == "auto-start-reverse" and name == "marker-start":
                    angle += math.pi
                transform = context.transform.translate(vertex.real, vertex.imag).rotate(angle).scale(scale)
                marker_context = replace(
                    context,
                    inherited=inherited,
                    transform=transform.translate(-x, -y).transform(fit),
                    references=(*context.references, marker),
                )
                for child in marker:
                    self.visit(child, Element("g"), marker_context)

    def _visit_text(self, element: Element, copy: Element, style: Style, context: _Context) -> None:
        styles = {copy: context.inherited}
        copy.text = element.text
        for child in element:
            self._copy_subtree(child, copy, context, styles)
        self._add_stroke(copy, style, context, [])
        transform = context.transform
        for text_path in copy.iter("textPath"):  # approximated by the tangent at the start of the path
            path = self._document.resolve_reference(text_path.get("href", ""))
            if (
                path is not None
                and path.tag in SHAPE_TAGS
                and (outline := build_outline(path, context.viewport, 0))
            ):
                vertex, angle = _list_vertices(outline)[0]
                transform = context.transform.translate(vertex.real, vertex.imag).rotate(angle)
        for word in lay_out_words(copy, styles, context.viewport):
            box = transform_box(word.box, transform)
            color = _get_paint(word.style, "fill", context.opacity) or _get_paint(
                word.style, "stroke", context.opacity
            )
            # Transparent text is kept in the text layer: KiCad writes it over the strokes of its letters.
            if self._add_text_span(word.text, box, context) and color is not None:
                self.scene.shapes.append(build_text_shape(box, color))
                self.scene.font_sizes.append(get_font_size(word.style) * compute_mean_scale(transform))

    def _add_text_span(self, text: str, box: Box, context: _Context) -> bool:
        """Add `text` to the text layer unless it is clipped away, and return whether it was added."""
        x0, y0, x1, y1 = intersect_boxes(box, context.clip_box)
        if x0 >= x1 or y0 >= y1:
            return False
        self.scene.text.append(TextSpan(text, (round(x0, 2), round(y0, 2), round(x1, 2), round(y1, 2))))
        return True


def _copy_element(element: Element, style: Style, parent: Element, context: _Context) -> Element:
    """Append a childless copy of `element` to `parent`, with the properties of `style` as attributes."""
    attributes = {
        name: value
        for name, value in element.items()
        if name == XML_SPACE
        or not (name in PRESENTATION_PROPERTIES or name == "style" or name.startswith(("{", "required")))
    }
    attributes |= {name: value for name, value in style.items() if name in PRESENTATION_PROPERTIES}
    if "transform" in style:
        attributes["transform"] = _format_transform(_get_transform(style, context.viewport))
        attributes.pop("transform-origin", None)
    if declarations := [f"{name}:{style[name]}" for name in _STYLE_ONLY_PROPERTIES if name in style]:
        attributes["style"] = ";".join(declarations)
    if context.references:
        attributes.pop("id", None)
    return SubElement(parent, element.tag, attributes)


def _passes_conditions(element: Element) -> bool:
    """Evaluate the conditional attributes. Browsers ignore `requiredFeatures`."""
    languages = element.get("systemLanguage", "en").split(",")
    is_english = any(language.strip().partition("-")[0] == "en" for language in languages)
    return is_english and "requiredExtensions" not in element.attrib


def _get_transform(style: Style, viewport: PageSize) -> Transform:
    return parse_transform(style.get("transform", ""), style.get("transform-origin", ""), viewport)


def _format_transform(transform: Transform) -> str:
    return f"matrix({' '.join(map(str, transform))})"


def _get_position(element: Element, viewport: PageSize) -> tuple[float, float]:
    return parse_length(element.get("x"), viewport[0]), parse_length(element.get("y"), viewport[1])


def _get_size(element: Element, viewport: PageSize, default: str) -> PageSize:
    width = parse_length(element.get("width", default), viewport[0], default=viewport[0])
    return width, parse_length(element.get("height", default), viewport[1], default=viewport[1])


def _get_stroke_width(context: _Context) -> float:
    diagonal = math.hypot(*context.viewport) / math.sqrt(2)
    return parse_length(
        context.inherited.get("stroke-width"), diagonal, get_font_size(context.inherited), default=1
    )


def _get_paint(inherited: Style, name: str, opacity: float) -> Color | None:
    """Return the color of "fill" or "stroke", or None if it is invisible. A gradient or pattern is black."""
    value = inherited.get(name, "black" if name == "fill" else "none")
    if value.lower() == "currentcolor":
        value = inherited.get("color", "black")
    if value == "none":
        return None
    color, alpha = parse_color(value) or (BLACK, 1)
    opacity *= alpha * parse_length(inherited.get(f"{name}-opacity"), 1, default=1)
    return color if opacity >= (MIN_FILL_OPACITY if name == "fill" else MIN_STROKE_OPACITY) else None


def _list_vertices(outline: list[Subpath]) -> list[tuple[complex, float]]:
    """Return each vertex, and the direction in radians in which the path reaches it or starts from it."""
    vertices = []
    for subpath in outline:
        previous = subpath[0][0]
        vertices.append((previous, cmath.phase(next((p - previous for p in subpath[1] if p != previous), 1))))
        for *controls, end in subpath[1:]:
            direction = next((end - point for point in (*controls[::-1], previous) if point != end), 1)
            vertices.append((end, cmath.phase(direction)))
            previous = end
    return vertices

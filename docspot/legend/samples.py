"""The geometry of a row's graphic: whether it is a line or a swatch, and which symbols it shows."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from docspot.legend.entries import Entry, is_pictorial
from docspot.legend.layout import Element, Layout, stack_boxes
from docspot.utils.array_types import GrayImage, IntArray
from docspot.utils.box_sets import compute_enclosing_box
from docspot.utils.image import fill_holes

# Lengths are in text heights.
MIN_LINE_LENGTH = 3.0
MIN_LINE_ASPECT = 3.0  # length to height
MAX_LINE_WIDTH = 0.4  # of ink in one column of a line sample
MAX_DASH_WIDTH = 0.8  # of a heavy dashed line
MIN_MARKER_GAP = 1.2  # between two markers of a line type; closer ones are parts of one symbol
LEAD_LENGTH = 0.5  # of a pipe or wire, kept on each side of its symbol
MIN_SWATCH_SIZE = 3.0, 1.5  # width and height
MIN_PATTERN_COUNT = 9  # of regions or specks in a hatch; a symbol has fewer
MIN_VARIANT_GAP = 0.35  # between two symbols of one row
MIN_VARIANT_SIZE = 0.8  # on the shorter side


def draw_elements(layout: Layout, elements: Sequence[Element], frame: Sequence[Element] = ()) -> GrayImage:
    """Return the mask of `elements`, cropped to the box of `frame`, or else to their own."""
    x0, y0, x1, y1 = map(round, compute_enclosing_box(stack_boxes(frame or elements)))
    components = [component for element in elements for component in element.components]
    return np.isin(layout.labels[y0:y1, x0:x1], components).astype(np.uint8)


def split_variants(entry: Entry, layout: Layout) -> list[list[Element]]:
    """Return the symbols that stand side by side in the key, each without the long leads of its pipe."""
    text_height = entry.text_height
    has_value = any(character.isdigit() for element in entry.key for character in element.text)
    if (
        has_value
        and not entry.is_pictorial
        and entry.key_box[2] - entry.key_box[0] > MIN_LINE_LENGTH * text_height
    ):
        # The key reads as text, such as "x 928.2": a marker and a sample value.
        graphics = (graphic for element in entry.key for graphic in _split_components(element, layout))
        return [[min(graphics, key=lambda graphic: graphic.box[0])]]
    # Symbols of equal height side by side are chained like characters.
    parts = [
        part
        for element in entry.key
        for part in (_split_components(element, layout) if is_pictorial(element, text_height) else [element])
    ]
    groups: list[list[Element]] = []
    for element in sorted(parts, key=lambda part: part.box[0]):
        if (
            groups
            and element.box[0] - max(member.box[2] for member in groups[-1]) < MIN_VARIANT_GAP * text_height
        ):
            groups[-1].append(element)
        else:
            groups.append([element])

    def is_symbol(group: Sequence[Element]) -> bool:
        graphics = (element for element in group if is_pictorial(element, text_height))
        return any(
            min(graphic.width, graphic.height) > MIN_VARIANT_SIZE * text_height for graphic in graphics
        )

    variants = list(filter(is_symbol, groups))
    if len(variants) < 2 or (len(variants) == 2 and _are_halves(layout, *variants)):
        return [_trim_leads(entry, layout)]
    for group in groups:
        if group not in variants:
            min(variants, key=lambda variant: abs(variant[0].box[0] - group[0].box[0])).extend(group)
    return variants


def _split_components(element: Element, layout: Layout) -> list[Element]:
    """Return the connected components of `element` as graphics."""
    x0, y0, x1, y1 = map(round, element.box)
    labels = layout.labels[y0:y1, x0:x1]
    graphics = []
    for component in element.components:
        if len(points := np.argwhere(labels == component)[:, ::-1].copy()):
            x, y, width, height = cv2.boundingRect(points)
            graphics.append(Element((x0 + x, y0 + y, x0 + x + width, y0 + y + height), (component,)))
    return graphics or [element]


def _are_halves(layout: Layout, left: Sequence[Element], right: Sequence[Element]) -> bool:
    """Return whether two graphics are open mirror images, as the halves of a contact are."""
    first, second = draw_elements(layout, left), draw_elements(layout, right)
    if abs(np.log(np.divide(first.shape, second.shape))).max() > 0.2 or fill_holes(first).mean() > 0.5:
        return False
    mirrored = cv2.resize(cv2.dilate(second, np.ones((3, 3), np.uint8)), first.shape[::-1])[:, ::-1]
    return bool(mirrored[first > 0].mean() > 0.8)


def _find_markers(entry: Entry, layout: Layout) -> tuple[Sequence[IntArray], float]:
    """Return the columns of each thick part of the key's graphics, and the fraction of thin columns."""
    graphics = [
        element
        for element in entry.key
        if is_pictorial(element, entry.text_height) or element.height < MAX_LINE_WIDTH * entry.text_height
    ]
    thickness = fill_holes(draw_elements(layout, graphics, entry.key)).sum(axis=0)
    columns = np.flatnonzero(thickness > MAX_LINE_WIDTH * entry.text_height + 1)
    markers = np.split(columns, np.flatnonzero(np.diff(columns) > MIN_MARKER_GAP * entry.text_height) + 1)
    return (markers if len(columns) else []), 1 - len(columns) / len(thickness)


def _is_elongated(entry: Entry) -> bool:
    x0, y0, x1, y1 = entry.key_box
    return x1 - x0 >= max(MIN_LINE_LENGTH * entry.text_height, MIN_LINE_ASPECT * (y1 - y0))


def is_line_sample(entry: Entry, layout: Layout) -> bool:
    """Return whether the key is a line, plain or with letters or repeated markers. One marker is a symbol."""
    if not _is_elongated(entry):
        return False
    x0, y0, x1, y1 = entry.key_box
    length = x1 - x0
    is_straight = all(element.height > 0.7 * (y1 - y0) for element in entry.key)
    if len(entry.key) >= 3 and is_straight and y1 - y0 < MAX_DASH_WIDTH * entry.text_height:
        return True
    mask = draw_elements(layout, entry.key)
    if (fill_holes(mask) - mask).any(axis=0).mean() > 0.7:
        return False  # a narrow outline, such as a strip light
    markers, thin_fraction = _find_markers(entry, layout)
    if (
        not markers
        and not is_straight
        and len(entry.key) <= 3
        and all(is_pictorial(part, entry.text_height) for part in entry.key)
    ):
        return y1 - y0 < MAX_LINE_WIDTH * entry.text_height  # else a contact or a breaker between its leads
    if len(markers) == 2:
        is_closed = markers[0][0] < 0.05 * length and markers[1][-1] > 0.95 * length
        return not is_closed and markers[1][0] - markers[0][-1] > 2 * entry.text_height
    return len(markers) != 1 and thin_fraction > 0.4


def _trim_leads(entry: Entry, layout: Layout) -> list[Element]:
    """Clip the key to its one marker if a line extends from it on both sides, as from a valve."""
    markers, _ = _find_markers(entry, layout)
    left, _, right, _ = entry.key_box
    lead = LEAD_LENGTH * entry.text_height
    if len(markers) != 1 or not _is_elongated(entry) or any(element.character_count for element in entry.key):
        return list(entry.key)
    x0, x1 = left + markers[0][0] - lead, left + markers[0][-1] + 1 + lead
    if min(x0 - left, right - x1) < lead:
        return list(entry.key)
    return [
        replace(
            element, box=(max(element.box[0], x0), element.box[1], min(element.box[2], x1), element.box[3])
        )
        for element in entry.key
        if element.box[0] < x1 and element.box[2] > x0
    ]


def is_swatch(entry: Entry, layout: Layout, image: GrayImage) -> bool:
    """Return whether the key is a rectangle that is filled with a pattern or a tint."""
    mask = draw_elements(layout, entry.key)
    height, width = mask.shape
    if width < MIN_SWATCH_SIZE[0] * entry.text_height or height < MIN_SWATCH_SIZE[1] * entry.text_height:
        return False
    hull_area = cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask))) if mask.any() else 0
    is_framed = fill_holes(mask).mean() > 0.93
    if not is_framed and (hull_area < 0.85 * mask.size or len(entry.key) < MIN_PATTERN_COUNT):
        return False
    x0, y0, x1, y1 = map(round, entry.key_box)
    inset = height // 8 + 1
    interior = image[y0 + inset : y1 - inset, x0 + inset : x1 - inset]
    is_tinted = (
        np.quantile(interior, 0.9) < 0.9 * np.median(image[::8, ::8])
        and not mask[inset:-inset, inset:-inset].all()
    )
    pattern = layout.mask[y0:y1, x0:x1]
    contours = cv2.findContours(pattern, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = np.sort([cv2.contourArea(contour) for contour in contours]) / pattern.size
    # The largest contours are the frame, and the background of a stipple.
    is_patterned = len(areas) >= MIN_PATTERN_COUNT and (areas[-2] < 0.25 or areas[-3] < 0.02)
    has_label = any(element.text.isalpha() for element in entry.key)
    return not has_label and bool(is_tinted or is_patterned)

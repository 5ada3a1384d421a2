"""Separates a query's crop into its graphic and its text. A crop without text loads no network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docspot.readers.page import PixelWindow, TextSpan
from docspot.text.components import MAX_CHARACTER_ASPECT, MIN_CONTRAST, Components
from docspot.text.enclosed_text import read_components
from docspot.text.labels import Label, tokenize
from docspot.text.ocr import MIN_RELIABLE_HEIGHT, OcrSpan, is_ambiguous_with_linework, recognize_words
from docspot.utils.array_types import Array, BoolArray, Box, GrayImage, IntArray
from docspot.utils.boxes import (
    compute_box_centers,
    compute_box_gaps,
    compute_box_sizes,
    contains_box_centers,
    expand_box,
)
from docspot.utils.image import sample_at_points

MAX_WORD_GAP = 0.8  # text heights between the words and lines of one label
MAX_CHARACTER_GAP = 0.4  # text heights; a character this near outside the crop continues the word
MAX_HEIGHT_RATIO = 1.35  # between two characters of one word
MAX_CHARACTER_WIDTH = 1.4  # text heights; W is the widest
MAX_RUN_LENGTH = 4  # text heights, for characters that blur has merged into one component
MAX_PROTRUSION = 0.3  # text heights by which a label may extend beyond a hastily dragged box
MIN_EDGE_GAP = (
    0.25  # text heights; a character nearer to the end of a plain crop may be part of a longer word
)
MIN_CONFIDENCE = 0.9  # a misread label would reject every instance
MAX_COMPONENT_COUNT = 400  # a crop with more is hatched or a whole detail, and has no label
MIN_OUTLINE_FILL = 0.93  # of its enclosing circle or rectangle, for a plain outline
SECTOR_COUNT = 16
MIN_ENCLOSING_SECTORS = 14  # an outline may be dashed, or broken on a scan
GRAPHIC_MARGIN = 0.15  # fraction of the graphic's longer side that is kept around it
MIN_PIN_COUNT = 3  # this many single characters in a crop name its pins, and are left to the detector
LINEWORK_LETTERS = "LXx"  # alone beside a graphic, these are a corner or a cross


@dataclass(frozen=True, eq=False)
class CropText:
    """A crop, divided into labels and a graphic."""

    labels: tuple[Label, ...]
    image: GrayImage  # without the labels beside the graphic, which an instance may have anywhere
    window: PixelWindow  # around the graphic, in `image`
    erased_boxes: tuple[Box, ...]
    graphic_mask: BoolArray  # the ink in `window` without any label


@dataclass(frozen=True, eq=False)
class _TextGroup:
    words: tuple[str, ...]
    selection: BoolArray  # of components
    box: Box
    text_height: float
    is_exact: bool
    is_doubtful: bool = False


def read_crop_text(image: GrayImage, window: PixelWindow, layer: Sequence[TextSpan] = ()) -> CropText:
    """Find the whole labels in a crop. Text that the crop's edge cuts is a neighbor's, and is left as it is.

    Args:
        image: The crop, dark on light, with the page around it if that is known.
        window: The crop's box in `image`.
        layer: The words of a reliable text layer, in px of `image`.
    """
    components = Components.from_image(image)
    is_in_crop = _select_in_window(components, window)
    groups = _find_text_groups(components, window, is_in_crop, layer)
    is_graphic = is_in_crop & ~_select_groups(components, groups) & ~_select_rules(components, window)
    graphic_mask = components.compute_mask(is_graphic)
    if not (groups and is_graphic.any()):  # a symbol may consist of text alone
        return CropText((), image, window, (), _cut_window(components.label_image > 0, window))

    graphic_points = np.argwhere(_cut_window(graphic_mask, window))[:, ::-1] + window[:2]
    labels = tuple(_build_label(components, group, graphic_points) for group in groups)
    outer_groups = [group for group, label in zip(groups, labels, strict=True) if not label.is_inner]
    erased_image = components.erase(_select_groups(components, outer_groups))
    for group in groups:
        if group.is_exact:  # its characters may be faint, or touch a line
            _cut_window(graphic_mask, expand_box(group.box, 1))[:] = False
            if group in outer_groups:
                _cut_window(erased_image, expand_box(group.box, 1))[:] = components.background
    graphic_mask = _cut_window(graphic_mask, window)
    if not (outer_groups and graphic_mask.any()):
        return CropText(labels, image, window, (), graphic_mask)
    erased_boxes = tuple(group.box for group in outer_groups)
    return CropText(labels, erased_image, _fit_window(graphic_mask, window), erased_boxes, graphic_mask)


def _find_text_groups(
    components: Components, window: PixelWindow, is_in_crop: BoolArray, layer: Sequence[TextSpan]
) -> list[_TextGroup]:
    layer_groups = list(_iterate_layer_groups(components, layer))
    groups = [group for group in layer_groups if _is_in_window(group.box, group.text_height, window)]
    if is_in_crop.sum() > MAX_COMPONENT_COUNT:
        return groups
    is_unread = ~_select_groups(components, layer_groups)
    ocr_groups = list(_iterate_ocr_groups(components, window, is_in_crop, is_unread))
    single_characters = [group for group in groups + ocr_groups if len("".join(group.words)) == 1]
    pin_names = single_characters if len(single_characters) >= MIN_PIN_COUNT else []
    groups = [group for group in groups if group not in pin_names]
    ocr_groups = [group for group in ocr_groups if not group.is_doubtful and group not in pin_names]
    ocr_text = "".join(word for group in ocr_groups for word in group.words)
    if ocr_groups and not any(map(str.isdigit, ocr_text)):
        ocr_groups = _complete_groups(components, window, ocr_groups, groups)
    return groups + ocr_groups


def _complete_groups(
    components: Components, window: PixelWindow, ocr_groups: list[_TextGroup], layer_groups: list[_TextGroup]
) -> list[_TextGroup]:
    """Add the characters that touch a line, by OCR of the whole crop. Without them, a tag may seem a name."""
    groups = list(ocr_groups)
    for word in recognize_words(_cut_window(components.image, window), ocr_groups[0].text_height):
        x0, y0, x1, y1 = np.add(word.box, window[:2] * 2).tolist()
        box = x0, y0, x1, y1
        height = min(x1 - x0, y1 - y0)
        text = "".join(tokenize([word.text]))
        is_whole = _is_in_window(expand_box(box, 2 * MAX_PROTRUSION * height), height, window)
        if (
            len(text) < 2
            or word.confidence < MIN_CONFIDENCE
            or is_ambiguous_with_linework(text)
            or not is_whole
        ):
            continue
        overlapping = [
            group for group in groups + layer_groups if compute_box_gaps(box, np.array([group.box]))[0] == 0
        ]
        if not overlapping and any(map(str.isdigit, text)):
            groups.append(
                _TextGroup((word.text,), _select_groups(components, []), box, height, is_exact=False)
            )
        elif len(overlapping) == 1 and overlapping[0] in groups:
            known_text = "".join(tokenize(overlapping[0].words))
            if len(known_text) > 1 and known_text != text and known_text in text:
                groups[groups.index(overlapping[0])] = replace(overlapping[0], words=(word.text,), box=box)
    return groups


def _select_groups(components: Components, groups: Sequence[_TextGroup]) -> BoolArray:
    return np.any([np.zeros(len(components.boxes), bool), *(group.selection for group in groups)], axis=0)


def _fit_window(graphic_mask: BoolArray, window: PixelWindow) -> PixelWindow:
    """Shrink `window` to the ink of `graphic_mask`, which has its size, and a margin."""
    left, top, width, height = cv2.boundingRect(graphic_mask.astype(np.uint8))
    bounds = expand_box((left, top, left + width, top + height), round(GRAPHIC_MARGIN * max(width, height)))
    x0, y0, x1, y1 = np.clip(np.add(bounds, window[:2] * 2), window[:2] * 2, window[2:] * 2).tolist()
    return x0, y0, x1, y1


def _iterate_layer_groups(components: Components, layer: Sequence[TextSpan]) -> Iterator[_TextGroup]:
    """Yield each word of `layer` with its components. A word without ink is hidden."""
    for span in layer:
        sides = compute_box_sizes(np.array([span.box]))[0]
        height = float(sides.max() if len(span.text) == 1 else sides.min())
        selection = components.select_inside(span.box, max(MAX_PROTRUSION * height, 1.5))
        selection &= contains_box_centers(span.box, components.boxes)
        pixels = _cut_window(components.image, span.box)
        if tokenize([span.text]) and pixels.size and np.ptp(pixels) >= MIN_CONTRAST:
            yield _TextGroup(tuple(span.text.split()), selection, span.box, height, is_exact=True)


def _iterate_ocr_groups(
    components: Components, window: PixelWindow, is_in_crop: BoolArray, is_unread: BoolArray
) -> Iterator[_TextGroup]:
    """Yield the clusters of unread components that are whole, and that OCR can read."""
    is_graphic = _select_main_graphic(components, is_in_crop & is_unread)
    is_free = is_unread & ~is_graphic
    for seed in np.argsort(-components.sizes) if is_graphic.any() else ():
        if not (is_free[seed] and is_in_crop[seed] and _can_be_character(components, seed)):
            continue
        selection = _grow_cluster(components, seed, is_free, is_in_crop)
        is_free &= ~selection
        box = components.compute_bounds(selection)
        # Blur merges a word into one component, which is longer than the text is high.
        height = float(np.median(components.sizes[selection & components.is_character]))
        height = min(height, box[3] - box[1])
        if not components.is_whole[selection].all() or not _is_in_window(box, height, window):
            continue
        words = read_components(components, selection)
        if words:
            is_doubtful = _is_reading_doubtful(components, selection, words, height)
            yield _TextGroup(tuple(word.text for word in words), selection, box, height, False, is_doubtful)


def _is_reading_doubtful(
    components: Components, selection: BoolArray, words: Sequence[OcrSpan], text_height: float
) -> bool:
    """Return whether `words` may be a misreading of the selected components, or a part of the graphic."""
    text = "".join(word.text for word in words)
    x0, y0, x1, y1 = components.compute_bounds(selection)
    # Small text is compared by its pixels, so its reading matters less.
    if text_height >= MIN_RELIABLE_HEIGHT and min(word.confidence for word in words) < MIN_CONFIDENCE:
        return True
    if len(text) < (selection & (components.sizes > text_height / MAX_HEIGHT_RATIO)).sum():
        return True
    if len(text) == 1:
        is_near_end = min(x0, components.image.shape[1] - x1) < MIN_EDGE_GAP * text_height
        is_too_wide = x1 - x0 > MAX_CHARACTER_WIDTH * (y1 - y0)
        if is_near_end or is_too_wide or words[0].angle or text in LINEWORK_LETTERS:
            return True
    # A bare stroke is never a seed, so a 1 has a flag or serifs.
    return text != "1" and is_ambiguous_with_linework(text)


def _select_main_graphic(components: Components, is_candidate: BoolArray) -> BoolArray:
    """Select the outlines, and the largest candidate that does not stand in a row of characters."""
    is_graphic = components.select_containers()
    is_character = components.is_character & components.is_whole
    for index in np.argsort(-components.sizes):
        if not is_candidate[index]:
            continue
        size = components.sizes[index]
        is_neighbor = (
            compute_box_gaps(components.boxes[index].tolist(), components.boxes) < MAX_WORD_GAP * size
        )
        is_neighbor &= abs(np.log(components.sizes / size)) < np.log(MAX_HEIGHT_RATIO)
        if is_graphic[index] or not is_character[index] or is_neighbor.sum() == 1:
            is_graphic[index] = True
            break
    return is_graphic


def _can_be_character(components: Components, index: int) -> bool:
    """Return whether a component is shaped like a character, and is no stroke, circle or rectangle."""
    if not (components.is_character[index] and components.is_whole[index]):
        return False
    x0, y0, x1, y1 = components.boxes[index].astype(int)
    mask = (components.label_image[y0:y1, x0:x1] == index + 1).astype(np.uint8)
    [outline], _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    short_side, long_side = sorted(cv2.minAreaRect(outline)[1])
    center, radius = cv2.minEnclosingCircle(outline)
    is_circle = cv2.pointPolygonTest(outline, center, True) > MIN_OUTLINE_FILL * radius - 1
    is_rectangle = cv2.contourArea(outline) >= MIN_OUTLINE_FILL * short_side * long_side
    return MAX_CHARACTER_ASPECT * (short_side + 1) > long_side and not (is_circle or is_rectangle)


def _grow_cluster(components: Components, seed: int, is_free: BoolArray, is_in_crop: BoolArray) -> BoolArray:
    """Select the free components of text size that small gaps, with no line in them, link to `seed`."""
    height = components.sizes[seed]
    is_free = is_free & (compute_box_sizes(components.boxes).min(axis=1) < MAX_HEIGHT_RATIO * height)
    is_free &= (components.sizes < MAX_HEIGHT_RATIO * height) | components.is_character
    is_free &= (components.sizes < MAX_RUN_LENGTH * height) & (components.areas > 2)
    max_gaps = np.where(is_in_crop, MAX_WORD_GAP, MAX_CHARACTER_GAP) * height
    is_obstacle = np.append(False, ~is_free & (components.sizes > height))
    centers = compute_box_centers(components.boxes)
    selection = np.arange(len(is_free)) == seed
    pending = [seed]
    while pending:
        index = pending.pop()
        gaps = compute_box_gaps(components.boxes[index].tolist(), components.boxes)
        for neighbor in np.flatnonzero(is_free & ~selection & (gaps < max_gaps)).tolist():
            path = np.linspace(centers[index], centers[neighbor], int(8 * height))
            if not is_obstacle[sample_at_points(components.label_image, path)].any():
                selection[neighbor] = True
                pending.append(neighbor)
    return selection


def _build_label(components: Components, group: _TextGroup, graphic_points: IntArray) -> Label:
    """Build the label of `group`. It is inner if it sees the graphic's pixels in nearly all directions."""
    is_outside = ((graphic_points + 1 < group.box[:2]) | (graphic_points > group.box[2:])).any(axis=1)
    [center] = compute_box_centers(np.array([group.box]))
    x, y = (graphic_points[is_outside] - center).T
    sectors = np.unique(np.floor(np.arctan2(y, x) / (2 * np.pi) * SECTOR_COUNT) % SECTOR_COUNT)
    is_inner = len(sectors) >= MIN_ENCLOSING_SECTORS
    image = None
    if group.selection.any():
        image = _cut_window(components.isolate(group.selection), expand_box(group.box, 1))
    offset = math.dist(center, (graphic_points.min(axis=0) + graphic_points.max(axis=0) + 1) / 2)
    return Label(group.words, is_inner, group.is_exact, group.text_height, image, offset)


def _select_in_window(components: Components, window: PixelWindow) -> BoolArray:
    """Select the components that have a pixel in `window`."""
    pixel_counts = np.bincount(
        _cut_window(components.label_image, window).ravel(), minlength=len(components.boxes) + 1
    )
    return pixel_counts[1:] > 0


def _select_rules(components: Components, window: PixelWindow) -> BoolArray:
    """Select the components that only cross `window` with horizontal and vertical lines, as a table does."""
    labels = _cut_window(components.label_image, window)
    is_ink = labels > 0
    is_rule = is_ink.all(axis=0) | is_ink.all(axis=1, keepdims=True)
    # Antialiasing leaves a ragged edge beside a rule.
    is_near_rule = cv2.dilate(is_rule.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return np.bincount(labels[~is_near_rule], minlength=len(components.boxes) + 1)[1:] == 0


def _is_in_window(box: Box, text_height: float, window: PixelWindow) -> bool:
    x0, y0, x1, y1 = expand_box(window, MAX_PROTRUSION * text_height)
    return x0 <= box[0] and y0 <= box[1] and box[2] <= x1 and box[3] <= y1


def _cut_window(image: Array, box: Box) -> Array:
    """Return a view of the pixels that `box` touches."""
    x0, y0, x1, y1 = (max(value, 0) for value in box)
    return image[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)]

"""The words in a region of a page: those of its text layer, and those that only OCR can read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, cast

import numpy as np

from docspot.readers.page import Page, PageSize, PixelSize, PixelWindow, TextSpan, compute_pixel_window
from docspot.text.components import Components
from docspot.text.enclosed_text import erase_symbol, read_components, select_enclosed_characters
from docspot.text.ocr import (
    INK_HEIGHT_FRACTION,
    OcrSpan,
    TextLine,
    detect_lines,
    estimate_text_height,
    read_line,
    read_lines,
    recognize_words,
)
from docspot.text.ocr_networks import has_unsupported_letters
from docspot.utils.array_types import Box, FloatArray, GrayImage
from docspot.utils.boxes import (
    compute_box_gaps,
    compute_box_overlaps,
    compute_iou,
    contains_box_centers,
    expand_box,
)

LAYER_SAMPLE_COUNT = 12  # words of a text layer that are compared with their pixels
MAX_LAYER_MISMATCHES = 7  # of those; OCR misreads a few overprinted words of a valid layer too
MIN_WORD_SIMILARITY = 0.8  # an old OCR's "1O4" is below this for 104
CONTEXT_MARGIN = 2.5  # text heights around the searched region, for the further lines of a label
LINE_EXTENSION = 10  # text heights by which a window grows where its border cuts a line
MAX_EXTENSION_COUNT = 2
MIN_SHARED_IOU = 0.75  # of two boxes on one instance
MIN_DUPLICATE_OVERLAP = 0.5  # fraction of the smaller box, for two readings of one word


@dataclass(frozen=True)
class PageWindow:
    """A part of a page's image."""

    components: Components
    origin: tuple[int, int]  # x and y on the page, in px
    pixels_per_unit: FloatArray  # shape (2,)

    def convert_to_pixels(self, box: Box) -> Box:
        """Convert `box` from page units to pixels of this window."""
        return cast(
            Box, tuple((np.reshape(box, (2, 2)) * self.pixels_per_unit - self.origin).ravel().tolist())
        )

    def convert_to_units(self, box: Box) -> Box:
        """Convert `box` from pixels of this window to page units."""
        return cast(
            Box, tuple(((np.reshape(box, (2, 2)) + self.origin) / self.pixels_per_unit).ravel().tolist())
        )

    def convert_words(self, words: Iterable[OcrSpan]) -> list[OcrSpan]:
        return [replace(word, box=self.convert_to_units(word.box)) for word in words]


@dataclass(frozen=True, eq=False)
class PageText:
    """The text sources of one page. Lengths and boxes are in page units."""

    layer: Sequence[TextSpan]
    size: PageSize
    pixel_size: PixelSize
    read_window: Callable[[PixelWindow], GrayImage]
    cache: dict[str, Any] = field(default_factory=dict)  # results of OCR, as values that JSON can hold
    is_vector: bool = False  # whether the page has paths, so that its text layer is no other program's OCR
    _shared_boxes: list[Box] = field(default_factory=list, init=False)

    @classmethod
    def from_page(cls, page: Page) -> PageText:
        def read_window(window: PixelWindow) -> GrayImage:
            return (page.oversized_image or page.image)[window[1] : window[3], window[0] : window[2]]

        return cls(page.text, page.size, page.pixel_size, read_window)

    @property
    def pixels_per_unit(self) -> float:
        return self.pixel_size[0] / self.size[0]

    @cached_property
    def layer_boxes(self) -> FloatArray:
        """Return the boxes, shape (W, 4), of the words in `layer`."""
        return stack_boxes(self.layer)

    @property
    def is_layer_valid(self) -> bool:
        """Return whether the text layer agrees with the pixels. That of an old scan often does not."""
        return not self.layer or self.compute_cached("layer", self._validate_layer)

    def compute_cached[Value](self, key: str, compute: Callable[[], Value]) -> Value:
        """Return the value of `key` in `cache`, and call `compute` for it if there is none."""
        if key not in self.cache:
            self.cache[key] = compute()
        return cast(Value, self.cache[key])

    def load_window(self, box: Box | None) -> PageWindow:
        """Load the pixels of `box`, clipped to the page."""
        window = compute_pixel_window(box, self.size, self.pixel_size)
        components = Components.from_image(self.read_window(window))
        return PageWindow(components, window[:2], np.divide(self.pixel_size, self.size))

    def read_region(self, box: Box | None = None) -> list[TextSpan]:
        """Return the words whose center is in `box`: from a valid text layer if it has any, else by OCR."""
        return self.select_layer_words(box) or self.recognize_region(box)

    def select_layer_words(self, box: Box | None = None) -> list[TextSpan]:
        """Return the words of the text layer whose center is in `box`, or none if the layer is invalid."""
        indices = np.flatnonzero(contains_box_centers(box or (0, 0, *self.size), self.layer_boxes)).tolist()
        return [self.layer[index] for index in indices] if indices and self.is_layer_valid else []

    def recognize_region(self, box: Box | None = None) -> list[TextSpan]:
        """Return the words that OCR reads in `box`, as `OcrSpan`s."""
        window = self.load_window(box)
        return [*window.convert_words(recognize_words(window.components.image))]

    def find_shared_box(self, box: Box) -> Box:
        """Return an earlier argument that nearly equals `box`, or else `box`.

        Symbols with one graphic have slightly different boxes on an instance, and can share its OCR this way.
        """
        if self._shared_boxes:
            [ious] = compute_iou(np.array([box]), np.array(self._shared_boxes))
            if ious.max() >= MIN_SHARED_IOU:
                return self._shared_boxes[ious.argmax()]
        self._shared_boxes.append(box)
        return box

    def recognize_near(self, box: Box, margin: float, text_height: float | None = None) -> list[OcrSpan]:
        """Return the whole lines within `margin` of `box`, and the lines next to those, by OCR."""
        key = self.format_key("near", *box, margin, text_height or 0)
        return self._read_cached(key, lambda: self._recognize_near(box, margin, text_height))

    def recognize_inside(self, box: Box) -> list[OcrSpan]:
        """Return the words inside the symbol whose box is `box`, if they touch no other ink."""

        def recognize() -> list[OcrSpan]:
            window = self.load_window(expand_box(box, 2 / self.pixels_per_unit))
            selection = select_enclosed_characters(window.components, window.convert_to_pixels(box))
            return (
                window.convert_words(read_components(window.components, selection)) if selection.any() else []
            )

        return self._read_cached(self.format_key("inside", *box), recognize)

    def format_key(self, name: str, *lengths: float) -> str:
        """Return a key for `cache`, with `lengths` in pixels."""
        return " ".join([name, *(f"{length * self.pixels_per_unit:.2f}" for length in lengths)])

    def _read_cached(self, key: str, recognize: Callable[[], list[OcrSpan]]) -> list[OcrSpan]:
        rows = self.compute_cached(key, lambda: [astuple(word) for word in recognize()])
        return [OcrSpan(text, tuple(box), *values) for text, box, *values in rows]

    def _recognize_near(self, box: Box, margin: float, text_height: float | None) -> list[OcrSpan]:
        scale = self.pixels_per_unit
        if text_height is None:
            text_height = (
                estimate_text_height(self.load_window(expand_box(box, 2 * margin)).components) / scale
            )
        max_distance = max(margin, CONTEXT_MARGIN * text_height) + CONTEXT_MARGIN * text_height
        region = expand_box(box, max_distance)
        for extension_count in range(MAX_EXTENSION_COUNT + 1):
            window = self.load_window(region)
            if not self._has_unread_ink(window, text_height * scale):
                return []
            components = erase_symbol(window.components, window.convert_to_pixels(box), text_height * scale)
            lines = detect_lines(components.image, text_height * scale)
            line_boxes = np.array(
                [window.convert_to_units(line.compute_ink_box()) for line in lines]
            ).reshape(-1, 4)
            is_near = compute_box_gaps(box, line_boxes) <= max(margin, CONTEXT_MARGIN * text_height)
            # Shape (4,): whether a nearby line may continue beyond each side of the region.
            is_cut = (abs(line_boxes[is_near] - region) < text_height).any(axis=0)
            if not is_cut.any() or extension_count == MAX_EXTENSION_COUNT:
                break
            region = tuple(region + is_cut * np.array([-1, -1, 1, 1]) * LINE_EXTENSION * text_height)
        for near_box in line_boxes[is_near].tolist():
            is_near |= compute_box_gaps(near_box, line_boxes) <= text_height
        near_lines = [line for line, is_line_near in zip(lines, is_near, strict=True) if is_line_near]
        return window.convert_words(read_lines(components, near_lines))

    def _has_unread_ink(self, window: PageWindow, text_height: float) -> bool:
        """Return whether `window` may have text that the text layer lacks. `text_height` is in px."""
        components = window.components
        if not (self.layer and self.is_layer_valid):
            return len(components.boxes) > 0
        has_text_size = (components.sizes > text_height / 2) & (components.sizes < 2 * text_height)
        boxes = components.boxes[components.is_character & components.is_whole & has_text_size]
        centers = ((boxes[:, :2] + boxes[:, 2:]) / 2 + window.origin)[:, None] / window.pixels_per_unit
        is_in_word = (centers >= self.layer_boxes[:, :2]) & (centers <= self.layer_boxes[:, 2:])
        return not is_in_word.all(axis=2).any(axis=1).all()

    def _validate_layer(self) -> bool:
        words = [span for span in self.layer if not has_unsupported_letters(span.text)]
        samples = words[:: max(len(words) // LAYER_SAMPLE_COUNT, 1)][:LAYER_SAMPLE_COUNT]
        mismatch_count = 0
        for index, span in enumerate(samples):
            if mismatch_count + len(samples) - index <= MAX_LAYER_MISMATCHES:
                break
            mismatch_count += self._compare_with_pixels(span) < MIN_WORD_SIMILARITY
        return mismatch_count <= MAX_LAYER_MISMATCHES

    def _compare_with_pixels(self, span: TextSpan) -> float:
        """Return the similarity, from 0 to 1, of a word of the text layer to the OCR of its box."""
        x0, y0, x1, y1 = span.box
        box = expand_box(span.box, min(x1 - x0, y1 - y0) * (1 / INK_HEIGHT_FRACTION - 1) / 2)
        image = self.read_window(compute_pixel_window(box, self.size, self.pixel_size))
        height, width = image.shape
        words = read_line(image, TextLine((width / 2, height / 2), width, height, 0).orient())
        recognized = "".join(word.text for word in words).casefold()
        return SequenceMatcher(None, recognized, span.text.replace(" ", "").casefold()).ratio()


def stack_boxes(spans: Sequence[TextSpan]) -> FloatArray:
    """Return the boxes of N `spans`, with shape (N, 4)."""
    return np.array([span.box for span in spans], float).reshape(-1, 4)


def merge_words(layer: Sequence[TextSpan], recognized: Sequence[OcrSpan]) -> list[TextSpan]:
    """Return `layer` and the `recognized` words that it lacks. Of several readings, the longest is kept."""
    ranked = sorted(recognized, key=lambda word: (-len(word.text), -word.confidence, word.box))
    words = [*layer, *ranked]
    boxes = stack_boxes(words)
    is_kept = np.arange(len(words)) < len(layer)
    for index in range(len(layer), len(words)):
        is_touching = is_kept & (boxes[:, 0] < boxes[index, 2]) & (boxes[:, 2] > boxes[index, 0])
        overlaps = compute_box_overlaps(boxes[index : index + 1], boxes[is_touching])
        is_kept[index] = not (overlaps.intersection > MIN_DUPLICATE_OVERLAP * overlaps.smaller_area).any()
    return [word for word, is_word_kept in zip(words, is_kept, strict=True) if is_word_kept]

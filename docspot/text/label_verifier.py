"""Checks whether a page's hits bear a label: by the text layer, else by OCR, else by the label's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import xxhash

from docspot.readers.page import TextSpan
from docspot.text.enclosed_text import fit_line, select_enclosed_characters
from docspot.text.labels import Label, tokenize
from docspot.text.ocr import (
    MAX_CHARACTER_ASPECT,
    MIN_CONFIDENCE,
    MIN_RELIABLE_HEIGHT,
    OcrSpan,
    TextLine,
    iterate_readings,
)
from docspot.text.page_text import PageText, merge_words, stack_boxes
from docspot.text.pattern_search import SIZE_FACTORS, locate_pattern
from docspot.text.tag_reader import MapFunction
from docspot.text.tags import assign_words, compute_search_margin
from docspot.utils.array_types import BoolArray, Box, FloatArray, GrayImage, IntArray
from docspot.utils.boxes import (
    compute_box_centers,
    compute_box_gaps,
    compute_box_sizes,
    contains_box_centers,
    expand_box,
)

MIN_VETO_CONFIDENCE = 0.9  # of a reading that contradicts the label
MIN_CORRELATION = 0.7  # of the label's pixels with the page; a crossing line lowers it, and noise stays below
MIN_CLEAN_CORRELATION = 0.85  # where no line crosses the text; J correlates with a part of E by less
MIN_SMALL_CORRELATION = 0.8  # for text too small to read, whose few pixels correlate with more by chance
MIN_OVERRIDING_CORRELATION = 0.93  # such text with this correlation is the label, whatever OCR reads
MIN_READ_CORRELATION = 0.4  # from which OCR reads the best match
MIN_COVERAGE = 0.95  # of the label's ink, for a label that lines cross
OFFSET_TOLERANCE = 0.2  # fraction of the hit's shorter side by which an inner label may move outwards
UPSIDE_DOWN_CHARACTERS = str.maketrans("69mwnuze3", "96wmunz3e")


class LabelStatus(IntEnum):
    """What a hit has where the label should be, from the worst to the best."""

    DIFFERENT = 0  # other text
    ABSENT = 1
    SIMILAR = 2  # no legible text, but ink that resembles the label
    MATCHED = 3


@dataclass(frozen=True)
class Candidates:
    """The N hits of one symbol on one page."""

    boxes: FloatArray  # shape (N, 4), in page units
    scales: FloatArray  # shape (N,); page pixels per crop pixel
    angles: FloatArray  # shape (N,); degrees clockwise from the crop
    accepted: BoolArray  # shape (N,); these choose their labels first

    def select(self, rows: IntArray) -> Candidates:
        return Candidates(self.boxes[rows], self.scales[rows], self.angles[rows], self.accepted[rows])


@dataclass(frozen=True)
class LabelVerifier:
    """Looks for `label` at the `hits` of `page`. `map_function` may run each hit's OCR on a thread."""

    page: PageText
    hits: Candidates
    label: Label
    map_function: MapFunction = map

    def verify(self, competitor_labels: Sequence[Label] = ()) -> IntArray:
        """Return each hit's `LabelStatus`. `competitor_labels` are those of symbols with this graphic."""
        if self.label.is_inner:
            return np.fromiter(self.map_function(self._verify_inner, range(len(self.hits.boxes))), np.intp)
        return self._verify_outer(competitor_labels)

    def _verify_inner(self, hit: int) -> int:
        box = self.hits.boxes[hit].tolist()
        indices = np.flatnonzero(contains_box_centers(box, self.page.layer_boxes)).tolist()
        # The box of a slanted hit has corners in which a neighbor's text may stand.
        [center] = compute_box_centers(np.array([box]))
        gaps = (
            compute_box_gaps((*center, *center), self.page.layer_boxes[indices]) * self.page.pixels_per_unit
        )
        max_gap = self._compute_max_offset(hit)
        words = [
            self.page.layer[index].text for index, gap in zip(indices, gaps, strict=True) if gap <= max_gap
        ]
        if self.label.is_in(words, is_exact=True):
            return LabelStatus.MATCHED
        if words and self.label.is_exact and self.page.is_layer_valid:
            return LabelStatus.DIFFERENT
        if self._is_layer_sufficient():
            return LabelStatus.ABSENT
        return self.page.compute_cached(self._format_key("inner", hit), lambda: int(self._read_inner(hit)))

    def _read_inner(self, hit: int) -> LabelStatus:
        box = self.hits.boxes[hit].tolist()
        window = self.page.load_window(expand_box(box, 2 / self.page.pixels_per_unit))
        components = window.components
        selection = select_enclosed_characters(components, window.convert_to_pixels(box))
        status = LabelStatus.ABSENT
        if selection.any() and (line := fit_line(components, selection)):
            status = self._compare_readings(components.isolate(selection), line, hit)
        elif selection.any():
            words = [word.text for word in self.page.recognize_inside(box)]
            if words:
                is_matched = self.label.is_in(words, is_exact=False)
                status = LabelStatus.MATCHED if is_matched else LabelStatus.ABSENT
        is_certain = status == LabelStatus.MATCHED or (
            status == LabelStatus.DIFFERENT and not self._is_small(hit)
        )
        if is_certain or self.label.image is None:
            return status
        return self._search_pixels(components.image, hit, status, is_crossed=not selection.any())[0]

    def _verify_outer(self, competitor_labels: Sequence[Label]) -> IntArray:
        """Assign the words that spell a label to the hits, from costlier sources while some have none."""
        statuses = self._assign_labels(self.page.layer, competitor_labels)
        pending = np.flatnonzero(statuses == LabelStatus.ABSENT).tolist()
        if not pending or self._is_layer_sufficient():
            return statuses
        layer = self.page.layer if self.page.is_layer_valid else []
        if len(layer) < len(self.page.layer):
            pending = list(range(len(statuses)))
        boxes = [self.page.find_shared_box(box) for box in self.hits.boxes[pending].tolist()]
        recognized = [word for words in self.map_function(self._recognize_near, boxes) for word in words]
        words = merge_words(layer, recognized)
        statuses = self._assign_labels(words, competitor_labels)
        if self.label.image is None or (layer and self.label.is_exact):  # a text layer is never illegible
            return statuses

        pending = np.flatnonzero((statuses == LabelStatus.ABSENT) & self.hits.accepted).tolist()
        read_boxes = stack_boxes([word for word in words if _is_reliable(word, self.page.pixels_per_unit)])
        found = self.map_function(lambda hit: self._search_pixels_near(hit, read_boxes), pending)
        return self._assign_labels(
            words + merge_words([], [word for word in found if word]), competitor_labels
        )

    def _assign_labels(self, words: Sequence[TextSpan], competitor_labels: Sequence[Label]) -> IntArray:
        """Give each occurrence of this label or a competitor's to one hit, and return the statuses."""
        own = _find_occurrences(self.label, words)
        occurrences = own + [word for label in competitor_labels for word in _find_occurrences(label, words)]
        word_statuses = [_get_status(word) for word in own] + [LabelStatus.DIFFERENT] * (
            len(occurrences) - len(own)
        )
        word_boxes = stack_boxes(occurrences)
        sizes = compute_box_sizes(word_boxes)
        heights = np.where([len(word.text) > 1 for word in occurrences], sizes.min(axis=1), sizes.max(axis=1))
        statuses = np.full(len(self.hits.boxes), LabelStatus.ABSENT, np.intp)
        is_free = np.ones(len(occurrences), bool)
        for hits in np.flatnonzero(self.hits.accepted), np.flatnonzero(~self.hits.accepted):
            free = np.flatnonzero(is_free)
            for hit, word in assign_words(self.hits.boxes[hits], word_boxes[free], heights[free]).items():
                statuses[hits[hit]] = word_statuses[free[word]]
                is_free[free[word]] = False
        return statuses

    def _is_layer_sufficient(self) -> bool:
        """Return whether OCR is needless: what is text in the example is text in its instances too."""
        is_layer_label = self.label.is_exact and self.label.text_height is not None
        return is_layer_label and self.page.is_vector and bool(self.page.layer) and self.page.is_layer_valid

    def _recognize_near(self, box: Box) -> list[OcrSpan]:
        words = self.page.recognize_near(box, compute_search_margin(box, 0))
        return words + self.page.recognize_inside(box) if self.label.image is None else words

    def _search_pixels_near(self, hit: int, read_boxes: FloatArray) -> OcrSpan | None:
        """Search the hit's surroundings, except `read_boxes`. An illegible word has confidence 0."""
        assert self.label.image is not None
        box = self.hits.boxes[hit].tolist()
        scale = self.hits.scales[hit] / self.page.pixels_per_unit
        margin = compute_search_margin(box, (self.label.text_height or 0) * scale)
        window = self.page.load_window(expand_box(box, margin + max(self.label.image.shape) * scale))
        image = window.components.image.copy()
        for read_box in [box, *read_boxes.tolist()]:
            x0, y0, x1, y1 = (max(round(value), 0) for value in window.convert_to_pixels(read_box))
            image[y0:y1, x0:x1] = window.components.background
        status, label_box = self._search_pixels(image, hit)
        if status < LabelStatus.SIMILAR:
            return None
        return OcrSpan(
            self.label.text, window.convert_to_units(label_box), float(status == LabelStatus.MATCHED), 0
        )

    def _search_pixels(
        self,
        image: GrayImage,
        hit: int,
        status: LabelStatus = LabelStatus.ABSENT,
        *,
        is_crossed: bool = False,
    ) -> tuple[LabelStatus, Box]:
        """Find the label's image in `image`, which is centered on the hit.

        `status` is what OCR has found, and `is_crossed` whether lines may cross an inner label.
        """
        max_offset = self._compute_max_offset(hit) if self.label.is_inner else np.inf
        assert self.label.image is not None and self.label.text_height is not None
        angles = sorted({0, 90, 180, 270, self._get_text_angle(hit)})
        # Text beside a symbol often keeps its size when the symbol is scaled.
        is_resized = not self.label.is_inner and abs(np.log(self.hits.scales[hit])) > np.log(SIZE_FACTORS[-1])
        match = max(
            locate_pattern(image, self.label.image, self.label.text_height, scale, angles, max_offset)
            for scale in (self.hits.scales[hit], *[1] * bool(is_resized))
        )
        if match.correlation >= MIN_READ_CORRELATION and status == LabelStatus.ABSENT:
            [(text, confidence)] = iterate_readings(image, match.line, [match.line.angle])
            status = self._compare_text(text, confidence)
        if status == LabelStatus.MATCHED:
            is_similar = False
        elif self._is_small(hit):
            is_contradicted = status == LabelStatus.DIFFERENT
            is_similar = match.correlation >= (
                MIN_OVERRIDING_CORRELATION if is_contradicted else MIN_SMALL_CORRELATION
            )
        else:
            # Lines across a symbol make its label correlate less, and read as other text.
            is_similar = (
                is_crossed and match.coverage >= MIN_COVERAGE and match.correlation >= MIN_READ_CORRELATION
            )
            is_clean = self.label.is_inner and not is_crossed
            min_correlation = MIN_CLEAN_CORRELATION if is_clean else MIN_CORRELATION
            is_similar |= status == LabelStatus.ABSENT and match.correlation >= min_correlation
        status = LabelStatus.SIMILAR if is_similar else status
        return status, match.line.compute_ink_box()

    def _is_small(self, hit: int) -> bool:
        """Return whether the label is too small for reliable OCR, in the crop or at the hit."""
        height = self.label.text_height
        return height is not None and bool(height * min(self.hits.scales[hit], 1) < MIN_RELIABLE_HEIGHT)

    def _get_text_angle(self, hit: int) -> int:
        """Return the counterclockwise angle of text that rotates with the hit, to the nearest 5 degrees."""
        return round(-self.hits.angles[hit] / 5) * 5 % 360

    def _compute_max_offset(self, hit: int) -> float:
        """Return how far an inner label may be from the hit's center, in px."""
        min_side = compute_box_sizes(self.hits.boxes[hit : hit + 1]).min() * self.page.pixels_per_unit
        return self.label.offset * self.hits.scales[hit] + OFFSET_TOLERANCE * min_side

    def _compare_readings(self, image: GrayImage, line: TextLine, hit: int) -> LabelStatus:
        """Read `line` in each direction that it can have, the usual one first."""
        angles = [line.angle + angle for angle in (0, 180)]
        if max(line.length / line.height, line.height / line.length) < MAX_CHARACTER_ASPECT:
            slants = dict.fromkeys([0, self._get_text_angle(hit) % 90])
            angles = [line.angle + slant + angle for slant in slants for angle in (0, 90, 270, 180)]
        upside_down = "".join(tokenize(self.label.words))[::-1].translate(UPSIDE_DOWN_CHARACTERS)
        statuses = []
        for text, confidence in iterate_readings(image, line, angles):
            statuses.append(self._compare_text(text, confidence))
            if statuses[-1] == LabelStatus.MATCHED:
                return LabelStatus.MATCHED
            if statuses == [LabelStatus.DIFFERENT] and "".join(tokenize([text])) == upside_down:
                break  # an upright 6 is no inverted 9
        return min(statuses)

    def _compare_text(self, text: str, confidence: float) -> LabelStatus:
        """Return MATCHED or DIFFERENT, or ABSENT if the reading `text` decides nothing."""
        if confidence >= MIN_CONFIDENCE and self.label.is_in([text], is_exact=False):
            return LabelStatus.MATCHED
        # Characters that touch a line are missing from the reading.
        is_part = "".join(tokenize([text], False)) in "".join(tokenize(self.label.words, False))
        return (
            LabelStatus.DIFFERENT if confidence >= MIN_VETO_CONFIDENCE and not is_part else LabelStatus.ABSENT
        )

    def _format_key(self, name: str, hit: int) -> str:
        """Return a cache key that covers the label and the hit."""
        label = self.label
        pixels = b"" if label.image is None else label.image.tobytes()
        digest = xxhash.xxh3_64_hexdigest(
            f"{label.words} {label.text_height} {label.offset}".encode(errors="replace") + pixels
        )
        pose = f"{self.hits.scales[hit]:.3f} {self.hits.angles[hit]:.1f}"
        return self.page.format_key(f"{name} {digest} {pose}", *self.hits.boxes[hit])


def _find_occurrences(label: Label, words: Sequence[TextSpan]) -> list[TextSpan]:
    """Return the words that spell `label`, alone or with the words that follow them closely."""
    occurrences = []
    boxes = stack_boxes(words)
    for index, word in enumerate(words):
        is_exact = not isinstance(word, OcrSpan)
        if label.is_in([word.text], is_exact=is_exact):
            occurrences.append(word)
        elif label.is_started_by(word.text, is_exact=is_exact):
            gaps = compute_box_gaps(word.box, boxes)
            near = np.flatnonzero(gaps < compute_box_sizes(boxes[index : index + 1]).max() * len(label.words))
            if label.is_in([words[near_index].text for near_index in near.tolist()], is_exact=is_exact):
                occurrences.append(word)
    return occurrences


def _get_status(word: TextSpan) -> LabelStatus:
    return LabelStatus.SIMILAR if isinstance(word, OcrSpan) and not word.confidence else LabelStatus.MATCHED


def _is_reliable(word: TextSpan, pixels_per_unit: float) -> bool:
    if not isinstance(word, OcrSpan):
        return True
    height = float(compute_box_sizes(np.array([word.box])).min()) * pixels_per_unit
    return word.is_isolated and word.confidence >= MIN_VETO_CONFIDENCE and height >= MIN_RELIABLE_HEIGHT

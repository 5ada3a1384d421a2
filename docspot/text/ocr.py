"""OCR of an image: detects text lines at any angle, recognizes each, and splits it into words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from docspot.readers.page import TextSpan
from docspot.text.components import Components
from docspot.text.ocr_networks import LINE_HEIGHT, RecognizedLine, predict_text_probability, recognize_line
from docspot.utils.array_types import Box, FloatArray, GrayImage
from docspot.utils.boxes import contains_box_centers, expand_box
from docspot.utils.image import resize_by_scale

DETECTION_TEXT_HEIGHT = 14  # px; images are resized to this character height for detection
DETECTION_SCALE_RANGE = 0.2, 3.0
DEFAULT_TEXT_HEIGHT = 20  # px; 2.5 mm at 200 dpi, for an image in which no character is isolated
MAX_TEXT_HEIGHT = 120  # px; 10 mm at 300 dpi
TILE_SIDE = 1024  # px at the detection scale; bounds the network's memory
TILE_MARGIN = 64  # px at the detection scale; context around each tile
CORE_THRESHOLD = 0.3  # the probability at which a pixel belongs to a line's core, as in PP-OCR
MIN_CORE_PROBABILITY = 0.5  # mean over a core, as in PP-OCR
UNCLIP_RATIO = 1.6  # DB's expansion of a core to its line, as in PP-OCR
INK_HEIGHT_FRACTION = 0.55  # of an expanded line's height; the rest is margin
MAX_SNAP_ANGLE = 7  # degrees; a short line's core is too round to measure a smaller slant
MAX_CHARACTER_ASPECT = 1.35  # a line with a lower length to height ratio has no evident direction
MIN_CONFIDENCE = 0.6  # a reading below this is linework
CERTAIN_CONFIDENCE = 0.93  # a reading above this is not tried in further directions
DIRECTION_PENALTY = 0.15  # of confidence, for an unusual direction; 6 and 9 are equally legible
MIN_RELIABLE_HEIGHT = 12  # px; smaller characters are often misread, even with high confidence
INK_BOX_TOLERANCE = 0.6  # text heights by which a word's ink may differ from the network's box

_WORD_PATTERN = re.compile(r"[^\s|_](?:\S*[^\s|_])?")  # a bar at either end is a line that touches the word
_LINEWORK_PATTERN = re.compile(r"[\W_]*(?:[0Oo]+|[1Iil]+)[\W_]*")


@dataclass(frozen=True, slots=True)
class OcrSpan(TextSpan):
    """A recognized word."""

    confidence: float  # 0 to 1
    angle: float  # degrees counterclockwise; 90 reads from bottom to top
    is_isolated: bool = False  # whether its characters touch no other ink, which makes it reliable


@dataclass(frozen=True)
class TextLine:
    """An oriented rectangle around a line of text and its margin, in image pixels."""

    center: tuple[float, float]
    length: float
    height: float
    angle: float  # degrees counterclockwise

    @property
    def axes(self) -> FloatArray:
        """Return the unit vectors, shape (2, 2), along the line and from its top to its bottom."""
        cosine, sine = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return np.array([[cosine, -sine], [sine, cosine]])

    def rotate(self, angle: int) -> TextLine:
        """Return the same rectangle, read in a direction that differs by `angle`, a multiple of 90."""
        length, height = (self.height, self.length) if angle % 180 else (self.length, self.height)
        return TextLine(self.center, length, height, (self.angle + angle) % 360)

    def orient(self) -> TextLine:
        """Return the rectangle in its usual direction: lengthwise, and read from the bottom or the right."""
        line = self.rotate(90) if self.height > MAX_CHARACTER_ASPECT * self.length else self
        return line.rotate(180) if 100 < line.angle <= 280 else line

    def compute_ink_box(self, start: float = 0, stop: float = 1) -> Box:
        """Return the box of the ink between two fractions of the line's length, without the margin."""
        half_height = INK_HEIGHT_FRACTION * self.height / 2
        half_length = max(self.length - self.height, -half_height / 2) / 2 + half_height
        offsets = np.clip((np.array([start, stop]) - 0.5) * self.length, -half_length, half_length)
        corners = self.center + np.array(list(product(offsets, (-half_height, half_height)))) @ self.axes
        (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return x0, y0, x1, y1


def recognize_words(image: GrayImage, text_height: float | None = None) -> list[OcrSpan]:
    """Return the words of a dark-on-light `image`, with boxes in its pixels.

    `text_height` is the typical character height in px. By default it is estimated from `image`.
    """
    components = Components.from_image(image)
    return read_lines(components, detect_lines(image, text_height or estimate_text_height(components)))


def read_lines(components: Components, lines: Iterable[TextLine]) -> list[OcrSpan]:
    """Recognize `lines` of `components.image`, and fit each word's box to its ink."""
    words = []
    for line in lines:
        for word in read_line(components.image, line):
            ink_box = _find_ink_box(components, word.box, INK_HEIGHT_FRACTION * min(line.height, line.length))
            if ink_box or not (len(word.text) == 1 or is_ambiguous_with_linework(word.text)):
                words.append(replace(word, box=ink_box or word.box, is_isolated=ink_box is not None))
    return words


def is_ambiguous_with_linework(text: str) -> bool:
    """Return whether OCR would also read circles, rectangles or straight lines as `text`."""
    return _LINEWORK_PATTERN.fullmatch(text) is not None


def estimate_text_height(components: Components) -> float:
    """Return the median size in px of the components that are shaped like a character."""
    is_character = components.is_character & components.is_whole & (components.sizes <= MAX_TEXT_HEIGHT)
    return float(np.median(components.sizes[is_character])) if is_character.any() else DEFAULT_TEXT_HEIGHT


def detect_lines(image: GrayImage, text_height: float | None = None) -> list[TextLine]:
    """Return the text lines of `image` from top to bottom, each in its most usual reading direction."""
    scale = DETECTION_TEXT_HEIGHT / (text_height or estimate_text_height(Components.from_image(image)))
    resized = resize_by_scale(image, float(np.clip(scale, *DETECTION_SCALE_RANGE)))
    scale = max(resized.shape) / max(image.shape)
    probability = _predict_in_tiles(resized)
    mask = (probability > CORE_THRESHOLD).astype(np.uint8)
    lines = []
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        window = np.s_[y : y + height, x : x + width]
        if min(width, height) >= 3 and probability[window][mask[window] > 0].mean() >= MIN_CORE_PROBABILITY:
            lines.append(_expand_core(contour, scale))
    return sorted(lines, key=lambda line: line.center[::-1])


def read_line(image: GrayImage, line: TextLine) -> list[OcrSpan]:
    """Recognize `line` in its most legible direction. Return no words if it is legible in none."""
    is_square = max(line.length / line.height, line.height / line.length) < MAX_CHARACTER_ASPECT
    best_score, best_words = 0.0, []
    for rank, angle in enumerate((0, 90, 270, 180) if is_square else (0, 180)):
        rotated = line.rotate(angle)
        recognized = recognize_line(_sample_line(image, rotated))
        confidence = _compute_confidence(recognized)
        score = confidence - DIRECTION_PENALTY * (rank > 0) - DIRECTION_PENALTY / 10 * rank
        if confidence >= MIN_CONFIDENCE and score > best_score:
            best_score = score
            best_words = list(_split_words(recognized, rotated))
        if best_score + DIRECTION_PENALTY >= 1 or confidence >= CERTAIN_CONFIDENCE:
            break
    return best_words


def _find_ink_box(components: Components, box: Box, text_height: float) -> Box | None:
    """Return the bounds of the components in a word's `box`, or None if its characters touch other ink."""
    tolerance = INK_BOX_TOLERANCE * text_height
    is_near = components.select_inside(box, tolerance) & (components.areas > 2)
    is_in_word = is_near & contains_box_centers(expand_box(box, tolerance / 4), components.boxes)
    if not is_in_word.any():
        return None
    ink_box = components.compute_bounds(is_in_word)
    return ink_box if abs(np.subtract(ink_box, box)).max() <= tolerance else None


def iterate_readings(
    image: GrayImage, line: TextLine, angles: Iterable[float]
) -> Iterator[tuple[str, float]]:
    """Yield the text of `line` and its confidence, for each of the reading directions in `angles`."""
    for angle in angles:
        offset = (angle - line.angle) % 360
        rotated = line.rotate(round(offset)) if offset % 90 == 0 else replace(line, angle=angle)
        recognized = recognize_line(_sample_line(image, rotated))
        yield recognized.text, _compute_confidence(recognized)


def _predict_in_tiles(image: GrayImage) -> FloatArray:
    probability = np.zeros(image.shape, np.float32)
    for top, left in product(*(range(0, side, TILE_SIDE) for side in image.shape)):
        tile = np.s_[top : top + TILE_SIDE, left : left + TILE_SIDE]
        if image[tile].min() == image[tile].max():
            continue
        y0, x0 = max(top - TILE_MARGIN, 0), max(left - TILE_MARGIN, 0)
        context = image[y0 : top + TILE_SIDE + TILE_MARGIN, x0 : left + TILE_SIDE + TILE_MARGIN]
        probability[tile] = predict_text_probability(context)[top - y0 :, left - x0 :][:TILE_SIDE, :TILE_SIDE]
    return probability


def _expand_core(contour: np.ndarray, scale: float) -> TextLine:
    """Convert the contour of a line's core, in an image that was resized by `scale`, to the line."""
    center, size, clockwise_angle = cv2.minAreaRect(contour)
    angle = -clockwise_angle
    is_axis_aligned = abs((angle + 45) % 90 - 45) < MAX_SNAP_ANGLE and max(size) < 6 * min(size)
    if is_axis_aligned or max(size) < MAX_CHARACTER_ASPECT * min(size):
        x, y, *size_in_pixels = cv2.boundingRect(contour)
        size = size_in_pixels[0] - 1, size_in_pixels[1] - 1
        center, angle = (x + size[0] / 2, y + size[1] / 2), 0
    width, height = size[0] + 2, size[1] + 2  # the contour runs through pixel centers, and PP-OCR dilates
    margin = UNCLIP_RATIO * width * height / (width + height)
    line_center = (center[0] + 0.5) / scale, (center[1] + 0.5) / scale
    return TextLine(line_center, (width + margin) / scale, (height + margin) / scale, angle % 360).orient()


def _sample_line(image: GrayImage, line: TextLine) -> GrayImage:
    """Return `line` upright, with shape (LINE_HEIGHT, width) and full contrast."""
    size = max(round(line.length), 1), max(round(line.height), 1)
    origin = line.center - (np.array(size) - 1) / 2 @ line.axes - 0.5
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    matrix = np.column_stack([line.axes.T, origin])
    upright = cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    resized = resize_by_scale(upright, LINE_HEIGHT / size[1])
    return np.asarray(cv2.normalize(resized, resized, 0, 255, cv2.NORM_MINMAX), np.uint8)


def _compute_confidence(line: RecognizedLine) -> float:
    """Return the mean probability of the letters and digits. Punctuation alone is linework."""
    is_alphanumeric = [character.isalnum() or character == "#" for character in line.text]
    return float(line.confidences[is_alphanumeric].mean()) if any(is_alphanumeric) else 0.0


def _split_words(recognized: RecognizedLine, line: TextLine) -> Iterator[OcrSpan]:
    half_pitch = np.median(np.diff(recognized.positions)) / 2 if len(recognized.text) > 1 else 0.5
    for match in _WORD_PATTERN.finditer(recognized.text):
        first, last = match.start(), match.end() - 1
        start = recognized.positions[first] - half_pitch if first else 0
        stop = recognized.positions[last] + half_pitch if last < len(recognized.text) - 1 else 1
        confidence = float(recognized.confidences[first : last + 1].mean())
        yield OcrSpan(match[0], line.compute_ink_box(start, stop), confidence, line.angle)

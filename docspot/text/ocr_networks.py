"""Runs the PP-OCRv6 networks that the rapidocr package ships: DB text detection and CTC recognition.

rapidocr's own pipeline is not used. It is written for whole documents: it enlarges each image to 736 px and
pads each line to 320 px, which multiplies the cost of a short label, and it can download files.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from docspot.errors import DocspotError
from docspot.utils.array_types import FloatArray, GrayImage, IntArray

if TYPE_CHECKING:
    from docspot.nn.runtime import Session

DETECTION_NETWORK = "PP-OCRv6_det_small.onnx"
RECOGNITION_NETWORK = "PP-OCRv6_rec_small.onnx"
DETECTION_STRIDE = 32  # px; each side of the detection network's input is a multiple of this
LINE_HEIGHT = 48  # px; the height of the recognition network's input
# Latin, Greek and technical signs. Outside them, the network reads squares and crosses as CJK characters.
LAST_LATIN_CODE_POINT = 0x17F
EXTRA_CHARACTERS = "ΩΔΦαβμφ′″≤≥"  # noqa: RUF001


class RecognizedLine(NamedTuple):
    """The N characters of one line image."""

    text: str
    positions: FloatArray  # shape (N,); each character's center, as a fraction of the image's width
    confidences: FloatArray  # shape (N,); probabilities


def predict_text_probability(image: GrayImage) -> FloatArray:
    """Return for each pixel of `image` the probability that it is in the shrunken core of a text line."""
    height, width = image.shape
    padding = (0, -height % DETECTION_STRIDE), (0, -width % DETECTION_STRIDE)
    return _run_network(DETECTION_NETWORK, np.pad(image, padding, constant_values=255))[0, :height, :width]


def recognize_line(image: GrayImage) -> RecognizedLine:
    """Decode an upright line image of shape (LINE_HEIGHT, width) by greedy CTC."""
    class_indices, characters = _load_alphabet()
    probabilities = _run_network(RECOGNITION_NETWORK, image)[:, class_indices]
    best_classes = probabilities.argmax(axis=1)
    steps = np.flatnonzero((best_classes != 0) & (np.diff(best_classes, prepend=0) != 0))
    text = "".join(characters[index] for index in best_classes[steps])
    return RecognizedLine(text, (steps + 0.5) / len(best_classes), probabilities[steps, best_classes[steps]])


def has_unsupported_letters(text: str) -> bool:
    """Return whether `text` has a letter that `recognize_line` cannot return, such as a Cyrillic one."""
    return any(character.isalpha() and not _is_supported(character) for character in text)


def _is_supported(character: str) -> bool:
    return character in EXTRA_CHARACTERS or ord(character[0]) <= LAST_LATIN_CODE_POINT


def _run_network(file_name: str, image: GrayImage) -> FloatArray:
    session = _load_session(file_name)
    batch = np.broadcast_to(image.astype(np.float32) / 127.5 - 1, (1, 3, *image.shape))
    [output] = session.run(None, {session.get_inputs()[0].name: np.ascontiguousarray(batch)})
    return output[0]


@cache
def _load_alphabet() -> tuple[IntArray, list[str]]:
    """Return the indices of the output classes in use, and their characters. The first is the CTC blank."""
    metadata = _load_session(RECOGNITION_NETWORK).get_modelmeta().custom_metadata_map
    characters = ["", *metadata["character"].splitlines(), " "]
    indices = [index for index, character in enumerate(characters) if _is_supported(character)]
    return np.array(indices), [characters[index] for index in indices]


@cache
def _load_session(file_name: str) -> Session:
    from docspot.nn.runtime import load_session  # indexing imports this module, and needs no onnxruntime

    package = find_spec("rapidocr")
    path = Path(package.origin).parent / "models" / file_name if package and package.origin else None
    if path is None or not path.is_file():
        raise DocspotError(
            f"The OCR network {file_name} is missing. Reinstall docspot with its dependencies."
        )
    return load_session(path)

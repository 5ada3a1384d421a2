"""Reads labeled boxes from a COCO file, or from the JSON that `docspot spot` prints."""

import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from docspot.errors import UnreadableFile, build_open_error
from docspot.utils.array_types import Box


class PageName(NamedTuple):
    """Identifies a page across files and operating systems."""

    document: str  # an NFC-normalized path with forward slashes
    page_number: int  # from 1


@dataclass(frozen=True, slots=True)
class LabeledBox:
    """A ground-truth instance, or a detection."""

    symbol: str
    page: PageName
    box: Box  # in fractions of the page's width and height
    score: float = 1.0
    accepted: bool = True


@dataclass(frozen=True)
class GroundTruth:
    """Every instance on `pages`. A hit on one of its label's `lookalikes` is neither true nor false."""

    pages: list[PageName]
    lookalikes: dict[str, list[str]]  # has every label as a key
    instances: list[LabeledBox]


def build_labeled_box(
    symbol: str,
    document: str,
    page_number: int,
    box: Sequence[float],
    page_size: Sequence[float],
    score: float = 1.0,
    accepted: bool = True,
) -> LabeledBox:
    """Normalize `box`, given in the units of `page_size`. Raise ValueError if either is not finite."""
    x0, y0, x1, y1 = (float(value) / float(page_size[index % 2]) for index, value in enumerate(box))
    if not math.isfinite(x0 + y0 + x1 + y1 + sum(map(float, page_size))):
        raise ValueError(f"the box {box} on a page of {page_size} is not finite")
    return LabeledBox(symbol, _build_page_name(document, page_number), (x0, y0, x1, y1), score, accepted)


def read_coco(path: str | os.PathLike[str]) -> GroundTruth:
    """Read a COCO file. An image may have a `page`, a category `lookalikes`, and an annotation a `score`."""
    with _open_text(path, "COCO") as text:
        coco = json.loads(text)
        images = {image["id"]: image for image in coco["images"]}
        labels = {category["id"]: str(category["name"]) for category in coco["categories"]}
        instances = [_parse_annotation(annotation, images, labels) for annotation in coco["annotations"]]
        pages = [_build_page_name(image["file_name"], image.get("page", 1)) for image in images.values()]
        lookalikes = {
            str(category["name"]): list(category.get("lookalikes") or ()) for category in coco["categories"]
        }
    return GroundTruth(pages, lookalikes, instances)


def read_detections(path: str | os.PathLike[str]) -> tuple[dict[str, str], list[LabeledBox]]:
    """Read a saved run: the JSON or JSON Lines of `docspot spot`, or COCO.

    Returns:
        The query of each symbol, and the detections.
    """
    query_sources = {}
    detections = []
    with _open_text(path, "the JSON output of `docspot spot`") as text:
        if text.lstrip().startswith("["):
            records = json.loads(text)
        elif Path(path).suffix.lower() == ".json":
            coco = read_coco(path)
            return {label: label for label in coco.lookalikes}, coco.instances
        else:
            records = (json.loads(line) for line in re.split("[\r\n]", text) if line.strip())
        for record in records:
            symbol = record.get("symbol", record["query"])
            query_sources[symbol] = record["query"]
            detections.append(_parse_hit_record(symbol, record))
    return query_sources, detections


def _parse_annotation(annotation: Any, images: dict[Any, Any], labels: dict[Any, str]) -> LabeledBox:
    if annotation["image_id"] not in images or annotation["category_id"] not in labels:
        raise ValueError(f"annotation {annotation.get('id')} names an image or category that is not listed")
    image = images[annotation["image_id"]]
    x, y, width, height = map(float, annotation["bbox"])
    return build_labeled_box(
        symbol=labels[annotation["category_id"]],
        document=image["file_name"],
        page_number=image.get("page", 1),
        box=(x, y, x + width, y + height),
        page_size=(image["width"], image["height"]),
        score=float(annotation.get("score", 1)),
    )


def _parse_hit_record(symbol: str, record: Any) -> LabeledBox:
    if not isinstance(record["accepted"], bool):
        raise ValueError(f'"accepted" is {record["accepted"]!r}, not true or false')
    return build_labeled_box(
        symbol=symbol,
        document=record["document"],
        page_number=record["page"],
        box=record["box"],
        page_size=record["page_size"],
        score=float(record["score"]),
        accepted=record["accepted"],
    )


def _build_page_name(document: str, page_number: int) -> PageName:
    return PageName(normalize("NFC", document).replace("\\", "/").removeprefix("./"), int(page_number))


@contextmanager
def _open_text(path: str | os.PathLike[str], format_name: str) -> Iterator[str]:
    """Yield a file's text, and convert a parse error in the `with` block to an error that names the file."""
    try:
        content = Path(path).read_bytes()
        yield content.decode(json.detect_encoding(content))
    except OSError as error:
        raise build_open_error(path, error) from None
    except UnicodeDecodeError:
        raise UnreadableFile(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except KeyError as error:
        raise UnreadableFile(
            f"{path} is not {format_name}: it lacks the field {error}. Export it again."
        ) from None
    except (ValueError, TypeError, AttributeError, ZeroDivisionError, RecursionError) as error:
        raise UnreadableFile(f"{path} is not {format_name}: {error}. Export it again.") from None

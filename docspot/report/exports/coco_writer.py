"""A COCO file, for `docspot eval` and labeling tools. Boxes are in pixels."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from docspot.archive.archive import Archive
from docspot.file_types import IMAGE_EXTENSIONS
from docspot.report.page_labels import build_document_labels
from docspot.report.rendering.palette import assign_symbol_colors
from docspot.search.results import Hit, Spotted
from docspot.storage.page_repository import PageInfo


def write_coco(path: Path, spotted: Spotted, archive: Archive) -> list[str]:
    """Write an image per searched page, a category per symbol, and an annotation per accepted hit."""
    hits = spotted.hits
    labels = build_document_labels(hits.pages.values())
    images = {
        page.id: _build_image(image_id, page, labels[page.document])
        for image_id, page in enumerate(hits.pages.values(), 1)
    }
    colors = assign_symbol_colors(hits.queries)
    categories = [
        {"id": index + 1, "name": query.name, "supercategory": "symbol", "color": colors[index]}
        for index, query in enumerate(hits.queries)
    ]
    annotations = [
        _build_annotation(annotation_id, hit, images[hit.page_id], query_index + 1)
        for annotation_id, (hit, query_index) in enumerate(zip(hits, hits.query.tolist(), strict=True), 1)
    ]
    coco = {
        "info": {"description": "Symbols counted by docspot"},
        "licenses": [],
        "images": list(images.values()),
        "categories": categories,
        "annotations": annotations,
    }
    path.write_text(json.dumps(coco), encoding="utf-8")
    return []


def _build_image(image_id: int, page: PageInfo, file_name: str) -> dict[str, Any]:
    """Use a raster file's own pixel size, even if it was analyzed at a lower one; else the working size."""
    is_raster = page.document.suffix.lower() in IMAGE_EXTENSIONS
    width, height = page.page_size if is_raster else page.pixels
    return {
        "id": image_id,
        "file_name": file_name,
        "page": page.page,
        "width": round(width),
        "height": round(height),
    }


def _build_annotation(
    annotation_id: int, hit: Hit, image: dict[str, Any], category_id: int
) -> dict[str, Any]:
    corners = np.reshape(hit.box, (2, 2)) * (image["width"], image["height"]) / hit.page_size
    x, y, width, height = np.append(corners[0], corners[1] - corners[0]).round(2).tolist()
    return {
        "id": annotation_id,
        "image_id": image["id"],
        "category_id": category_id,
        "bbox": [x, y, width, height],
        "area": round(width * height, 2),
        "iscrowd": 0,
        "segmentation": [],
        "score": round(hit.score, 4),
        "attributes": {"tag": hit.tag, "area": hit.area},
    }

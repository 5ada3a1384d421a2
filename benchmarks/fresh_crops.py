"""Copies a labeled dataset with new query crops, to measure how much its scores depend on the crops.

    python benchmarks/fresh_crops.py DATASET OUTPUT_DIRECTORY --seed 4

DATASET contains `pages/`, `truth.json` (COCO) and `queries/LABEL/*.png`. Each query is replaced by a crop
around a random box of its label, including any clutter. If `info.scope` in `truth.json` is "page", the box
is taken from the page that has the query's file stem.
"""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from PIL import Image

from docspot.readers.loader import read_page
from docspot.utils.array_types import FloatArray

MARGIN_RANGE = (0.04, 0.12)  # on each side, as a fraction of the box's width or height


def sample_crop_boxes(
    coco: dict[str, Any], query_paths: list[Path], rng: Random
) -> dict[int, list[tuple[Path, FloatArray]]]:
    """Choose a crop for each query.

    Returns:
        For each COCO image id, its (query path, corners) pairs. The corners have shape (2, 2), as
        [[x0, y0], [x1, y1]] in COCO coordinates.
    """
    image_ids_by_stem = {Path(image["file_name"]).stem: image["id"] for image in coco["images"]}
    category_ids = {category["name"]: category["id"] for category in coco["categories"]}
    is_page_scoped = coco.get("info", {}).get("scope") == "page"
    crops_by_image_id = defaultdict(list)
    for query_path in query_paths:
        category_id = category_ids[query_path.parent.name]
        candidates = [item for item in coco["annotations"] if item["category_id"] == category_id]
        if is_page_scoped:
            candidates = [
                item for item in candidates if item["image_id"] == image_ids_by_stem[query_path.stem]
            ]
        annotation = rng.choice(candidates)
        origin, size = np.reshape(annotation["bbox"], (2, 2))
        margins = np.reshape([rng.uniform(*MARGIN_RANGE) for _ in range(4)], (2, 2)) * size + 0.5
        corners = np.array([origin - margins[0], origin + size + margins[1]])
        crops_by_image_id[annotation["image_id"]].append((query_path, corners))
    return crops_by_image_id


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("output_directory", type=Path, help="must not exist yet")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dataset = options.dataset
    coco = json.loads((dataset / "truth.json").read_bytes())
    coco_images = {image["id"]: image for image in coco["images"]}
    crops_by_image_id = sample_crop_boxes(coco, sorted(dataset.glob("queries/*/*")), Random(options.seed))

    shutil.copytree(dataset / "pages", options.output_directory / "pages")
    shutil.copyfile(dataset / "truth.json", options.output_directory / "truth.json")
    for image_id, crops in crops_by_image_id.items():
        image = read_page(dataset / "pages" / coco_images[image_id]["file_name"]).image
        scale = image.shape[1] / coco_images[image_id]["width"]
        for query_path, corners in crops:
            (x0, y0), (x1, y1) = np.rint(corners * scale).clip(min=0).astype(int)
            output_path = options.output_directory / query_path.relative_to(dataset)
            output_path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image[y0:y1, x0:x1]).save(output_path)


if __name__ == "__main__":
    main()

"""Directories of generated sheets: the samples, annotated sets and PDF archives of any size."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from docspot.synthetic.canvas import Annotation, Sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.diagrams.circuit import generate_circuit
from docspot.synthetic.diagrams.floor_plan import generate_floor_plan
from docspot.synthetic.diagrams.piping import generate_piping_diagram
from docspot.synthetic.rendering import crop_with_margin, rasterize_sheet, render_pdf
from docspot.utils.array_types import GrayImage

_GENERATORS = {
    "floor-plan": generate_floor_plan,
    "circuit": generate_circuit,
    "piping": generate_piping_diagram,
}
DIAGRAM_KINDS = tuple(_GENERATORS)
DPI_BY_EXTENSION = {".pdf": 300, ".png": 300, ".jpg": 200}  # a JPEG is a simulated scan
_SCAN_JPEG_QUALITY = 55
_SAMPLE_SHEETS = {  # file name: kind, seed
    "floor-plan.png": ("floor-plan", 2),
    "circuit.jpg": ("circuit", 1),
    "piping.pdf": ("piping", 1),
}
_SAMPLE_QUERY_LABELS = (
    "door",
    "outlet",
    "ceiling-light",
    "resistor",
    "npn",
    "gate-valve",
    "globe-valve",
    "control-valve",
    "instrument",
)


def generate_sheet(kind: str, seed: int) -> Sheet:
    """Generate the sheet that `kind`, one of `DIAGRAM_KINDS`, and `seed` determine."""
    return _GENERATORS[kind](Random(f"{kind} {seed}"))


def write_pdf_archive(
    output_directory: Path, seeds: Iterable[int], kinds: Sequence[str] = DIAGRAM_KINDS
) -> list[Path]:
    """Write one vector PDF per seed, cycling through `kinds`. It is fast because nothing is rasterized."""
    output_directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for seed in seeds:
        kind = kinds[seed % len(kinds)]
        path = output_directory / f"{kind}-{seed:05}.pdf"
        path.write_bytes(render_pdf(generate_sheet(kind, seed)))
        paths.append(path)
    return paths


def write_annotated_set(
    output_directory: Path, named_sheets: Iterable[tuple[str, Sheet]], query_labels: Sequence[str] = ()
) -> None:
    """Write `pages/`, the COCO file `truth.json`, and one crop per class in `queries/LABEL/`.

    Args:
        output_directory: Created if it is missing.
        named_sheets: Pairs of file name and sheet. Each extension is a key of `DPI_BY_EXTENSION`.
        query_labels: The classes that get a query crop. If empty, every class gets one.
    """
    (output_directory / "pages").mkdir(parents=True, exist_ok=True)
    coco_images: list[dict[str, Any]] = []
    coco_annotations: list[dict[str, Any]] = []
    category_ids: dict[str, int] = {}
    for image_id, (file_name, sheet) in enumerate(named_sheets, 1):
        page_path = output_directory / "pages" / file_name
        dpi = DPI_BY_EXTENSION[page_path.suffix]
        image = _write_page(page_path, sheet, seed=image_id)
        height, width = image.shape
        coco_images.append({"id": image_id, "file_name": file_name, "width": width, "height": height})
        # The legend is drawn first, so reverse order takes the crops from the drawing area.
        for annotation in reversed(sheet.annotations):
            label = annotation.label
            if label not in category_ids and (not query_labels or label in query_labels):
                crop_path = output_directory / "queries" / label / f"{label}.png"
                crop_path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(crop_with_margin(image, annotation.to_pixel_box(dpi))).save(crop_path)
            coco_annotations.append(
                {
                    "id": len(coco_annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids.setdefault(label, len(category_ids) + 1),
                    "bbox": _compute_coco_box(annotation, dpi),
                }
            )
    categories = [
        {"id": category_id, "name": label, "lookalikes": []} for label, category_id in category_ids.items()
    ]
    ground_truth = {"images": coco_images, "categories": categories, "annotations": coco_annotations}
    serialized = json.dumps(ground_truth, separators=(",", ":")) + "\n"
    (output_directory / "truth.json").write_text(serialized, encoding="utf-8")


def write_samples(output_directory: Path) -> None:
    """Write the samples that ship with docspot: an image, a simulated scan and a vector PDF."""
    named_sheets = ((name, generate_sheet(kind, seed)) for name, (kind, seed) in _SAMPLE_SHEETS.items())
    write_annotated_set(output_directory, named_sheets, _SAMPLE_QUERY_LABELS)


def _write_page(path: Path, sheet: Sheet, seed: int) -> GrayImage:
    """Write `sheet` in the format of the extension of `path`, and return its image."""
    dpi = DPI_BY_EXTENSION[path.suffix]
    image = rasterize_sheet(sheet, dpi)
    if path.suffix == ".pdf":
        path.write_bytes(render_pdf(sheet))
    elif path.suffix == ".jpg":
        image = simulate_scan(image, seed)
        Image.fromarray(image).save(path, dpi=(dpi, dpi), quality=_SCAN_JPEG_QUALITY)
    else:
        image = image // 16 * 17  # 16 gray levels look the same and halve the file size
        Image.fromarray(image).save(path, dpi=(dpi, dpi))
    return image


def _compute_coco_box(annotation: Annotation, dpi: float) -> list[float]:
    """Return x, y, width and height in pixels."""
    x0, y0, x1, y1 = annotation.to_pixel_box(dpi)
    return [round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)]

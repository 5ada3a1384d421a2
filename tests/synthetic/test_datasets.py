import json

import numpy as np
import pytest
from PIL import Image

from docspot.resources import SAMPLE_DIRECTORY
from docspot.synthetic.__main__ import app
from docspot.synthetic.datasets import DIAGRAM_KINDS, generate_sheet, write_pdf_archive, write_samples
from docspot.synthetic.rendering import render_pdf


@pytest.mark.parametrize("kind", DIAGRAM_KINDS)
def test_generate_sheet_is_deterministic(kind):
    assert render_pdf(generate_sheet(kind, 5)) == render_pdf(generate_sheet(kind, 5))


@pytest.mark.parametrize("kind", DIAGRAM_KINDS)
def test_generate_sheet_keeps_annotations_inside_sheet(kind):
    for seed in range(8):
        sheet = generate_sheet(kind, seed)
        boxes = np.array([annotation.box for annotation in sheet.annotations])
        assert len(boxes) > 20
        assert (boxes[:, :2] > 0).all()
        assert (boxes[:, 2:] < sheet.size).all()


def test_write_pdf_archive_writes_distinct_files(tmp_path):
    assert len({path.read_bytes() for path in write_pdf_archive(tmp_path, range(12))}) == 12


def test_set_command_writes_every_page_and_one_query_per_category(tmp_path):
    app(["set", str(tmp_path), "--sheets", "2"], standalone_mode=False)
    ground_truth = json.loads((tmp_path / "truth.json").read_bytes())
    page_names = {path.name for path in tmp_path.glob("pages/*")}
    query_labels = {path.stem for path in tmp_path.glob("queries/*/*")}
    assert {image["file_name"] for image in ground_truth["images"]} == page_names
    assert {category["name"] for category in ground_truth["categories"]} == query_labels


def test_write_samples_reproduces_bundled_samples(tmp_path):
    write_samples(tmp_path)
    ground_truth = json.loads((tmp_path / "truth.json").read_bytes())
    assert ground_truth == json.loads((SAMPLE_DIRECTORY / "truth.json").read_bytes())
    crop_paths = list(tmp_path.glob("queries/*/*.png"))
    for crop_path in crop_paths:
        actual = np.array(Image.open(crop_path), int)
        expected = np.array(Image.open(SAMPLE_DIRECTORY / crop_path.relative_to(tmp_path)), int)
        assert abs(actual - expected).mean() < 4
    assert len(crop_paths) == len(list(SAMPLE_DIRECTORY.glob("queries/*/*.png"))) > 0

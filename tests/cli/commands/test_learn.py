import numpy as np
import pytest
from PIL import Image

from docspot import Archive
from docspot.archive import learning
from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.rendering import rasterize_sheet
from docspot.vocabulary.vocabulary import Vocabulary


@pytest.fixture
def blank_path(tmp_path):
    Image.new("L", (50, 40), 255).save(tmp_path / "blank.png")
    return tmp_path / "blank.png"


def test_run_learn_skips_bad_files_and_writes_same_model_for_any_jobs(docspot, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "MAX_PAIRS", 1500)
    sheet_directory = tmp_path / "sheets"
    sheet_directory.mkdir()
    for seed in range(2):
        image = rasterize_sheet(generate_sheet("circuit", seed), 120)
        Image.fromarray(image).save(sheet_directory / f"{seed}.png")
    (sheet_directory / "broken.png").write_bytes(b"not an image")
    result = docspot("learn", sheet_directory, "--out", tmp_path / "a.model", "--jobs", 2)
    assert result.status == 3
    assert "broken.png" in result.errors
    assert "1,500 pairs on 2 pages" in result.output
    learning.learn(sheet_directory, tmp_path / "b.model", jobs=1)
    model_bytes = (tmp_path / "a.model").read_bytes()
    assert model_bytes == (tmp_path / "b.model").read_bytes()
    with Archive.temporary(jobs=1) as archive:
        assert archive.add(sheet_directory / "0.png", model=tmp_path / "a.model").pages == 1
        assert archive.context.vocabulary.to_bytes() == model_bytes


def test_run_learn_rejects_blank_page(docspot, tmp_path, blank_path):
    result = docspot("learn", blank_path, "--out", tmp_path / "model")
    assert result.status == 1
    assert "too few lines" in result.errors
    assert not (tmp_path / "model").exists()


def test_run_learn_does_not_overwrite_drawing(docspot, blank_path):
    original_bytes = blank_path.read_bytes()
    assert docspot("learn", blank_path, "--out", blank_path).status == 2
    assert blank_path.read_bytes() == original_bytes


def test_run_index_rejects_model_with_other_features(docspot, tmp_path, blank_path):
    Vocabulary.learn(np.eye(2), np.zeros(2, bool)).save(tmp_path / "model")
    result = docspot("index", blank_path, "--index", tmp_path / "index", "--model", tmp_path / "model")
    assert result.status == 2
    assert "other features" in result.errors

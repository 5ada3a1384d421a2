import numpy as np
import pytest
from PIL import Image

from docspot import Archive
from docspot.indexing.page_analysis import analyze_page
from docspot.readers.loader import read_page, render_region
from docspot.resources import DEFAULT_MODEL_PATH
from docspot.spotting.detector import Symbol, detect_symbol
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.utils.boxes import compute_box_centers
from docspot.utils.image import convert_to_gray
from docspot.vectorization.tiling import TILE_SIDE
from docspot.vocabulary.vocabulary import Vocabulary
from tests.support.pdf_files import SQUARE, TAG, write_pdf

VALVE = "-6 -4 m 6 4 l 6 -4 l -6 4 l s 0 0 m 0 7 l S -3 7 m 3 7 l S"


def test_read_page_tiles_have_pixels_of_single_image(tmp_path, monkeypatch):
    path = write_pdf(tmp_path / "a.pdf", f"100 200 m 244 272 l S {SQUARE} {TAG}")
    expected = read_page(path)
    monkeypatch.setattr("docspot.readers.page.MAX_WORKING_SIDE", 200)
    monkeypatch.setattr("docspot.readers.oversized.READ_TILE_SIDE", 128)
    page = read_page(path)
    assert (page.pixel_size, page.image.shape, page.dpi, page.notice) == ((600, 300), (75, 150), 300, None)
    assert np.abs(page.oversized_image[:].astype(int) - expected.image).max() <= 4
    assert np.array_equal(page.oversized_image[70:200, 500:530], page.oversized_image[:][70:200, 500:530])
    assert np.array_equal(page.paths.points, expected.paths.points)
    assert render_region(path).shape == (100, 200, 3)


def test_read_page_keeps_pixels_of_long_scan(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 70_000), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png", dpi=(200, 200), compress_level=0)
    page = read_page(tmp_path / "a.png")
    assert (page.pixel_size, page.notice) == ((70_000, 20), None)
    assert np.array_equal(page.oversized_image[:], pixels)
    assert np.array_equal(
        render_region(tmp_path / "a.png", 1, (69_000, 0, 69_050, 20))[..., 0], pixels[:, 69_000:69_050]
    )


def test_render_page_downsamples_oversized_page_without_its_file(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", "15000 10 400 30 re f", MediaBox=[0, 0, 20_000, 50])
    with Archive.open(tmp_path / "a.docspot", jobs=1) as archive:
        archive.add([path])
        path.unlink()
        image = archive.render_page(archive.pages()[0].id)
    assert image.shape == (52, 20_834, 3)
    assert np.flatnonzero(image[26, :, 0] < 128)[[0, -1]] == pytest.approx([15_625, 16_041], abs=1)


def test_analyze_page_finds_symbols_along_roll_plot(tmp_path):
    length = 20 * TILE_SIDE * 72 / 300  # points; 13.9 m
    positions = [30, length / 20, length / 2 + 2, length - 30]  # two are on the borders of tiles
    content = " ".join(f"q 0.5 w 1 0 0 1 {x} 25 cm {VALVE} Q" for x in positions)
    path = write_pdf(tmp_path / "a.pdf", content, MediaBox=[0, 0, length, 50])
    vocabulary = Vocabulary.load(DEFAULT_MODEL_PATH)
    record = analyze_page(read_page(path), vocabulary)
    crop = convert_to_gray(render_region(path, 1, (length - 39, 15, length - 21, 32)))
    symbol = Symbol.from_crops([crop], [], vocabulary)
    matches = detect_symbol(symbol, IndexedPage.from_blobs(record.blobs))
    centers = compute_box_centers(matches.box[matches.score >= 0.5]) * 72 / 300
    assert sorted(centers[:, 0]) == pytest.approx(positions, abs=0.3)

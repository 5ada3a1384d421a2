"""Reads valid third-party files of every format variant. The tests skip if those files are absent."""

import json
from pathlib import Path

import numpy as np
import pytest

from docspot.errors import LockedFile
from docspot.readers.loader import count_pages, read_page, render_region
from docspot.utils.image import convert_to_gray, shrink_to_fit

FORMATS_DIRECTORY = Path(__file__).parents[3] / "shared" / "formats"
pytestmark = pytest.mark.skipif(not FORMATS_DIRECTORY.is_dir(), reason="the conformance files are absent")


@pytest.mark.parametrize("format_name", ["png", "jpeg", "tiff", "pdf"])
def test_read_page_returns_expected_page_counts_and_sizes(format_name):
    manifest = json.loads((FORMATS_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
    expected = {
        name: entry.get("square_pixel_sizes", entry["sizes"])
        for name, entry in manifest.items()
        if name.startswith(format_name) and "refuse" not in entry
    }
    actual = {
        name: [
            list(read_page(FORMATS_DIRECTORY / name, n + 1).size)
            for n in range(count_pages(FORMATS_DIRECTORY / name))
        ]
        for name in expected
    }
    assert len(actual) >= 8
    assert actual == expected


def test_read_page_requires_password_for_encrypted_pdf():
    path = FORMATS_DIRECTORY / "pdf" / "libreoffice-writer-password.pdf"
    with pytest.raises(LockedFile, match="--password"):
        count_pages(path)
    assert read_page(path, 1, "openpassword").image.min() < 50


@pytest.mark.parametrize("orientation", range(2, 9))
def test_read_page_applies_every_exif_orientation(orientation):
    upright, reoriented = (
        shrink_to_fit(read_page(FORMATS_DIRECTORY / f"jpeg/Landscape_{n}.jpg").image, 200)
        for n in (1, orientation)
    )
    assert np.abs(upright.astype(int) - reoriented).mean() < 3


def test_render_region_matches_read_page():
    for path in [*FORMATS_DIRECTORY.glob("tiff/*"), *FORMATS_DIRECTORY.glob("png/t*")]:
        difference = read_page(path).image.astype(int) - convert_to_gray(render_region(path))
        assert np.abs(difference).max() <= 1, path.name

"""`similar` on altered images of indexed sheets, and the files that cache their features."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageColor

from docspot import Archive
from docspot.report.rendering.palette import HIGHLIGHT_COLOR
from docspot.search.originals import feature_cache
from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.rendering import rasterize_sheet, render_pdf

FULL_PAGE = 0, 0, 1, 1


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Index two circuits with the same border and title block, and a floor plan, and cache their features."""
    directory = tmp_path_factory.mktemp("originals")
    sheets = generate_sheet("circuit", 0), generate_sheet("circuit", 1), generate_sheet("floor-plan", 0)
    (directory / "set.pdf").write_bytes(render_pdf(*sheets))
    with Archive.open(directory / "set.docspot", jobs=1) as archive:
        archive.add(directory / "set.pdf")
        archive.similar(archive.pages()[0].id)
        yield archive


@pytest.fixture(scope="module")
def image():
    return rasterize_sheet(generate_sheet("circuit", 1), 120)


@pytest.fixture
def index_copy(archive, tmp_path):
    """Copy the index and its features, without the source drawing."""
    shutil.copytree(f"{archive.path}-features", tmp_path / "set.docspot-features")
    return Path(shutil.copy(archive.path, tmp_path))


def crop_ninth(image):
    height, width = image.shape
    return image[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3]


def photograph_sheet(image):
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    seen_corners = np.float32([[0.2, 0.12], [0.85, 0.2], [0.92, 0.85], [0.1, 0.8]])
    size = np.float32(image.shape[::-1])
    matrix = cv2.getPerspectiveTransform(corners * size, seen_corners * size)
    return simulate_scan(cv2.warpPerspective(image, matrix, image.shape[::-1], borderValue=50), 0)


def list_segment_paths(index_path):
    return list(Path(f"{index_path}-features").iterdir())


def count_computed_pages(archive):
    reports = []
    archive.similar(archive.pages()[0].id, progress=reports.append)
    return len(reports)


@pytest.mark.parametrize(
    ("alter_image", "expected_box", "expected_turn", "expected_mirrored"),
    [
        (crop_ninth, (1 / 3, 1 / 3, 2 / 3, 2 / 3), 0, False),
        (photograph_sheet, FULL_PAGE, 0, False),
        (lambda image: ~np.rot90(image)[:, ::-1], FULL_PAGE, 90, True),
    ],
)
def test_similar_verifies_only_the_original(
    archive, image, alter_image, expected_box, expected_turn, expected_mirrored
):
    best, *others = archive.similar(alter_image(image)).neighbours
    assert (best.page.page, best.turn, best.mirrored) == (2, expected_turn, expected_mirrored)
    assert np.divide(best.box, best.page.page_size * 2) == pytest.approx(expected_box, abs=0.01)
    assert best.distance < min(0.2, others[0].distance)
    assert [other.verified for other in others] == [False, False]


def test_similar_does_not_verify_a_shared_title_block(archive):
    neighbors = archive.similar(rasterize_sheet(generate_sheet("circuit", 2), 100)).neighbours
    assert [neighbor.verified for neighbor in neighbors] == [False] * 3
    assert [neighbor.unrelated for neighbor in neighbors] == [n.distance >= 0.5 for n in neighbors]
    assert neighbors[-1].unrelated


def test_similar_verifies_a_revision_whose_views_were_exchanged(archive, image):
    height, width = image.shape
    revision = image.copy()
    views = np.s_[height // 20 : 4 * height // 5, width // 20 : -width // 20]
    revision[views] = np.roll(image[views], 2 * width // 5, axis=1)
    best = archive.similar(revision).neighbours[0]
    assert (best.page.page, best.verified) == (2, True)


def test_similar_command_reports_box_and_unrelated_pages(index_copy, image, docspot, tmp_path):
    Image.fromarray(crop_ninth(image)).save(query := tmp_path / "part.png")
    result = docspot("similar", query, "-i", index_copy, "--format", "jsonl")
    first, *_, last = map(json.loads, result.output.splitlines())
    assert np.divide(first["box"], first["page_size"] * 2) == pytest.approx(
        [1 / 3] * 2 + [2 / 3] * 2, abs=0.01
    )
    assert (first["verified"], first["unrelated"]) == (True, False)
    assert (last["verified"], last["unrelated"], last["box"]) == (False, True, None)
    lines = docspot("similar", query, "-i", index_copy, "--out", tmp_path / "out").output.splitlines()
    assert "verified" in lines[-3] and "unrelated" in lines[-1]
    first_thumbnail = np.asarray(Image.open(tmp_path / "out" / "similar.png").convert("RGB"))[:, 310:580]
    assert (first_thumbnail == ImageColor.getrgb(HIGHLIGHT_COLOR)).all(axis=2).sum() > 300


def test_pages_like_uses_the_original_of_a_part(archive, image):
    assert archive.pages_like(crop_ninth(image)) == archive.pages_like(archive.pages()[1].id)


def test_features_are_reused_and_follow_removed_pages(index_copy):
    (old_path,) = list_segment_paths(index_copy)
    old_size = old_path.stat().st_size
    with Archive.open(index_copy, jobs=1) as archive:
        assert count_computed_pages(archive) == 0
        archive.remove(archive.pages()[0].document, pages=[3])
        assert count_computed_pages(archive) == 0
    (new_path,) = list_segment_paths(index_copy)
    assert new_path.stat().st_size < old_size


def test_damaged_features_are_computed_again_in_several_segments(index_copy, image, monkeypatch):
    monkeypatch.setattr(feature_cache, "PAGES_PER_SEGMENT", 1)
    (path,) = list_segment_paths(index_copy)
    path.write_bytes(path.read_bytes()[:-8] + b"damaged!")
    with Archive.open(index_copy, jobs=1) as archive:
        assert count_computed_pages(archive) == 3
        assert archive.similar(crop_ninth(image)).neighbours[0].page.page == 2
    assert len(list_segment_paths(index_copy)) == 3 and not path.exists()


def test_similar_works_when_features_cannot_be_written(index_copy, image, caplog):
    shutil.rmtree(f"{index_copy}-features")
    Path(f"{index_copy}-features").touch()
    with Archive.open(index_copy, jobs=1) as archive:
        best = archive.similar(crop_ninth(image)).neighbours[0]
    assert (best.page.page, best.verified) == (2, True)
    assert "cannot be written" in caplog.text

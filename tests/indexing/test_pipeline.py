"""Incremental indexing, unreadable files, and unusual paths, tested through `Archive`."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from PIL import Image

from docspot import Archive
from docspot.errors import BadIndex, UsageError
from docspot.file_types import IGNORE_MARKER
from docspot.indexing import change_detection, pipeline
from docspot.indexing.results import IndexingResult
from docspot.resources import DEFAULT_MODEL_PATH
from tests.support.indexing_helpers import (
    InProcessExecutor,
    draw_valve_crop,
    draw_valve_page,
    find_valve_hits,
    list_page_names,
    read_index_contents,
    write_drawing,
)

EXIF_ORIENTATION_TAG = 0x0112
GRAPH_JSON = json.dumps(
    {"nodes": [{"id": 0, "kind": "C"}, {"id": 1, "kind": "O"}], "edges": [{"source": 0, "target": 1}]}
)
requires_symlinks = pytest.mark.skipif(sys.platform == "win32", reason="symlinks need privileges on Windows")


@pytest.fixture(autouse=True)
def in_process_executor(monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)


@pytest.fixture
def plans(tmp_path):
    write_drawing(tmp_path / "job/plans/a.png", 1)
    write_drawing(tmp_path / "job/plans/sub/b.tif", 2, 3)
    return tmp_path / "job/plans"


@pytest.fixture
def archive(plans):
    with Archive.open(plans.with_name("job.docspot")) as archive:
        archive.add(plans)
        yield archive


def assert_matches_new_index(archive, plans):
    with Archive.temporary() as reference:
        reference.add(plans)
        assert read_index_contents(archive) == read_index_contents(reference)


def test_add_does_not_read_unchanged_files(archive, plans, monkeypatch):
    monkeypatch.delattr(change_detection, "compute_digest")
    monkeypatch.delattr(pipeline, "ProcessPool")
    assert archive.add(plans) == IndexingResult(0, 0, 0, 0, analyzed=0, pages=3, skipped=())


def test_add_analyzes_only_added_and_changed_files(archive, plans):
    write_drawing(plans / "deleted.png", 4)
    archive.add(plans)
    (plans / "deleted.png").unlink()
    write_drawing(plans / "a.png", 5)
    write_drawing(plans / "new.png", 6)
    (plans / "sub/b.tif").rename(plans / "c.tif")
    assert archive.add(plans) == IndexingResult(1, 1, 1, 1, analyzed=2, pages=4, skipped=())
    assert_matches_new_index(archive, plans)
    assert len(find_valve_hits(archive)) == 8


def test_add_does_not_reanalyze_touched_or_swapped_files(archive, plans):
    write_drawing(plans / "z.png", 9)
    archive.add(plans)
    os.utime(plans / "sub/b.tif", (0, 0))
    for source, target in (("a.png", "t"), ("z.png", "a.png"), ("t", "z.png")):
        (plans / source).rename(plans / target)
    assert archive.add(plans).analyzed == 0
    assert_matches_new_index(archive, plans)


def test_add_tracks_file_renamed_by_new_revision(archive, plans):
    (plans / "a.png").rename(plans / "a-old.png")
    write_drawing(plans / "a.png", 7)
    assert archive.add(plans).analyzed == 1
    (plans / "a-old.png").replace(plans / "a.png")
    assert archive.add(plans).analyzed == 0
    assert_matches_new_index(archive, plans)


def test_add_deletes_stale_pages_of_shortened_or_damaged_files(archive, plans):
    write_drawing(plans / "sub/b.tif", 2)
    (plans / "a.png").write_bytes(b"broken")
    archive.add(plans)
    assert list_page_names(archive, plans) == ["sub/b.tif#1"]


def test_add_deduplicates_overlapping_and_relative_paths(archive, plans, monkeypatch):
    monkeypatch.chdir(plans)
    assert archive.add([".", "sub", "sub/../a.png", plans]).analyzed == 0
    assert len(archive.pages()) == 3


def test_add_keeps_documents_of_other_directories(archive, plans, tmp_path):
    archive.add(write_drawing(tmp_path / "other/c.png", 4).parent)
    archive.add(plans / "sub")
    assert len(archive.pages()) == 4


@pytest.mark.parametrize("mount_point_exists", [False, True])
def test_add_keeps_documents_of_missing_or_unmounted_directory(archive, plans, mount_point_exists):
    shutil.rmtree(plans)
    if mount_point_exists:
        plans.mkdir()
    [skipped] = archive.add(plans).skipped
    assert "unmounted" in skipped.reason
    assert len(find_valve_hits(archive)) == 6


@requires_symlinks
def test_add_keeps_documents_behind_broken_directory_symlink(archive, plans, tmp_path):
    (plans / "server").symlink_to(write_drawing(tmp_path / "disk/c.png", 4).parent)
    archive.add(plans)
    shutil.rmtree(tmp_path / "disk")
    assert [skipped.document.name for skipped in archive.add(plans).skipped] == ["server"]
    assert "server/c.png#1" in list_page_names(archive, plans)


@requires_symlinks
def test_add_deduplicates_symlinks_and_cycles(archive, plans):
    (plans / "again").symlink_to(plans / "sub")
    (plans / "sub/loop").symlink_to(plans)
    (plans / "0.png").symlink_to(plans / "a.png")
    assert archive.add(plans).analyzed == 0
    assert list_page_names(archive, plans) == ["a.png#1", "sub/b.tif#1", "sub/b.tif#2"]


def test_add_keeps_pages_of_temporarily_unreadable_file(archive, plans, monkeypatch):
    def raise_permission_error(path):
        raise PermissionError(13, "Permission denied")

    write_drawing(plans / "a.png", 5)
    write_drawing(plans / "new.png", 6)
    with monkeypatch.context() as patch:
        patch.setattr(change_detection, "compute_digest", raise_permission_error)
        assert [skipped.document.name for skipped in archive.add(plans).skipped] == ["a.png", "new.png"]
    assert len(archive.pages()) == 3
    assert archive.add(plans).skipped == ()
    assert_matches_new_index(archive, plans)


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_open_remaps_paths_when_index_moves_with_drawings(archive, plans, tmp_path, transfer):
    archive.close()
    moved = Path(transfer(plans.parent, tmp_path / "else where"))
    (moved / "plans/a.png").unlink()
    with Archive.open(moved / "job.docspot") as archive:
        assert list_page_names(archive, moved) == ["plans/a.png#1", "plans/sub/b.tif#1", "plans/sub/b.tif#2"]
        assert archive.is_source_unchanged(archive.pages()[-1].id)
        assert archive.add(moved / "plans") == IndexingResult(0, 0, 0, 1, analyzed=0, pages=2, skipped=())


def test_open_keeps_paths_when_only_index_moves(archive, plans, tmp_path):
    archive.close()
    with Archive.open(shutil.move(archive.path, tmp_path)) as moved:
        assert all(moved.is_source_unchanged(page.id) for page in moved.pages())
        assert moved.add(plans).analyzed == 0


def test_add_does_not_reanalyze_moved_directory(archive, plans, tmp_path):
    assert archive.add(shutil.move(plans, tmp_path / "new")).analyzed == 0
    assert list_page_names(archive, tmp_path) == ["new/a.png#1", "new/sub/b.tif#1", "new/sub/b.tif#2"]


def test_remove_excludes_documents_and_pages_until_restored(archive, plans):
    assert archive.remove(plans / "a.png").pages == 1
    assert archive.remove(plans / "sub/b.tif", pages=[1]).pages == 1
    (plans / "a.png").rename(plans / "renamed.png")
    write_drawing(plans / "sub/b.tif", 7, 8)
    assert archive.add(plans, retry=True).skipped == ()
    assert list_page_names(archive, plans) == ["sub/b.tif#2"]
    assert [(item.document.name, item.page) for item in archive.info().removed] == [
        ("renamed.png", None),
        ("b.tif", 1),
    ]
    assert archive.add(plans, restore=True).analyzed == 2
    assert_matches_new_index(archive, plans)


def test_remove_changes_nothing_for_unknown_path_or_page(archive, plans):
    assert "not in the index" in archive.remove(plans / "su").skipped[0].reason
    with pytest.raises(UsageError, match="has no page 3"):
        archive.remove(plans / "sub/b.tif", pages=[1, 3])
    assert len(archive.pages()) == 3


def test_add_reports_unreadable_files_and_indexes_others(archive, plans):
    (plans / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    (plans / "model.DWG").write_bytes(b"AC1032")
    with pikepdf.open(write_drawing(plans / "open.pdf", 4)) as pdf:
        pdf.save(plans / "locked.pdf", encryption=pikepdf.Encryption(user="sesame", owner="sesame"))
    result = archive.add(plans)
    assert [skipped.document.name for skipped in result.skipped] == ["broken.pdf", "locked.pdf", "model.DWG"]
    assert all(skipped.reason.startswith(str(skipped.document)) for skipped in result.skipped)
    assert (result.pages, archive.info().unfinished) == (4, 0)
    assert archive.add(plans).skipped == archive.info().skipped == result.skipped

    with Archive.open(archive.path, password="sesame") as unlocked:
        assert unlocked.add(plans).analyzed == 1
    assert b"sesame" not in archive.path.read_bytes()
    [locked] = [page for page in archive.pages() if page.document.name == "locked.pdf"]
    assert archive.render_page(locked.id).min() < 100


@pytest.mark.parametrize(
    ("intensity", "size"), [(255, (300, 200)), (0, (300, 200)), (255, (1, 1)), (0, (900, 1))]
)
def test_add_indexes_page_without_lines(archive, plans, intensity, size):
    Image.new("L", size, intensity).save(plans / "blank.png")
    assert archive.add(plans) == IndexingResult(1, 0, 0, 0, analyzed=1, pages=4, skipped=())
    assert len(find_valve_hits(archive)) == 6


def test_spot_returns_boxes_in_viewer_coordinates(tmp_path):
    """Each file stores the same page with a different orientation, resolution or crop box."""
    upright = draw_valve_page(1)
    rotated = upright.transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6  # display rotated 90 degrees clockwise
    upright.save(tmp_path / "plain.png")
    rotated.save(tmp_path / "photo.jpg", exif=exif, quality=95)
    upright.resize((320, 120), Image.Resampling.BOX).save(tmp_path / "fax.tif", dpi=(200, 100))
    rotated.save(tmp_path / "rotated.pdf", quality=95)
    with pikepdf.open(tmp_path / "rotated.pdf", allow_overwriting_input=True) as pdf:
        pdf.pages[0].Rotate = 90
        pdf.pages[0].CropBox = [0, 0, 240, 320]
        pdf.pages[0].MediaBox = [-50, -70, 300, 400]
        pdf.save()
    with Archive.temporary() as archive:
        archive.add(tmp_path)
        hits = list(archive.spot(draw_valve_crop()).hits)
    expected_boxes = np.array([(20, 25, 83, 78), (199, 135, 262, 188)])
    for name in ("plain.png", "photo.jpg", "fax.tif", "rotated.pdf"):
        boxes = sorted(hit.box for hit in hits if hit.document.endswith(name))
        assert np.array(boxes) == pytest.approx(expected_boxes, abs=4), name


def test_add_preserves_special_characters_in_names(tmp_path):
    file_names = ["a b [rev 2].PNG", "one/plan.png", "two/plan.png", "план 図面 100%.Tiff", "{file} #1?.png"]
    file_names = [name for name in file_names if sys.platform != "win32" or "?" not in name]
    for seed, name in enumerate(file_names):
        write_drawing(tmp_path / "é" / name, seed)
    with Archive.open(tmp_path / "índex #1.docspot") as archive:
        archive.add(tmp_path / "é")
        assert sorted(list_page_names(archive, tmp_path / "é")) == sorted(f"{name}#1" for name in file_names)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows file names that are not valid UTF-8")
def test_add_indexes_name_with_invalid_utf8(archive, plans):
    path = write_drawing(plans / os.fsdecode(b"caf\xe9.png"), 4)
    path.with_suffix(".pdf").write_bytes(b"broken")
    assert archive.add(plans).skipped[0].document == path.with_suffix(".pdf")
    assert path in [page.document for page in archive.pages()]


def test_add_ignores_other_kinds_hidden_files_and_marked_directories(archive, plans):
    (plans / "notes.txt").write_text("notes", encoding="utf-8")
    (plans / "graph.json").write_text(GRAPH_JSON, encoding="utf-8")
    (plans / "._a.png").write_bytes(b"resource fork")
    write_drawing(plans / "hits/overlay.png", 4).with_name(IGNORE_MARKER).touch()
    assert archive.add(plans) == IndexingResult(0, 0, 0, 0, analyzed=0, pages=3, skipped=())


def test_add_does_not_mix_graphs_and_drawings(archive, plans, tmp_path):
    (tmp_path / "graph.json").write_text(GRAPH_JSON, encoding="utf-8")
    assert "this one holds drawings" in archive.add(tmp_path / "graph.json").skipped[0].reason
    with Archive.temporary() as graph_archive:
        assert graph_archive.add(tmp_path / "graph.json").pages == 1
        assert "holds no graphs" in graph_archive.add(plans).skipped[0].reason
        assert graph_archive.info().pages == 1


def test_add_keeps_stored_model(archive, plans, tmp_path, monkeypatch):
    other_model = tmp_path / "other.model"
    other_model.write_bytes(b"not a model")
    monkeypatch.setattr(pipeline, "DEFAULT_MODEL_PATH", other_model)
    write_drawing(plans / "new.png", 4)
    assert archive.add(plans).analyzed == 1
    assert archive.add(plans, model=DEFAULT_MODEL_PATH).pages == 4
    with pytest.raises(UsageError, match="another model"):
        archive.add(plans, model=other_model)
    with (
        Archive.temporary() as empty_archive,
        pytest.raises(BadIndex, match=r"other\.model is not a docspot model"),
    ):
        empty_archive.add(plans, model=other_model)


def test_render_page_uses_index_after_file_changes(archive, plans):
    page = archive.pages()[0]
    box = (10, 20, 110, 90)
    source_image = archive.render_page(page.id, box)
    assert np.array_equal(source_image[..., 0], np.asarray(draw_valve_page(1).crop(box)))
    write_drawing(plans / "a.png", 30)
    assert not archive.is_source_unchanged(page.id)
    assert np.abs(archive.render_page(page.id, box).astype(int) - source_image).mean() < 5


def test_add_reports_progress_up_to_total(plans):
    reports = []
    with Archive.temporary() as archive:
        archive.add(plans, progress=reports.append)
    assert [(report.done, report.total) for report in reports if report.stage == "indexing"][-1] == (3, 3)

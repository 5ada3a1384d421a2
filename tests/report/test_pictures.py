from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from docspot.errors import UsageError
from docspot.readers.loader import EXPORT_CREATOR
from docspot.report.pictures import write_pictures
from docspot.report.png_writer import write_png
from docspot.report.rendering.contact_sheet import render_contact_sheet, render_thumbnails
from docspot.report.rendering.overlay import render_overlay
from docspot.report.rendering.palette import NEAR_MISS_COLOR, PALETTE, parse_color
from tests.support.factories import make_hits, make_page_info, make_result
from tests.support.synthetic_pages import (
    DPI,
    add_symbol,
    build_index,
    make_base_sheet,
    make_grid_positions,
    make_sheet,
    save_drawing,
    select_annotations,
)


def find_color_bounds(image, color):
    """Return the bounding box of the pixels that are close to `color`."""
    rows, columns = np.nonzero(abs(image.astype(int) - parse_color(color)).max(axis=2) < 70)
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pictures")
    names = "east/Plan é.png", "west/Plan é.png", "contact-sheet.png", "a.b.png", "a-b.png"
    with build_index(
        directory, *(save_drawing(directory / name, make_sheet(["outlet"])) for name in names)
    ) as archive:
        yield archive


def make_one_hit_per_page(pages):
    return make_result(
        make_hits(pages, [(130, 130, 200, 200)] * len(pages), page_id=[page.id for page in pages])
    )


def test_render_overlay_keeps_small_hits_visible_on_a0_page():
    size = 3370, 2384
    hits = make_hits(
        [make_page_info(1, "a.pdf", size=size)],
        [(1000, 500, 1006, 506), (2000, 900, 2006, 906)],
        score=[0.9, 0.3],
    )
    overlay = render_overlay(np.full((4245, 6000, 3), 255, np.uint8), size, hits)
    on_screen = cv2.resize(overlay, (1348, 954), interpolation=cv2.INTER_AREA)
    for color, (x, y) in ((PALETTE[0], (401, 201)), (NEAR_MISS_COLOR, (801, 361))):
        assert find_color_bounds(on_screen, color) == pytest.approx((x - 6, y - 6, x + 6, y + 6), abs=2)


def test_render_overlay_uses_query_color_at_page_border():
    hits = make_hits([make_page_info(1, "a.png")], [(90, 40, 100, 50)])
    hits = replace(hits, queries=(replace(hits.queries[0], colour="#008000"),))
    overlay = render_overlay(np.full((200, 400, 3), 255, np.uint8), (100, 50), hits)
    assert find_color_bounds(overlay, "#008000") == pytest.approx((357, 157, 399, 199), abs=2)


def test_render_thumbnails_undoes_rotation_and_reflection(tmp_path):
    sheet = make_base_sheet(4)
    for position, pose in zip(
        make_grid_positions(4), [(0, False), (90, False), (90, True), (180, True)], strict=True
    ):
        add_symbol(sheet, "pump", position, *pose)
    instances = select_annotations(sheet, "pump")
    with build_index(tmp_path, save_drawing(tmp_path / "a.png", sheet)) as archive:
        poses = {
            "angle": [instance.angle for instance in instances],
            "mirrored": [instance.mirrored for instance in instances],
        }
        hits = make_hits(archive.pages(), [instance.to_pixel_box(DPI) for instance in instances], **poses)
        first, *others = (image.ravel() for image in render_thumbnails(archive, list(hits)))
    assert all(np.corrcoef(first, other)[0, 1] > 0.8 for other in others)


def test_render_contact_sheet_limits_height(archive):
    hits = make_hits(archive.pages(), [(130, 130, 200, 200)] * 5000)
    assert 1000 < len(render_contact_sheet(archive, make_result(hits))) < 20_000


def test_write_pictures_uses_unique_file_names(archive, tmp_path):
    paths = write_pictures(archive, make_one_hit_per_page(archive.pages()), tmp_path)
    assert len(set(paths)) == len(list(tmp_path.glob("*.png"))) == 6
    assert {"contact-sheet.png", "east-Plan é-png.png"} <= {path.name for path in paths}
    assert find_color_bounds(np.array(Image.open(paths[1]))[:400], PALETTE[0]) == pytest.approx(
        (127, 127, 203, 203), abs=2
    )


def test_write_pictures_replaces_only_previous_output(archive, tmp_path):
    write_pictures(archive, make_one_hit_per_page(archive.pages()), tmp_path)
    (tmp_path / "user.png").write_bytes(b"kept")
    paths = write_pictures(archive, make_one_hit_per_page(archive.pages()[:1]), tmp_path)
    assert set(tmp_path.glob("*.png")) == {*paths, tmp_path / "user.png"}


def test_write_pictures_rejects_directory_with_drawings(archive):
    with pytest.raises(UsageError, match="--out"):
        write_pictures(archive, make_one_hit_per_page(archive.pages()), archive.path.parent)


def test_write_pictures_output_is_not_indexed(archive, tmp_path):
    write_pictures(archive, make_one_hit_per_page(archive.pages()), tmp_path / "hits")
    drawing = save_drawing(tmp_path / "plan.png", make_sheet(["outlet"]))
    with build_index(tmp_path, tmp_path) as second_archive:
        assert [page.document for page in second_archive.pages()] == [drawing.resolve()]


def test_write_png_stores_pixels_and_creator(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    write_png(tmp_path / "image.png", pixels)
    with Image.open(tmp_path / "image.png") as image:
        assert image.info["Software"] == EXPORT_CREATOR
        assert np.array_equal(image, pixels)

import cv2
import ezdxf
import numpy as np
import pytest
from PIL import Image

from docspot.errors import UnreadableFile
from docspot.readers.loader import count_pages, read_page
from docspot.readers.page import PEN_FILLED, PEN_TEXT, PEN_UP


def make_framed_drawing(unit=1.0):
    drawing = ezdxf.new()
    corners = np.array([(0, 0), (200, 0), (200, 100), (0, 100)]) * unit
    drawing.modelspace().add_lwpolyline(corners, close=True)
    drawing.modelspace().add_circle((20 * unit, 20 * unit), 5 * unit, {"color": 2})
    return drawing


def save_and_read(drawing, path, **options):
    drawing.saveas(path, **options)
    return read_page(path)


def test_read_page_is_independent_of_units_and_binary_format(tmp_path):
    expected = save_and_read(make_framed_drawing(), tmp_path / "a.dxf").image
    assert expected.min() < 60
    assert np.array_equal(save_and_read(make_framed_drawing(), tmp_path / "b.DXF", fmt="bin").image, expected)
    assert (
        np.abs(
            save_and_read(make_framed_drawing(1000), tmp_path / "c.dxf").image.astype(int) - expected
        ).mean()
        < 0.1
    )


def test_read_page_returns_block_attribute_as_text_span(tmp_path):
    drawing = make_framed_drawing()
    drawing.blocks.new("BUBBLE").add_attdef("TAG", (0, 0), height=8)
    drawing.modelspace().add_blockref("BUBBLE", (120, 70)).add_auto_attribs({"TAG": "FT-101"})
    page = save_and_read(drawing, tmp_path / "a.dxf")
    [span] = page.text
    x0, y0, x1, y1 = (round(coordinate * page.image.shape[1] / page.size[0]) for coordinate in span.box)
    rows, columns = np.nonzero(page.image[y0 - 9 : y1 + 9, x0 - 9 : x1 + 9] < 160)
    assert span.text == "FT-101"
    assert [columns.min(), rows.min()] == pytest.approx([9, 9], abs=3)
    assert [columns.max(), rows.max()] == pytest.approx([x1 - x0 + 9, y1 - y0 + 9], abs=3)


def test_read_page_ignores_referenced_image(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "other.png")
    drawing = make_framed_drawing()
    drawing.modelspace().add_image(
        drawing.add_image_def(str(tmp_path / "other.png"), (8, 8)), (50, 10), (80, 80)
    )
    page = save_and_read(drawing, tmp_path / "a.dxf")
    assert (page.image < 128).mean() < 0.03
    assert "not read" in page.notice


@pytest.mark.parametrize("line_terminator", [b"\r\n", b"\r", b"  \n"])
def test_read_page_accepts_any_line_terminator(tmp_path, line_terminator):
    expected = save_and_read(make_framed_drawing(), tmp_path / "a.dxf").image
    content = line_terminator.join((tmp_path / "a.dxf").read_bytes().splitlines())
    assert np.array_equal(read_page("b.dxf", content=content).image, expected)


def test_read_page_rejects_truncated_file(tmp_path):
    make_framed_drawing().saveas(tmp_path / "a.dxf")
    with pytest.raises(UnreadableFile, match="its end is missing"):
        read_page("b.dxf", content=(tmp_path / "a.dxf").read_bytes().partition(b"CIRCLE")[0])


def test_read_page_uses_layout_when_model_space_is_empty(tmp_path):
    drawing = ezdxf.new()
    drawing.layout("Layout1").add_circle((50, 50), 10)
    assert save_and_read(drawing, tmp_path / "a.dxf").image.min() < 60


def test_read_page_returns_blank_page_without_entities(tmp_path):
    assert save_and_read(ezdxf.new(), tmp_path / "a.dxf").image.min() == 255


def add_discs(layout, count, origin=(0, 0), **attributes):
    """Add a row of references to a block with a circle of diameter 10 around a solid square."""
    if "DISC" not in layout.doc.blocks:
        block = layout.doc.blocks.new("DISC")
        block.add_circle((0, 0), 5, {"color": 0})
        block.add_hatch(color=0).paths.add_polyline_path([(-2, -2), (2, -2), (2, 2), (-2, 2)])
    for index in range(count):
        layout.add_blockref("DISC", (origin[0] + 30 * index, origin[1]), dxfattribs=attributes)


def count_discs(page, diameter_range=(30, 110)):
    """Count the connected components that are as wide as high, with a size in `diameter_range` pixels."""
    stats = cv2.connectedComponentsWithStats((page.image < 128).astype(np.uint8))[2][1:]
    return sum(
        abs(w - h) <= 2 and diameter_range[0] < w < diameter_range[1] and area < w * h / 2
        for *_, w, h, area in stats
    )


@pytest.mark.parametrize(
    "add_stray",
    [
        lambda space: space.add_line((500_000, 0), (500_020, 0)),
        lambda space: space.add_point((-3e9, 7e9)),
        lambda space: space.add_line((0, -50), (4e6, -3e6)),
        lambda space: space.add_xline((1e7, 1e7), (0, 1)),
        lambda space: space.add_line((1e20, 1e20), (1e20, 1e20)),
    ],
)
def test_read_page_keeps_scale_despite_distant_entity(tmp_path, add_stray):
    drawing = ezdxf.new()
    add_discs(drawing.modelspace(), 8)
    add_stray(drawing.modelspace())
    page = save_and_read(drawing, tmp_path / "a.dxf")
    assert count_pages(tmp_path / "a.dxf") == 1
    assert count_discs(page) == 8
    assert page.image.size < 10**7


def test_read_page_shows_distant_plans_side_by_side(tmp_path):
    drawing = ezdxf.new()
    add_discs(drawing.modelspace(), 3)
    add_discs(drawing.modelspace(), 4, (5e6, 4e6))
    drawing.modelspace().add_text("B", height=5).set_placement((5e6, 4e6 + 10))
    page = save_and_read(drawing, tmp_path / "a.dxf")
    assert count_discs(page) == 7
    assert "2 parts" in page.notice
    x0, y0, x1, y1 = np.round(np.array(page.text[0].box) * page.dpi / 96).astype(int)
    assert page.image[y0:y1, x0:x1].min() < 60


@pytest.mark.parametrize("attributes", [{"color": 255}, {"true_color": 0xFFFFFF}, {"true_color": 0xFFFFDD}])
def test_read_page_plots_white_in_black(tmp_path, attributes):
    images = []
    for entity_attributes in {"color": 7}, attributes:
        drawing = make_framed_drawing()
        add_discs(drawing.modelspace(), 3, (60, 50), **entity_attributes)
        images.append(save_and_read(drawing, tmp_path / "a.dxf").image)
    assert np.array_equal(*images)


@pytest.mark.parametrize("kind", ["hatch", "wipeout"])
def test_read_page_keeps_masks_white(tmp_path, kind):
    drawing = make_framed_drawing()
    corners = [(10, 10), (40, 10), (40, 40), (10, 40)]
    if kind == "hatch":
        drawing.modelspace().add_hatch(color=255).paths.add_polyline_path(corners)
    else:
        drawing.modelspace().add_line((0, 0), (200, 0), {"color": 255})
        drawing.modelspace().add_wipeout(corners)
    assert save_and_read(drawing, tmp_path / "a.dxf").image[70:-70, 70:-70].min() == 255


def test_read_page_returns_each_layout_with_own_content_without_viewports(tmp_path):
    drawing = ezdxf.new()
    add_discs(drawing.modelspace(), 2)
    views_only = drawing.layout("Layout1")
    viewport = views_only.add_viewport((100, 100), (200, 100), (0, 0), 100, status=2)
    viewport.dxf.clipping_boundary_handle = views_only.add_circle((100, 100), 50).dxf.handle
    for name, count in ("E-101", 3), ("E-102", 4):
        add_discs(drawing.layouts.new(name), count)
        drawing.layout(name).add_viewport((100, 100), (200, 100), (0, 0), 100, status=2)
    drawing.layers.add("HIDDEN").off()
    drawing.layouts.new("Hidden").add_line((0, 0), (9, 9), {"layer": "HIDDEN"})
    drawing.saveas(tmp_path / "a.dxf")
    pages = [read_page(tmp_path / "a.dxf", n + 1) for n in range(count_pages(tmp_path / "a.dxf"))]
    assert [(page.label, count_discs(page, (30, 200))) for page in pages] == [
        ("Model", 2),
        ("E-101", 3),
        ("E-102", 4),
    ]


def test_read_page_returns_paths_of_blocks_in_drawing_order(tmp_path):
    drawing = ezdxf.new()
    add_discs(drawing.modelspace(), 2)
    drawing.modelspace().add_text("AB", height=4).set_placement((10, 0))
    page = save_and_read(drawing, tmp_path / "a.dxf")
    points, pens = page.paths.points, page.paths.pens
    circle_pen = pens[1]
    assert pens[np.flatnonzero(pens == PEN_UP) + 1].tolist() == [circle_pen, circle_pen + PEN_FILLED] * 2 + [
        PEN_TEXT
    ]
    columns, rows = points[:-2].astype(int).T
    assert cv2.erode(page.image, np.ones((3, 3)))[rows, columns].max() < 100


def test_read_page_draws_points_and_transparent_fills(tmp_path):
    drawing = make_framed_drawing()
    drawing.modelspace().add_point((50, 50))
    hatch = drawing.modelspace().add_hatch(color=7)
    hatch.paths.add_polyline_path([(120, 10), (180, 10), (180, 90), (120, 90)])
    hatch.transparency = 0.75
    image = save_and_read(drawing, tmp_path / "a.dxf").image
    row = image[len(image) // 2 - 2 : len(image) // 2 + 3].min(axis=0)
    assert row[80 : len(row) // 2].min() < 100
    assert int(row[len(row) * 7 // 10]) == pytest.approx(191, abs=2)

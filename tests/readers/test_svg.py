import base64
import io

import cv2
import numpy as np
import pytest
from PIL import Image

from docspot.errors import UnreadableFile
from docspot.readers import vector_page
from docspot.readers.loader import read_page, render_region
from docspot.readers.page import PEN_DASHED, PEN_FILLED, PEN_TEXT, PEN_UP

SVG_START_TAG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
SQUARE = '<rect x="10" y="10" width="20" height="10"/>'


def write_svg(path, body, size='width="96" height="48"', prolog="", encoding="utf-8"):
    path.write_text(f"{prolog}{SVG_START_TAG} {size}>{body}</svg>", encoding=encoding)
    return path


def make_black_png():
    buffer = io.BytesIO()
    Image.new("L", (8, 8)).save(buffer, "PNG")
    return buffer.getvalue()


def make_embedded_image(media_type, content):
    encoded = base64.b64encode(content).decode()
    return f'<image width="96" height="48" href="data:{media_type};base64,{encoded}"/>'


@pytest.mark.parametrize(
    "size",
    [
        'width="96" height="48"',
        'width="25.4mm" height="36pt" viewBox="0 0 96 48"',
        'viewBox="0,0,96,48" width="100%" height="100%"',
        'viewBox="0 0 96 48" width="1in"',
    ],
)
def test_read_page_converts_size_to_css_pixels(tmp_path, size):
    path = write_svg(tmp_path / "a.svg", SQUARE, size)
    page = read_page(path)
    assert (page.size, page.image.shape) == ((96, 48), (150, 300))
    assert render_region(path, 1, (10, 10, 30, 20)).mean() < 10
    assert (page.image < 128).mean() == pytest.approx(200 / (96 * 48), rel=0.05)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_read_page_is_independent_of_encoding(tmp_path, encoding):
    body = '<text x="5" y="30" font-family="No Such Font">Ø12</text>'
    expected = read_page(write_svg(tmp_path / "a.svg", body)).image
    assert expected.min() < 50
    assert np.array_equal(read_page(write_svg(tmp_path / "b.svg", body, encoding=encoding)).image, expected)


def test_read_page_renders_bands_without_seams(tmp_path, monkeypatch):
    path = write_svg(tmp_path / "a.svg", SQUARE)
    expected = read_page(path).image
    monkeypatch.setattr(vector_page, "BAND_PIXELS", 300 * 50)
    assert np.array_equal(read_page(path).image, expected)


def test_read_page_renders_embedded_image(tmp_path):
    assert (
        read_page(
            write_svg(tmp_path / "a.svg", make_embedded_image("image/png", make_black_png()))
        ).image.min()
        == 0
    )


@pytest.mark.parametrize(
    "link",
    [
        '<image width="96" height="48" href="{}"/>',
        '<image width="96" height="48" xlink:href="{}"/>',
        '<filter id="f"><feImage href="{}"/></filter><path d="M0 0h96v48z" filter="url(#f)"/>',
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_read_page_ignores_linked_files(tmp_path, link, nested):
    (tmp_path / "other.png").write_bytes(make_black_png())
    path = write_svg(tmp_path / "a.svg", link.format(tmp_path / "other.png"))
    if nested:
        write_svg(path, make_embedded_image("image/svg+xml", path.read_bytes()))
    page = read_page(path)
    assert page.image.min() == 255
    assert nested or "not read" in page.notice


def test_read_page_allows_internal_and_rejects_external_entities(tmp_path):
    (tmp_path / "other.txt").write_text(SQUARE, encoding="utf-8")
    internal_path = write_svg(tmp_path / "a.svg", "&e;", prolog=f"<!DOCTYPE svg [<!ENTITY e '{SQUARE}'>]>")
    assert read_page(internal_path).image.min() == 0
    external_path = write_svg(
        tmp_path / "b.svg", "&e;", prolog='<!DOCTYPE svg [<!ENTITY e SYSTEM "other.txt">]>'
    )
    with pytest.raises(UnreadableFile, match="includes another file"):
        read_page(external_path)


def test_read_page_accepts_standard_doctype_without_loading_dtd(tmp_path):
    doctype = '<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd">'
    (tmp_path / "svg11.dtd").write_text("not a DTD", encoding="utf-8")
    assert read_page(write_svg(tmp_path / "a.svg", SQUARE, prolog=doctype)).image.min() == 0


def test_read_page_rejects_exponential_entity_expansion(tmp_path):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    path = write_svg(
        tmp_path / "a.svg", "<text>&e9;</text>", prolog=f'<!DOCTYPE svg [<!ENTITY e0 "ha">{levels}]>'
    )
    with pytest.raises(UnreadableFile, match="not well-formed"):
        read_page(path)


def read_svg(body, attributes='width="96" height="48"'):
    return read_page("a.svg", content=f"{SVG_START_TAG} {attributes}>{body}</svg>".encode())


def make_line(attributes):
    return f'<path d="M10 24H80" stroke-width="2" {attributes}/>'


def compute_ink_box(page):
    """Return the bounding box of the dark pixels in page units."""
    rows, columns = np.nonzero(page.image < 160)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * 96 / page.dpi


@pytest.mark.parametrize(
    ("attributes", "body"),
    [
        ("", make_line('stroke="red" style="stroke: light-dark(rgb(0, 0, 0), rgb(255, 255, 255))"')),
        ('style="color-scheme: dark"', make_line('style="stroke: light-dark(#fff, var(--dark, #000))"')),
        ('style="--ink: var(--black); --black: #000"', make_line('stroke="var(--ink)"')),
        ('style="--a: var(--b); --b: var(--a)"', make_line('stroke="var(--a, black)"')),
        ('stroke="black"', make_line('style="stroke: var(--undefined)"')),
        ("", f'<defs>{make_line("id='a' stroke='var(--ink)'")}</defs><use href="#a" style="--ink: #000"/>'),
        (
            "",
            "<style>:root{--ink:rgb(0 0 0 / 100%)} svg > .a{stroke:var(--ink)}</style>"
            + make_line('class="a"'),
        ),
        (
            "",
            "<style>path{stroke:#000 !important} #a{stroke:red}</style>"
            + make_line('id="a" style="stroke:red"'),
        ),
        (
            "",
            "<style>@media screen{path{stroke:oklch(0 0 0)}} "
            "@media (prefers-color-scheme: dark){path{stroke:red}}</style>" + make_line(""),
        ),
        ('style="color: #000"', make_line('stroke="currentColor"')),
        ('style="background: #000"', make_line('stroke="#fff"')),
        ("", "<style>svg{background-color:#000}</style>" + make_line('stroke="#fff"')),
        ("", '<rect width="100%" height="100%"/>' + make_line('stroke="#fff"')),
        ("", make_line('stroke="#fff"')),
        ("", '<path d="M0 0H70" stroke="#000" stroke-width="2" style="transform: translate(10px, 24px)"/>'),
    ],
)
def test_read_page_resolves_css_as_browser_does(attributes, body):
    expected = read_svg(make_line('stroke="black"'))
    page = read_svg(body, f'width="96" height="48" {attributes}')
    assert np.abs(page.image.astype(int) - expected.image).max() <= 2
    assert page.paths.pens.tolist() == expected.paths.pens.tolist() == [PEN_UP, 4]


def test_read_page_keeps_blue_visible_on_dark_background():
    page = read_svg(make_line('stroke="blue"'), 'width="96" height="48" style="background-color: #212830"')
    assert page.image[0, 0] == 255
    assert page.image.min() < 128


@pytest.mark.parametrize("transform", ["scale(0.01)", "scale(10)", "scale(0.01 10)"])
def test_read_page_applies_non_scaling_stroke(transform):
    scales = [float(value) for value in transform[6:-1].split()]
    x, y = 1 / scales[0], 1 / scales[-1]
    rect = f'<rect id="a" x="{10 * x}" y="{10 * y}" width="{40 * x}" height="{20 * y}"/>'
    page = read_svg(
        f"<style>rect{{vector-effect:non-scaling-stroke}}</style><defs>{rect}</defs>"
        f'<use href="#a" transform="{transform}" fill="none" stroke="black" stroke-width="2"/>'
    )
    expected = read_svg(
        '<rect x="10" y="10" width="40" height="20" fill="none" stroke="black" stroke-width="2"/>'
    )
    assert np.abs(page.image.astype(int) - expected.image).mean() < 0.2


def test_read_page_widens_hairline_to_one_pixel():
    page = read_svg('<path d="M10 24H80" stroke="black" stroke-width="0.001"/>')
    assert (255 - page.image[:, 100].astype(int)).sum() == pytest.approx(255, abs=10)


@pytest.mark.parametrize(("unit", "expected_dpi"), [(10, 300), (1, 1152), (0.1, 11520)])
def test_read_page_selects_resolution_from_content(unit, expected_dpi):
    circles = "".join(
        f'<circle cx="{5 * n}" cy="5" r="1" fill="none" stroke="black" stroke-width=".2"/>' for n in (1, 2)
    )
    page = read_svg(circles, f'width="{20 * unit}" height="{10 * unit}" viewBox="0 0 20 10"')
    assert page.size == (20 * unit, 10 * unit)
    assert page.dpi == pytest.approx(expected_dpi)


def test_read_page_keeps_resolution_of_embedded_scan():
    buffer = io.BytesIO()
    Image.new("L", (960, 480), 255).save(buffer, "PNG")
    assert read_svg(make_embedded_image("image/png", buffer.getvalue())).image.shape == (480, 960)


def test_read_page_lowers_resolution_of_huge_view_box(monkeypatch):
    monkeypatch.setattr("docspot.readers.svg.reader.LARGE_PAGE_PIXELS", 500 * 250)
    page = read_svg('<circle cx="9000" cy="9000" r="5000"/>', 'viewBox="0 0 100000 50000"')
    assert (page.size, page.image.shape, page.notice) == ((100000, 50000), (250, 500), None)


@pytest.mark.parametrize(
    "body",
    [
        '<text x="5" y="30" font-size="12">FT-101</text>',
        '<text x="50%" y="10" dy="1em" text-anchor="middle" '
        'style="font: bold 9pt serif">\n FT<tspan>-101</tspan></text>',
        '<text x="90" y="24" text-anchor="end" dominant-baseline="central" letter-spacing="3">FT-101</text>',
        '<defs><text id="a" font-size="100">FT-101</text></defs>'
        '<use href="#a" transform="translate(40 45) rotate(-90) scale(.1)"/>',
        '<flowRoot font-size="10"><flowRegion><rect x="9" y="9" width="80" height="30"/></flowRegion>'
        "<flowPara>FT-101</flowPara></flowRoot>",
        '<g aria-label="FT-101" style="font-size:12px"><path d="M10 10h40v12h-40z"/></g>',
    ],
)
def test_read_page_returns_word_with_box_of_its_ink(body):
    page = read_svg(body)
    [span] = page.text
    assert span.text == "FT-101"
    assert span.box == pytest.approx(compute_ink_box(page).tolist(), abs=2)


def test_read_page_omits_hidden_clipped_and_repeated_text():
    page = read_svg(
        '<clipPath id="c"><rect width="5" height="5"/></clipPath><g display="none"><text y="20">A</text></g>'
        '<text y="20" visibility="hidden">B</text><text x="20" y="40" clip-path="url(#c)">C</text>'
        '<text y="-50">D</text><text y="20" stroke="white">E F</text><text y="20">E F</text>'
        '<text y="40" opacity="0">G</text>'
    )
    assert [span.text for span in page.text] == ["E", "F", "G"]


def test_read_page_draws_html_label_of_drawio():
    features = 'requiredFeatures="http://www.w3.org/TR/SVG11/feature#Extensibility"'
    page = read_svg(
        f'<switch><foreignObject width="100%" height="100%" {features}>'
        '<div xmlns="http://www.w3.org/1999/xhtml" style="display: flex; align-items: unsafe center; '
        'justify-content: unsafe center; width: 38px; height: 1px; padding-top: 24px; margin-left: 41px">'
        '<div style="font-size: 0px">'
        '<div style="font-size: 12px; color: light-dark(#000, #fff)">FT<br/>101</div>'
        '</div></div></foreignObject><text x="60" y="28">FT...</text></switch>'
        f'<switch><g {features}/><a><text y="40">Text is not SVG - cannot display</text></a></switch>'
    )
    assert [span.text for span in page.text] == ["FT", "101"]
    assert compute_ink_box(page).reshape(2, 2).mean(axis=0) == pytest.approx([60, 24.5], abs=1.5)


def test_read_page_returns_paths_in_drawing_order():
    page = read_svg(
        '<symbol id="s" viewBox="0 0 2 2"><path d="M.5 1H9" stroke="#000" stroke-width=".1"/></symbol>'
        '<marker id="m" orient="auto" overflow="visible"><path d="M0 0H4" stroke="#000"/></marker>'
        '<use xlink:href="#s" x="10" y="10" width="20" height="20"/><polygon points="40,10 50,10 50,20"/>'
        '<g display="none"><circle r="9"/></g><rect x="80" y="30" width="9" height="9" fill="#eee"/>'
        '<path d="M70 -10V020." stroke="#000" stroke-dasharray="2" marker-end="url(#m)"/>'
        '<text y="45">A</text>'
    )
    filled, dashed = 4 + PEN_FILLED, 4 + PEN_DASHED
    assert page.paths.pens.tolist() == [
        PEN_UP,
        4,
        PEN_UP,
        filled,
        filled,
        filled,
        PEN_UP,
        dashed,
        4,
        PEN_UP,
        PEN_TEXT,
    ]
    expected = [(15, 20), (30, 20), (40, 10), (50, 10), (50, 20), (40, 10), (70, 0), (70, 20), (70, 24)]
    assert page.paths.points[:-2] * 96 / page.dpi == pytest.approx(np.array(expected), abs=0.01)


@pytest.mark.parametrize(
    "shape",
    [
        '<circle cx="40" cy="24" r="15"/>',
        '<ellipse cx="40" cy="24" rx="30" ry="10" transform="rotate(20 40 24) skewX(10)"/>',
        '<rect x="10%" y="5" width="1cm" height="30" rx="8"/>',
        '<path d="m10 30q20-30 30 0t20 0a9 9 0 019-9s5-9 9 0"/>',
        '<svg x="20" width="60" height="40" viewBox="5 5 10 10" preserveAspectRatio="xMaxYMin">'
        '<circle cx="9" cy="9" r="3"/></svg>',
    ],
)
def test_read_page_returns_paths_that_lie_on_the_ink(shape):
    page = read_svg(f'<g fill="none" stroke="black">{shape}</g>')
    columns, rows = page.paths.points.astype(int).T
    assert page.image[rows, columns].max() < 128
    assert np.array(cv2.boundingRect(page.paths.points))[:2] * 96 / page.dpi == pytest.approx(
        compute_ink_box(page)[:2], abs=2.5
    )


def test_read_page_rejects_exponential_use_expansion_and_ignores_cycle():
    levels = "".join(f'<g id="e{n + 1}">{f"<use href='#e{n}'/>" * 10}</g>' for n in range(9))
    with pytest.raises(UnreadableFile, match="1,000,000 elements"):
        read_svg(f'<path id="e0"/>{levels}')
    assert len(read_svg(f'<g id="a">{SQUARE}<use href="#a" x="30"/></g>').paths.pens) == 5

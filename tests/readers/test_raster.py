import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from docspot.errors import UnreadableFile
from docspot.readers.loader import count_pages, read_page, render_region


def make_block_image(width=60, height=40):
    """Return a white image with a black block near its top left corner."""
    image = np.full((height, width), 255, np.uint8)
    image[4:12, 8:24] = 0
    return image


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.webp", "a.TIF", "a.gif"])
def test_read_page_preserves_pixels_of_lossless_formats(tmp_path, name):
    Image.fromarray(make_block_image()).save(tmp_path / name, lossless=True)
    page = read_page(tmp_path / name)
    assert page.size == (60, 40)
    assert np.array_equal(page.image, make_block_image())


def test_read_page_reads_jpeg_with_png_extension(tmp_path):
    Image.fromarray(make_block_image()).save(tmp_path / "a.png", "JPEG")
    assert read_page(tmp_path / "a.png").image[8, 16] < 30


@pytest.mark.parametrize("color", ["yellow", "cyan", "lime"])
def test_read_page_converts_bright_colors_to_dark_gray(tmp_path, color):
    Image.new("RGB", (4, 4), color).save(tmp_path / "a.png")
    assert read_page(tmp_path / "a.png").image.max() < 128


def test_read_page_composites_transparency_over_white(tmp_path):
    Image.fromarray(np.dstack([np.zeros((40, 60, 3), np.uint8), 255 - make_block_image()])).save(
        tmp_path / "a.png"
    )
    assert np.array_equal(read_page(tmp_path / "a.png").image, make_block_image())


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_read_page_scales_16_bit_values(tmp_path, name):
    Image.fromarray(np.array([[0, 0x4040, 0xFFFF]], np.uint16)).save(tmp_path / name)
    assert read_page(tmp_path / name).image.tolist() == [[0, 64, 255]]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_page_and_render_region_apply_exif_orientation(tmp_path, name, orientation):
    stored = Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 60), np.uint8))
    stored.getexif()[0x0112] = orientation
    stored.save(tmp_path / name, exif=stored.getexif())
    expected = np.asarray(ImageOps.exif_transpose(stored))
    assert np.array_equal(read_page(tmp_path / name).image, expected)
    assert np.array_equal(render_region(tmp_path / name, 1, (3, 5, 20, 30))[..., 0], expected[5:30, 3:20])


def test_read_page_resamples_fax_to_square_pixels(tmp_path):
    Image.fromarray(make_block_image()).convert("1").save(
        tmp_path / "fax.tif", compression="group3", dpi=(200, 100)
    )
    page = read_page(tmp_path / "fax.tif")
    assert (page.size, page.image.shape, page.dpi) == ((60, 80), (80, 60), 200)
    assert render_region(tmp_path / "fax.tif", 1, (8, 10, 24, 22)).max() == 0


def test_count_pages_skips_tiff_thumbnail(tmp_path):
    first, thumbnail, second = (Image.fromarray(make_block_image(width)) for width in (60, 30, 90))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    first.save(tmp_path / "a.tif", save_all=True, append_images=[thumbnail, second])
    assert count_pages(tmp_path / "a.tif") == 2
    assert read_page(tmp_path / "a.tif", 2).size == (90, 40)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(("side", "color_type"), [(26_000, 0), (17_000, 2), (1_000_000, 0)])
def test_read_page_rejects_oversized_image_from_header(tmp_path, side, color_type):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, color_type, 0, 0, 0)
    chunks = struct.pack(">I", 13) + header + struct.pack(">II", zlib.crc32(header), 0) + b"IDAT"
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(UnreadableFile, match=r"huge\.png is past the limit"):
        read_page(tmp_path / "huge.png")


def test_read_page_downsamples_large_image_and_keeps_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr("docspot.readers.page.MAX_WORKING_PIXELS", 600)
    Image.fromarray(make_block_image()).save(tmp_path / "a.png")
    page = read_page(tmp_path / "a.png")
    assert (page.size, page.image.shape) == ((60, 40), (20, 30))
    assert "50%" in page.notice


def test_render_region_downsamples_but_never_upsamples(tmp_path):
    Image.fromarray(make_block_image()).save(tmp_path / "a.png")
    assert render_region(tmp_path / "a.png", max_side=30).shape == (20, 30, 3)
    assert render_region(tmp_path / "a.png", max_side=600).shape == (40, 60, 3)


def test_read_page_rejects_truncated_image(tmp_path):
    Image.effect_noise((200, 200), 50).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:5000])
    with pytest.raises(UnreadableFile, match=r"a\.jpg is damaged"):
        read_page(tmp_path / "a.jpg")


@pytest.mark.parametrize("name", ["a.jfif", "a.jpe", "a.avif"])
def test_read_page_reads_lossy_formats(tmp_path, name):
    Image.fromarray(make_block_image()).save(tmp_path / name)
    assert np.array_equal(read_page(tmp_path / name).image > 128, make_block_image() > 128)


def test_read_page_accepts_png_with_large_text_and_icc_chunks(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_text("mxfile", "x" * 3_000_000, zip=True)
    Image.fromarray(make_block_image()).save(tmp_path / "a.png", pnginfo=info, icc_profile=bytes(3_000_000))
    assert np.array_equal(read_page(tmp_path / "a.png").image, make_block_image())


def test_read_page_names_metadata_limit(tmp_path, monkeypatch):
    Image.fromarray(make_block_image()).save(tmp_path / "a.png", icc_profile=bytes(2000))
    monkeypatch.setattr(PngImagePlugin, "MAX_TEXT_CHUNK", 1000)
    with pytest.raises(UnreadableFile, match="MB of metadata"):
        read_page(tmp_path / "a.png")


@pytest.mark.parametrize("bad_page", [1, 2, 3])
@pytest.mark.parametrize(("tag", "value", "bad_value"), [(259, 5, 34712), (258, 8, 7)])
def test_read_page_rejects_only_unsupported_tiff_frame(tmp_path, bad_page, tag, value, bad_value):
    path = tmp_path / "a.tif"
    frame = Image.fromarray(make_block_image())
    frame.save(path, save_all=True, append_images=[frame, frame], compression="tiff_lzw")
    entry, bad_entry = (struct.pack("<HHIH", tag, 3, 1, number) for number in (value, bad_value))
    path.write_bytes(
        path.read_bytes().replace(entry, bad_entry, bad_page).replace(bad_entry, entry, bad_page - 1)
    )
    assert count_pages(path) == 3
    with pytest.raises(UnreadableFile, match="unsupported format"):
        read_page(path, bad_page)
    for page_number in {1, 2, 3} - {bad_page}:
        assert np.array_equal(read_page(path, page_number).image, make_block_image())


def encode_group4(pixels, **options):
    """Return a TIFF of the boolean `pixels`, and the offset and byte count of each strip."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "TIFF", compression="group4", **options)
    tags = Image.open(buffer).tag_v2
    return bytearray(buffer.getvalue()), list(zip(tags[273], tags[279], strict=True))


@pytest.mark.parametrize("inverted", [False, True])
def test_read_page_accepts_every_group4_code(inverted):
    run_lengths = [*range(64), *range(64, 2700, 64)]
    pixels = np.zeros((2 * len(run_lengths) + 200, 5500), bool)
    for row, length in enumerate(run_lengths):
        pixels[2 * row, length : 2 * length + 1] = pixels[
            2 * row, 2 * length + 9 : 2 * length + 9 + length % 64
        ] = True
    pixels[-200:] = np.random.default_rng(0).random((200, 5500)) < np.linspace(0, 1, 200)[:, None]
    page = read_page("a.tif", content=bytes(encode_group4(pixels ^ inverted)[0]))
    assert page.notice is None
    assert np.array_equal(page.image > 0, pixels ^ inverted)


@pytest.mark.parametrize("strip_size", [12_000, 10**6])
@pytest.mark.parametrize("damage", [bytes(64), np.random.default_rng(0).bytes(64)], ids=["zeros", "noise"])
def test_read_page_rejects_damaged_group4_strip(strip_size, damage):
    content, strips = encode_group4(np.tile(make_block_image() > 0, (20, 20)), strip_size=strip_size)
    offset, byte_count = strips[len(strips) // 2]
    content[offset + 100 : offset + 100 + len(damage)] = damage
    assert byte_count > 100 + len(damage)
    with pytest.raises(UnreadableFile, match="of the page cannot be decoded"):
        read_page("a.tif", content=bytes(content))


def test_read_page_reports_missing_last_rows_of_group4_page():
    content, [(offset, byte_count)] = encode_group4(np.ones((3000, 100), bool))
    content[offset + byte_count - 5 : offset + byte_count] = bytes(5)
    assert "damaged rows" in read_page("a.tif", content=bytes(content)).notice

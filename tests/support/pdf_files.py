"""Small PDFs for tests. A page is 2 x 1 inches, and its lower left corner is at 100, 200."""

import zlib
from contextlib import contextmanager

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name

SQUARE = "120 230 20 10 re f"
TAG = "BT /F 10 Tf 120 230 Td (FT-101) Tj ET"
SCAN = "q 144 0 0 72 100 200 cm /Scan Do Q"


def write_pdf(path, content, scan_dpi=150, password=None, **entries):
    """Write a page of 2 x 1 inches whose lower left corner is at 100, 200."""
    pdf = pikepdf.new()
    page_dictionary = pdf.add_blank_page().obj
    scan = pdf.make_stream(
        zlib.compress(make_stripe_image(scan_dpi).tobytes()),
        Subtype=Name.Image,
        Width=2 * scan_dpi,
        Height=scan_dpi,
        ColorSpace=Name.DeviceGray,
        BitsPerComponent=8,
        Filter=Name.FlateDecode,
    )
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    page_dictionary.Resources = Dictionary(Font=Dictionary(F=font), XObject=Dictionary(Scan=scan))
    page_dictionary.Contents = pdf.make_stream(content.encode())
    for key, value in {"MediaBox": [100, 200, 244, 272], **entries}.items():
        page_dictionary[f"/{key}"] = value
    pdf.save(path, encryption=password and pikepdf.Encryption(user=password, owner=password))
    return path


def make_stripe_image(dpi):
    return np.tile(np.array([0, 255], np.uint8), (dpi, dpi))


def compute_foreground_box(page):
    rows, columns = np.nonzero(page.image < 128)
    scale = page.size[0] / page.image.shape[1]
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * scale


def get_path_points(page):
    return page.paths.points * page.size / page.image.shape[::-1]


@contextmanager
def edit_pdf(path, content=""):
    """Write a page with `content`, yield the document and its page dictionary, and save the changes."""
    with pikepdf.open(write_pdf(path, content), allow_overwriting_input=True) as pdf:
        yield pdf, pdf.pages[0].obj
        pdf.save()


def create_form(pdf, content, box=(0, 0, 1000, 1000), **entries):
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    resources = Dictionary(Font=Dictionary(F=font))
    return pdf.make_stream(
        content.encode(), Subtype=Name.Form, BBox=list(box), Resources=resources, **entries
    )


def write_portfolio(path, files, is_collection=True):
    """Write a cover page that embeds `files`, which maps a name to its content."""
    with edit_pdf(path, TAG) as (pdf, _):
        for name, content in files.items():
            pdf.attachments[name] = pikepdf.AttachedFileSpec(pdf, content, filename=name)
        if is_collection:
            pdf.Root.Collection = Dictionary(Type=Name.Collection)
    return path


def get_words(page):
    return [span.text for span in page.text]

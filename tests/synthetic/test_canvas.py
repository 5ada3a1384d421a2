import numpy as np
import pytest

from docspot.readers.loader import read_page
from docspot.synthetic.canvas import Sheet
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.rendering import rasterize_sheet, render_pdf


def test_add_symbol_annotates_tight_foreground_box():
    for index, (label, shape) in enumerate(SYMBOLS.items()):
        sheet = Sheet((60, 60))
        annotation = sheet.add_symbol(label, shape, (30, 30), 37 * index, mirrored=index % 2 == 1)
        ys, xs = np.nonzero(rasterize_sheet(sheet, 300) < 200)
        foreground_box = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
        assert foreground_box == pytest.approx(annotation.to_pixel_box(300), abs=1.5), label


def test_draw_text_aligns_text_layer_with_strokes(tmp_path):
    sheet = Sheet((60, 40), text_height=3)
    sheet.draw_text("HV-101", (30, 20), align=0.5, angle=-90)
    (tmp_path / "a.pdf").write_bytes(render_pdf(sheet))
    (span,) = read_page(tmp_path / "a.pdf").text
    ys, xs = np.nonzero(rasterize_sheet(sheet, 72) < 200)
    assert span.text == "HV-101"
    assert span.box == pytest.approx((xs.min(), ys.min(), xs.max(), ys.max()), abs=2.5)

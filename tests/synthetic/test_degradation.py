from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.rendering import rasterize_sheet


def test_simulate_scan_darkens_background_and_preserves_strokes():
    clean_image = rasterize_sheet(generate_sheet("circuit", 1), 200)
    scan = simulate_scan(clean_image, 1)
    assert 220 < scan[clean_image == 255].mean() < 250
    assert scan[clean_image < 64].mean() < 130

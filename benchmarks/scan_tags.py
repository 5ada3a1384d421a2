"""Measures how often the tags of a scan equal those of the PDF's text layer.

    python benchmarks/scan_tags.py --pdfs a.pdf b.pdf --queries resistor.png capacitor.png

Each page is saved as a 300 dpi JPEG. A hit is compared if both searches find it.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pypdfium2

from docspot import Archive, Narrowing
from docspot.utils.boxes import compute_iou

SCAN_DPI = 300
JPEG_QUALITY = 75
MIN_IOU = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pdfs", nargs="+", type=Path, required=True)
    parser.add_argument("--queries", nargs="+", type=Path, required=True)
    arguments = parser.parse_args()
    tag_pairs = []
    ocr_seconds = 0.0
    with Archive.temporary(jobs=1) as archive, tempfile.TemporaryDirectory() as directory:
        archive.add(arguments.pdfs)
        for page in archive.pages():
            scan_path = Path(directory, f"{page.id}.jpg")
            image = pypdfium2.PdfDocument(page.document)[page.page - 1].render(scale=SCAN_DPI / 72).to_pil()
            image.save(scan_path, quality=JPEG_QUALITY, dpi=(SCAN_DPI, SCAN_DPI))
            archive.add(scan_path)
            expected = archive.spot(arguments.queries, Narrowing(page_ids=[page.id])).hits
            scan_result = archive.spot(arguments.queries, Narrowing(files=[scan_path]))
            start_time = time.process_time()
            actual = archive.read_tags(scan_result).hits
            ocr_seconds += time.process_time() - start_time
            is_same_hit = compute_iou(expected.box * SCAN_DPI / 72, actual.box) >= MIN_IOU
            is_same_hit &= expected.query[:, None] == actual.query
            tag_pairs += [(expected.tag[row], actual.tag[column]) for row, column in np.argwhere(is_same_hit)]
    hit_count = len(tag_pairs)
    mismatches = [pair for pair in tag_pairs if pair[0] != pair[1]]
    for expected_tag, actual_tag in mismatches:
        print(f"{expected_tag!r} was read as {actual_tag!r}")
    print(f"{hit_count - len(mismatches)} of {hit_count} tags are equal. OCR took {ocr_seconds:.1f} CPU s.")


if __name__ == "__main__":
    main()

"""Measures `docspot compare` on generated sheets: one large pair, and the pairing of growing sets.

    python benchmarks/compare.py 75 150 300
    python benchmarks/compare.py --scans plans.pdf#1 plans.pdf#2

Reading the sets takes about a CPU second per sheet. Only the pairing is timed, since it is the one stage
whose time could grow faster than the number of sheets.
"""

import argparse
import json
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from measurement import describe_machine, measure_command, print_table

from docspot.parallel.threads import SINGLE_THREAD_ENVIRONMENT

SHEET_SIZE = 42 * 25.4, 30 * 25.4  # mm
VIEW_SCALE = 0.84  # three A3 plans then fit side by side
ERASED_SYMBOL_COUNT = 5
SET_DPI = 100  # features are detected at a lower resolution still
SCAN_DPI = 200
BILEVEL_THRESHOLD = 175  # gray level
DROPPED_SHEET_INTERVAL = 20  # one sheet of this many is removed, and one is added

# Runs in a subprocess, so that this process stays small while it measures memory.
WRITE_PAIR_SCRIPT = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from compare import Path, write_large_pair
write_large_pair(Path(sys.argv[1]))
"""


def erase_symbols(sheet, count: int, rng: Random):
    """Return a copy of `sheet` in which `count` symbols are painted over."""
    boxes = [annotation.box for annotation in rng.sample(sheet.annotations, count)]
    erasures = [f"q 1 g {x0} {y0} {x1 - x0} {y1 - y0} re f Q" for x0, y0, x1, y1 in boxes]
    return replace(sheet, operators=[*sheet.operators, *erasures])


def write_large_pair(output_directory: Path) -> None:
    """Write two revisions of a 42 x 30 in sheet with nine plans. One symbol is erased from each of five."""
    from docspot.synthetic.canvas import Sheet
    from docspot.synthetic.datasets import generate_sheet
    from docspot.synthetic.rendering import render_pdf

    for name in "old", "new":
        sheet = Sheet(SHEET_SIZE)
        for index in range(9):
            view = generate_sheet("floor-plan", index)
            if name == "new" and index < ERASED_SYMBOL_COUNT:
                view = erase_symbols(view, 1, Random(index))
            x, y = index % 3 * SHEET_SIZE[0] / 3, index // 3 * SHEET_SIZE[1] / 3
            sheet.operators += [f"q {VIEW_SCALE} 0 0 {VIEW_SCALE} {x} {y} cm", *view.operators, "Q"]
            sheet.fonts |= view.fonts
        (output_directory / f"{name}.pdf").write_bytes(render_pdf(sheet))


def measure_large_pair(directory: Path) -> None:
    measure_command(directory, script=WRITE_PAIR_SCRIPT)
    arguments = "compare", directory / "old.pdf", directory / "new.pdf", "--out", directory / "overlays"
    result = measure_command(*arguments, "--format", "json")
    region_count = sum(record["kind"] == "region" for record in json.loads(result.output))
    row = [
        f"{result.wall_seconds:.1f} s",
        f"{result.cpu_seconds:.1f} s",
        f"{result.main_peak_megabytes:.0f} MB",
        f"{region_count} of {ERASED_SYMBOL_COUNT}",
    ]
    print_table(["Wall time", "CPU time", "Peak memory", "Regions"], [row])


def measure_pairing(sheet_counts: list[int]) -> None:
    """Pair shuffled sets that have no sheet numbers and no common file names."""
    from docspot.comparison.pairing import pair_sheets
    from docspot.comparison.results import Sheet
    from docspot.comparison.sheet_store import StoredSheet
    from docspot.registration.features import extract_features
    from docspot.synthetic.datasets import DIAGRAM_KINDS, generate_sheet
    from docspot.synthetic.rendering import rasterize_sheet

    def describe_sheet(seed: int, revision: str) -> StoredSheet:
        sheet = generate_sheet(DIAGRAM_KINDS[seed % len(DIAGRAM_KINDS)], seed)
        image = rasterize_sheet(
            erase_symbols(sheet, 5, Random(seed)) if revision == "new" else sheet, SET_DPI
        )
        features = extract_features(image)
        description = Sheet(Path(f"{revision}.pdf"), seed, features.page_size, SET_DPI)
        return StoredSheet(description, features.to_bytes(), Path(), None)

    seeds = range(max(sheet_counts))
    all_old = [describe_sheet(seed, "old") for seed in seeds]
    all_new = [
        describe_sheet(seed if seed % DROPPED_SHEET_INTERVAL else seed + len(seeds), "new") for seed in seeds
    ]
    rows = []
    for count in sheet_counts:
        old, new = all_old[:count], Random(0).sample(all_new[:count], count)
        start_time = time.process_time()
        pairs = pair_sheets(old, new, jobs=1)
        seconds = time.process_time() - start_time
        correct_count = sum(
            old[pair.old_index].sheet.page == new[pair.new_index].sheet.page for pair in pairs
        )
        expected_count = count - len(range(0, count, DROPPED_SHEET_INTERVAL))
        rows.append(
            [
                str(count),
                f"{seconds:.1f} s",
                f"{1000 * seconds / count:.0f} ms",
                f"{correct_count} of {expected_count}",
                str(len(pairs) - correct_count),
            ]
        )
    print_table(["Sheets per revision", "CPU time", "Per sheet", "Correct pairs", "Wrong pairs"], rows)


def measure_scans(references: list[str]) -> None:
    """Compare each page with a skewed scan of itself, in gray and bilevel. Every region is false."""
    import cv2
    import numpy as np

    from docspot.comparison.regions import find_regions
    from docspot.difference.sheet_image import MAX_PIXELS, build_sheet_image
    from docspot.difference.sheet_matching import match_sheets
    from docspot.difference.stroke_difference import compute_difference
    from docspot.readers.loader import read_page
    from docspot.search.queries import parse_page_reference
    from docspot.synthetic.degradation import simulate_scan

    rows = []
    for seed, reference in enumerate(references):
        path, page_number = parse_page_reference(reference)
        page = read_page(path, page_number or 1, max_pixels=MAX_PIXELS)
        original = build_sheet_image(page.image, page.size, page.dpi, page.text)
        dpi = min(SCAN_DPI, page.dpi or SCAN_DPI)
        scale = dpi / (page.dpi or dpi)
        image = cv2.resize(page.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        size = image.shape[::-1]
        matrix = cv2.getRotationMatrix2D(np.divide(size, 2), Random(seed).uniform(-2, 2), 1)
        matrix[1] *= 1.003  # a scanner's feed is faster or slower than its nominal speed
        scan = simulate_scan(
            cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderValue=255), seed
        )
        counts = []
        for variant in scan, np.where(scan > BILEVEL_THRESHOLD, np.uint8(255), np.uint8(0)):
            scanned = build_sheet_image(variant, size, dpi)
            match = match_sheets(original.features, scanned.features)
            regions = find_regions(compute_difference(original, scanned, match.matrix)) if match else None
            counts.append("unrelated" if regions is None else str(len(regions)))
        rows.append([Path(reference).name, *counts])
    print_table(["Page", "Regions, gray scan", "Regions, bilevel scan"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sheet_counts", nargs="*", type=int, help="the sizes of the sets to pair")
    parser.add_argument("--scans", nargs="+", metavar="FILE#PAGE", help="pages to compare with scans of them")
    arguments = parser.parse_args()
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)  # as the command line does
    print(describe_machine())
    if arguments.scans:
        measure_scans(arguments.scans)
        return
    with tempfile.TemporaryDirectory() as directory:
        measure_large_pair(Path(directory))
    if arguments.sheet_counts:
        measure_pairing(arguments.sheet_counts)


if __name__ == "__main__":
    main()

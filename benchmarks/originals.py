"""Measures how often `similar` ranks the original of an altered sheet first, and how long that takes.

    python benchmarks/originals.py accuracy plans.docspot --query-count 12
    python benchmarks/originals.py scale plans.docspot --page-count 10000

`scale` adds distractors to a copy of the feature cache, and needs 130 kB of disk for each. A distractor has
the features of a real page at shuffled positions, so that every feature of a query has many exact matches. It
has no layout graph, so the times cover the search for originals alone.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
from measurement import describe_machine, print_table
from query_alterations import ALTERATIONS, alter_image

from docspot import Archive
from docspot.search.originals.feature_cache import (
    DIRECTORY_SUFFIX,
    PAGES_PER_SEGMENT,
    FeatureCache,
    get_page_key,
)
from docspot.search.originals.feature_segment import FeatureSegment
from docspot.search.originals.matching import find_originals
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import Box, GrayImage
from docspot.utils.image import convert_to_gray
from docspot.utils.progress import ignore_progress

QUERY_SIDE = 2400  # px; the longer side of a sheet before it is altered
MIN_SHEET_SIDE = 1000  # px; a smaller page is no sheet


def generate_queries(
    archive: Archive, kinds: list[str], query_count: int, seed: int
) -> Iterator[tuple[PageInfo, str, GrayImage, Box]]:
    """Yield the original, the kind, the image and the true box, for each kind of `query_count` sheets."""
    rng = np.random.default_rng(seed)
    sheets = [page for page in archive.pages() if max(page.pixels) >= MIN_SHEET_SIDE]
    for index in rng.permutation(len(sheets))[:query_count]:
        image = convert_to_gray(archive.render_page(sheets[index].id, max_side=QUERY_SIDE))
        for kind in kinds:
            yield sheets[index], kind, *alter_image(image, kind, rng)


def measure_accuracy(archive: Archive, options: argparse.Namespace) -> None:
    archive.similar(archive.pages()[0].id)  # computes the features, and loads the kernels
    records = {kind: [] for kind in options.kinds}
    for page, kind, query, box in generate_queries(archive, options.kinds, options.query_count, options.seed):
        start_time = time.process_time()
        neighbors = archive.similar(query).neighbours
        seconds = time.process_time() - start_time
        best = neighbors[0]
        is_first = best.page.id == page.id and best.verified
        box_error = abs(np.divide(best.box, page.page_size * 2) - box).max() if is_first else 0
        other_count = sum(neighbor.verified and neighbor.page.id != page.id for neighbor in neighbors)
        records[kind].append((is_first, box_error, other_count > 0, seconds))
        if not is_first:
            print(f"{kind} of {page.document.name}#{page.page}: {best.page.document.name}#{best.page.page}")
    rows = []
    for kind, values in records.items():
        firsts, box_errors, has_others, durations = zip(*values, strict=True)
        first_text = f"{sum(firsts)} of {len(firsts)}"
        rows.append(
            [kind, first_text, f"{max(box_errors):.1%}", str(sum(has_others)), f"{np.median(durations):.2f}"]
        )
    print_table(["Query", "First", "Largest box error", "With other matches", "CPU seconds"], rows)


def add_distractors(archive: Archive, page_count: int, rng: np.random.Generator) -> list[PageInfo]:
    """Write segments of distractors, and return the real pages followed by them."""
    pages = archive.pages()
    cache = FeatureCache(archive.repository, pages, None, ignore_progress)
    real_features = [cache.load_features(index) for index in range(len(pages))]
    distractors = []
    for numbers in batched(range(len(pages), page_count), PAGES_PER_SEGMENT, strict=False):
        entries = []
        for number in numbers:
            features = real_features[number % len(pages)]
            shuffled = replace(features, points=rng.permutation(features.points))
            distractors.append(replace(pages[number % len(pages)], content_digest=f"distractor {number}"))
            entries.append((get_page_key(distractors[-1]), shuffled.to_bytes()))
        FeatureSegment.build(entries).save(Path(f"{archive.path}{DIRECTORY_SUFFIX}"))
    return pages + distractors


def measure_scale(archive: Archive, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as directory:
        index_path = Path(shutil.copy(archive.path, directory))
        if (cache_directory := Path(f"{archive.path}{DIRECTORY_SUFFIX}")).exists():
            shutil.copytree(cache_directory, f"{index_path}{DIRECTORY_SUFFIX}")
        with Archive.open(index_path) as copy:
            pages = add_distractors(copy, options.page_count, np.random.default_rng(options.seed))
            start_time = time.process_time()
            cache = FeatureCache(copy.repository, pages, 1, ignore_progress)
            open_seconds = time.process_time() - start_time
            durations = []
            first_count = 0
            for page, _, query, _ in generate_queries(archive, ["ninth"], options.query_count, options.seed):
                start_time = time.process_time()
                matches = find_originals(copy.repository, cache, query, 10)
                durations.append(time.process_time() - start_time)
                first_count += bool(matches) and pages[matches[0].page_index].id == page.id
    row = [f"{len(pages):,}", f"{first_count} of {len(durations)}", f"{open_seconds:.2f}"]
    row += [f"{statistics.median(durations):.2f}", f"{max(durations):.2f}"]
    print_table(["Pages", "Ninths first", "CPU seconds to open", "Median per query", "Maximum"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["accuracy", "scale"])
    parser.add_argument("index_path", type=Path, help="an index of drawings")
    parser.add_argument("--query-count", type=int, default=12, help="sheets that are altered")
    parser.add_argument("--kinds", nargs="+", choices=ALTERATIONS, default=list(ALTERATIONS))
    parser.add_argument("--page-count", type=int, default=10_000, help="with the distractors")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(describe_machine())
    with Archive.open(options.index_path, create=False) as archive:
        (measure_accuracy if options.mode == "accuracy" else measure_scale)(archive, options)


if __name__ == "__main__":
    main()

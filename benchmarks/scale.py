"""Measures how indexing and one query scale with the archive size, on distinct synthetic circuit sheets.

    pip install -e ".[bench]"
    python benchmarks/scale.py 1000 10000

Each size gets its own index, and needs 1 MB of disk per sheet. A second run with the same
--output-directory repeats only the searches.
"""

import argparse
import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import batched
from pathlib import Path

from measurement import describe_machine, measure_command, print_table
from template_matcher import time_template_matching

from docspot.parallel.executor import resolve_worker_count

SHEETS_PER_DIRECTORY = 250
QUERY_LABEL = "npn"
QUERY_DPI = 300
BASELINE_SHEET_COUNT = 5

# Times searches on an open Archive whose kernels are loaded, as in a server. `spot` is the median of three.
SEARCH_SCRIPT = """
import json, statistics, sys, time
from docspot import Archive, Narrowing
index_path, query_path = sys.argv[1:]
with Archive.open(index_path) as archive:
    archive.spot(query_path, Narrowing(page_ids=[1]))
with Archive.open(index_path) as archive:
    first_hit_seconds = None
    start_time = time.perf_counter()
    for result in archive.spot_iter(query_path):
        if first_hit_seconds is None and len(result.hits):
            first_hit_seconds = time.perf_counter() - start_time
    streaming_seconds = time.perf_counter() - start_time
    durations = []
    for _ in range(3):
        start_time = time.perf_counter()
        hit_count = len(archive.spot(query_path).hits)
        durations.append(time.perf_counter() - start_time)
    print(json.dumps({
        "first_hit_seconds": first_hit_seconds,
        "streaming_seconds": streaming_seconds,
        "spot_seconds": statistics.median(durations),
        "hit_count": hit_count,
    }))
"""


def write_sheets(output_directory: Path, seeds: tuple[int, ...]) -> int:
    """Write one PDF per seed, and return the total number of instances of `QUERY_LABEL`."""
    from docspot.synthetic.datasets import generate_sheet
    from docspot.synthetic.rendering import render_pdf

    output_directory.mkdir(parents=True)
    instance_count = 0
    for seed in seeds:
        sheet = generate_sheet("circuit", seed)
        (output_directory / f"{seed:07}.pdf").write_bytes(render_pdf(sheet))
        instance_count += sum(annotation.label == QUERY_LABEL for annotation in sheet.annotations)
    return instance_count


def write_query(path: Path) -> None:
    """Write a crop of the last `QUERY_LABEL` instance on the first sheet."""
    from PIL import Image

    from docspot.synthetic.datasets import generate_sheet
    from docspot.synthetic.rendering import crop_with_margin, rasterize_sheet

    sheet = generate_sheet("circuit", 0)
    annotation = next(item for item in reversed(sheet.annotations) if item.label == QUERY_LABEL)
    crop = crop_with_margin(rasterize_sheet(sheet, QUERY_DPI), annotation.to_pixel_box(QUERY_DPI))
    Image.fromarray(crop).save(path)


def generate_archive(sheet_directory: Path, sheet_count: int, query_path: Path) -> int:
    """Write the sheets and the query, and return the number of instances of `QUERY_LABEL`.

    Child processes do the work, so that this process stays small (see `measurement`).
    """
    seed_batches = list(batched(range(sheet_count), SHEETS_PER_DIRECTORY, strict=False))
    directories = [sheet_directory / str(seeds[0]) for seeds in seed_batches]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        instance_counts = pool.map(write_sheets, directories, seed_batches)
        pool.submit(write_query, query_path).result()
        return sum(instance_counts)


def measure_indexing(sheet_directory: Path, index_path: Path, sheet_count: int) -> dict[str, str]:
    """Index the sheets twice, and return formatted metrics by name."""
    first_run = measure_command("index", sheet_directory, "--index", index_path)
    unchanged_run = measure_command("index", sheet_directory, "--index", index_path)
    index_bytes = index_path.stat().st_size
    return {
        "index, cores": str(resolve_worker_count()),
        "index, seconds": f"{first_run.wall_seconds:.1f}",
        "index, CPU seconds per sheet": f"{first_run.cpu_seconds / sheet_count:.3f}",
        "index, peak MB of the main process": f"{first_run.main_peak_megabytes:.0f}",
        "index, peak MB of a worker": f"{first_run.worker_peak_megabytes:.0f}",
        "index again unchanged, seconds": f"{unchanged_run.wall_seconds:.2f}",
        "index size, MB": f"{index_bytes / 1e6:.1f}",
        "index size, kB per sheet": f"{index_bytes / sheet_count / 1e3:.0f}",
    }


def measure_search(index_path: Path, query_path: Path, cpu_count: int | None = None) -> dict[str, float]:
    """Return the output of `SEARCH_SCRIPT`."""
    return json.loads(
        measure_command(index_path, query_path, script=SEARCH_SCRIPT, cpu_count=cpu_count).output
    )


def measure_archive_size(output_directory: Path, sheet_count: int, query_path: Path) -> dict[str, str]:
    """Return formatted metrics for an archive of `sheet_count` sheets. The indexing metrics are cached."""
    sheet_directory = output_directory / f"sheets-{sheet_count}"
    index_path = output_directory / f"{sheet_count}.docspot"
    cache_path = output_directory / f"{sheet_count}.json"
    if not cache_path.exists():
        instance_count = generate_archive(sheet_directory, sheet_count, query_path)
        first_sheet = sheet_directory / "0" / "0000000.pdf"
        measure_command("spot", query_path, "--in", first_sheet, "--no-overlays")  # compiles the kernels
        indexing_metrics = measure_indexing(sheet_directory, index_path, sheet_count)
        cache_path.write_text(json.dumps([instance_count, indexing_metrics]))
    instance_count, indexing_metrics = json.loads(cache_path.read_text())
    search = measure_search(index_path, query_path)
    command = measure_command("spot", query_path, "--index", index_path, "--no-overlays")
    return indexing_metrics | {
        "`Archive.spot`, seconds to every hit": f"{search['spot_seconds']:.2f}",
        "`Archive.spot`, hits of the instances drawn": f"{search['hit_count']} of {instance_count}",
        "`Archive.spot_iter`, seconds to the first hit": f"{search['first_hit_seconds']:.2f}",
        "`Archive.spot_iter`, seconds to its final result": f"{search['streaming_seconds']:.2f}",
        "`docspot spot` with startup, seconds": f"{command.wall_seconds:.2f}",
        "`docspot spot`, peak MB": f"{command.main_peak_megabytes:.0f}",
    }


def measure_two_core_speedup(
    output_directory: Path, sheet_count: int, query_path: Path
) -> tuple[float, float]:
    """Return the speedups of indexing (cached) and of searching, on two cores relative to one."""
    sheet_directory = output_directory / f"sheets-{sheet_count}"
    index_path = output_directory / f"{sheet_count}-cores.docspot"
    cache_path = output_directory / f"{sheet_count}-cores.json"

    def time_indexing(cpu_count: int) -> float:
        index_path.unlink(missing_ok=True)
        return measure_command(
            "index", sheet_directory, "--index", index_path, cpu_count=cpu_count
        ).wall_seconds

    def time_search(cpu_count: int) -> float:
        return measure_search(index_path, query_path, cpu_count)["spot_seconds"]

    if not cache_path.exists():
        cache_path.write_text(json.dumps(time_indexing(1) / time_indexing(2)))
    return json.loads(cache_path.read_text()), time_search(1) / time_search(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sheet_counts", type=int, nargs="+", help="archive sizes")
    parser.add_argument("--output-directory", type=Path, help="keep the sheets and indexes here")
    options = parser.parse_args()
    sheet_counts = sorted(set(options.sheet_counts))
    min_count = sheet_counts[0]
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = options.output_directory or Path(temporary_directory)
        output_directory.mkdir(parents=True, exist_ok=True)
        query_path = output_directory / f"{QUERY_LABEL}.png"
        columns = [measure_archive_size(output_directory, count, query_path) for count in sheet_counts]
        page_paths = sorted(output_directory.glob(f"sheets-{min_count}/0/*.pdf"))
        baseline_seconds = time_template_matching([query_path], page_paths, BASELINE_SHEET_COUNT)
        indexing_speedup, search_speedup = measure_two_core_speedup(output_directory, min_count, query_path)
    print(
        f"On {min_count:,} sheets, two cores index {indexing_speedup:.2f} and search {search_speedup:.2f} "
        "times as fast as one."
    )
    print(
        f"{describe_machine()}. Multi-Template-Matching needs "
        f"{BASELINE_SHEET_COUNT * baseline_seconds:.1f} s for {BASELINE_SHEET_COUNT} of these sheets."
    )
    header = ["Measure", *(f"{count:,} sheets" for count in sheet_counts)]
    print_table(header, [[name, *(column[name] for column in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()

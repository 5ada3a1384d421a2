"""Times docspot and Multi-Template-Matching on the same pages, in the same run.

    pip install -e ".[bench]"
    python benchmarks/speed.py DATASET

DATASET is a directory with `pages/` and `queries/LABEL/*.png`, such as `samples`.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from measurement import Measurement, describe_machine, measure_command, print_table
from template_matcher import time_template_matching


class StageTimer:
    """Accumulates CPU time by stage."""

    def __init__(self) -> None:
        self._seconds_by_stage: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def time_stage(self, stage: str) -> Iterator[None]:
        start_time = time.process_time()
        yield
        self._seconds_by_stage[stage] += time.process_time() - start_time

    def format_rows(self, item_count: int) -> list[list[str]]:
        """Return a row per stage: its name, its milliseconds per item, and its fraction of the total."""
        total_seconds = sum(self._seconds_by_stage.values())
        return [
            [stage, f"{1000 * seconds / item_count:.2f}", f"{seconds / total_seconds:.0%}"]
            for stage, seconds in self._seconds_by_stage.items()
        ]


@dataclass(frozen=True)
class CommandMeasurements:
    """The median run of each command."""

    index_one_core: Measurement
    index_two_cores: Measurement
    index_unchanged: Measurement
    spot_one_core: Measurement
    spot_two_cores: Measurement


def measure_commands(
    page_paths: list[Path], query_paths: list[Path], index_path: Path, repeat_count: int
) -> CommandMeasurements:
    """Run `index` and `spot` `repeat_count` times each. This leaves a complete index at `index_path`."""
    index_arguments = ("index", page_paths[0].parent, "--index", index_path)
    spot_arguments = ("spot", *query_paths, "--index", index_path, "--format", "jsonl", "--no-overlays")

    def measure_median(arguments: tuple[object, ...], cpu_count: int, rebuild: bool = False) -> Measurement:
        runs = []
        for _ in range(repeat_count):
            if rebuild:
                index_path.unlink(missing_ok=True)
            runs.append(measure_command(*arguments, "--jobs", cpu_count, cpu_count=cpu_count))
        return sorted(runs, key=lambda run: run.wall_seconds)[len(runs) // 2]

    # Untimed runs compile the kernels.
    measure_command("index", page_paths[0], "--index", index_path)
    measure_command(*spot_arguments)
    return CommandMeasurements(
        index_two_cores=measure_median(index_arguments, cpu_count=2, rebuild=True),
        index_one_core=measure_median(index_arguments, cpu_count=1, rebuild=True),
        index_unchanged=measure_median(index_arguments, cpu_count=1),
        spot_two_cores=measure_median(spot_arguments, cpu_count=2),
        spot_one_core=measure_median(spot_arguments, cpu_count=1),
    )


def profile_indexing(index_path: Path) -> StageTimer:
    """Time the stages of `analyze_page` on every page of the index, in this process."""
    from docspot import Archive
    from docspot.indexing.page_analysis import analyze_page
    from docspot.page_graphs.layout_graph import build_layout_graph
    from docspot.readers.loader import read_page
    from docspot.spotting.page_index.indexed_page import encode_page_blobs
    from docspot.vectorization.pipeline import vectorize_page

    timer = StageTimer()
    with Archive.open(index_path) as archive:
        vocabulary = archive.context.vocabulary
        page_infos = archive.pages()
        analyze_page(read_page(page_infos[0].document), vocabulary)  # loads the kernels
        for page_info in page_infos:
            with timer.time_stage("read the file"):
                page = read_page(page_info.document, page_info.page)
            with timer.time_stage("vectorize"):
                vectorized_page = vectorize_page(page.image)
            with timer.time_stage("words, postings and tiles"):
                encode_page_blobs(vectorized_page, vocabulary, page.paths)
            with timer.time_stage("layout graph"):
                build_layout_graph(page.image).to_bytes()
    return timer


def profile_spotting(index_path: Path, query_paths: list[Path]) -> StageTimer:
    """Time the stages of a search for every query on every page, in this process."""
    from docspot import Archive
    from docspot.errors import BadQuery
    from docspot.readers.loader import read_page
    from docspot.spotting.detector import Symbol, detect_symbol

    timer = StageTimer()
    with Archive.open(index_path, jobs=1) as archive:
        archive.spot(query_paths[0])  # loads the kernels
        symbols = []
        for query_path in query_paths:
            with suppress(BadQuery), timer.time_stage("build the templates"):
                symbols.append(
                    Symbol.from_crops([read_page(query_path).image], [], archive.context.vocabulary)
                )
        for page_info in archive.pages():
            with timer.time_stage("read the page from the index"):
                page = archive.load_indexed_page(page_info.id)
            with timer.time_stage("detect"):
                for symbol in symbols:
                    detect_symbol(symbol, page)
    return timer


def print_command_table(commands: CommandMeasurements) -> None:
    runs = {
        "index, 1 core": commands.index_one_core,
        "index, 2 cores": commands.index_two_cores,
        "index again, unchanged": commands.index_unchanged,
        "spot, 1 core": commands.spot_one_core,
        "spot, 2 cores": commands.spot_two_cores,
    }
    rows = []
    for name, run in runs.items():
        peak_megabytes = max(run.main_peak_megabytes, run.worker_peak_megabytes)
        rows.append([name, f"{run.wall_seconds:.2f}", f"{run.cpu_seconds:.2f}", f"{peak_megabytes:.0f}"])
    print_table(["Command, including startup", "Seconds", "CPU seconds", "Peak MB per process"], rows)


def print_summary_table(
    commands: CommandMeasurements,
    baseline_seconds: float,
    page_count: int,
    query_count: int,
    index_bytes: int,
) -> None:
    """Print per-page costs and speedups. `baseline_seconds` is template matching, per query and page."""
    index_seconds = commands.index_one_core.wall_seconds
    spot_seconds = commands.spot_one_core.wall_seconds
    seconds_per_page = index_seconds / page_count
    seconds_per_search = spot_seconds / (page_count * query_count)
    results = {
        "Multi-Template-Matching, per query and page": f"{baseline_seconds:.2f} s",
        "`spot`, per query and page, one core": (
            f"{1000 * seconds_per_search:.2f} ms: {baseline_seconds / seconds_per_search:.0f} times faster"
        ),
        "`index`, per page, one core": (
            f"{seconds_per_page:.2f} s: {seconds_per_page / baseline_seconds:.2f} of a template query"
        ),
        "two-core speedup, indexing": f"{index_seconds / commands.index_two_cores.wall_seconds:.2f} times",
        "two-core speedup, searching": f"{spot_seconds / commands.spot_two_cores.wall_seconds:.2f} times",
        "indexing again, unchanged": (
            f"{commands.index_unchanged.wall_seconds / index_seconds:.1%} of the first run"
        ),
        "index size per page": f"{index_bytes / page_count / 1000:.0f} kB",
    }
    print_table(["Measure", "Result"], [[name, result] for name, result in results.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--trials", type=int, default=48, help="(query, page) pairs for the baseline (48)")
    parser.add_argument("--repeats", type=int, default=3, help="runs per command; the median is reported (3)")
    options = parser.parse_args()
    page_paths = sorted(options.dataset.glob("pages/*"))
    query_paths = sorted(options.dataset.glob("queries/*/*"))
    if not (page_paths and query_paths):
        parser.error(f"{options.dataset} must contain pages/ and queries/LABEL/*.png")

    with tempfile.TemporaryDirectory() as temporary_directory:
        index_path = Path(temporary_directory, "dataset.docspot")
        commands = measure_commands(page_paths, query_paths, index_path, options.repeats)
        info = json.loads(measure_command("info", "--index", index_path, "--format", "json").output)
        baseline_seconds = time_template_matching(query_paths, page_paths, options.trials)
        indexing_timer = profile_indexing(index_path)
        spotting_timer = profile_spotting(index_path, query_paths)

    page_count = info["pages"]
    query_count = len(query_paths)
    print(f"{options.dataset.name}: {page_count} pages, {query_count} queries. {describe_machine()}.")
    print_command_table(commands)
    print_summary_table(commands, baseline_seconds, page_count, query_count, info["bytes"])
    print_table(["Indexing stage", "CPU ms per page", "Fraction"], indexing_timer.format_rows(page_count))
    print_table(
        ["Spotting stage", "CPU ms per query and page", "Fraction"],
        spotting_timer.format_rows(page_count * query_count),
    )


if __name__ == "__main__":
    main()

"""Runs docspot in a subprocess and measures its time and memory. Memory needs Linux or macOS.

Import no large module before measuring: Linux includes the parent's memory in the child's peak RSS.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

CLI_SCRIPT = "from docspot.cli import main; main()"
# Writes [CPU seconds, peak RSS] of the process and of its children to the path in its first argument.
_USAGE_PREAMBLE = """
import atexit, json, pathlib, resource, sys
def write_usage(path=sys.argv.pop(1)):
    usages = [resource.getrusage(scope) for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    rows = [[usage.ru_utime + usage.ru_stime, usage.ru_maxrss] for usage in usages]
    pathlib.Path(path).write_text(json.dumps(rows))
atexit.register(write_usage)
"""
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measurement:
    """The resource usage and the standard output of one command."""

    wall_seconds: float  # including startup
    cpu_seconds: float  # of the main process and its workers
    main_peak_megabytes: float
    worker_peak_megabytes: float  # of the largest worker
    output: str


def measure_command(
    *arguments: object, script: str = CLI_SCRIPT, cpu_count: int | None = None
) -> Measurement:
    """Run `script` with `arguments`, pinned to `cpu_count` CPUs if the platform supports affinity."""
    affinity_preamble = ""
    if cpu_count and hasattr(os, "sched_setaffinity"):
        cpus = sorted(os.sched_getaffinity(0))[:cpu_count]
        affinity_preamble = f"import os; os.sched_setaffinity(0, {cpus})\n"
    with tempfile.TemporaryDirectory() as temporary_directory:
        usage_path = Path(temporary_directory, "usage")
        output_path = Path(temporary_directory, "output")
        source = affinity_preamble + _USAGE_PREAMBLE + script
        command = [sys.executable, "-c", source, usage_path, *map(str, arguments)]
        with output_path.open("wb") as output_file:
            start_time = time.perf_counter()
            process = subprocess.run(
                command, stdout=output_file, stderr=subprocess.PIPE, encoding="utf-8", check=False
            )
            wall_seconds = time.perf_counter() - start_time
        if process.returncode:  # including status 3: skipped files would make the timing too optimistic
            sys.exit(f"{process.stderr}docspot exited with status {process.returncode}.")
        main_usage, worker_usage = json.loads(usage_path.read_text(encoding="utf-8"))
        main_cpu_seconds, main_peak_rss = main_usage
        worker_cpu_seconds, worker_peak_rss = worker_usage
        return Measurement(
            wall_seconds=wall_seconds,
            cpu_seconds=main_cpu_seconds + worker_cpu_seconds,
            main_peak_megabytes=main_peak_rss * _RSS_UNIT_BYTES / 1e6,
            worker_peak_megabytes=worker_peak_rss * _RSS_UNIT_BYTES / 1e6,
            output=output_path.read_text(encoding="utf-8"),
        )


def describe_machine() -> str:
    memory_gibibytes = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores, {memory_gibibytes:.0f} GiB, {system}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Print a Markdown table, ready to paste into the docs."""
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|", flush=True)

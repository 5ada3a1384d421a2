"""`docspot demo`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from docspot.archive import Archive
from docspot.cli.commands.spot import print_counts
from docspot.cli.options import DEFAULT_INDEX_PATH, JobsOption
from docspot.cli.output import exit_if_skipped, format_path, print_lines, print_message, show_progress
from docspot.errors import UsageError
from docspot.file_types import IGNORE_MARKER
from docspot.resources import SAMPLE_DIRECTORY

DEFAULT_OUTPUT_DIRECTORY = Path("docspot-demo")


def run_demo(
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIRECTORY", help="The output directory.")
    ] = DEFAULT_OUTPUT_DIRECTORY,
    jobs: JobsOption = None,
) -> None:
    """Index three sample sheets, count some symbols on them, and draw the hits."""
    from docspot.report.pictures import write_pictures

    index_path = output_directory / DEFAULT_INDEX_PATH
    library_directory = output_directory / "queries"
    image_directory = output_directory / "pictures"
    is_previous_demo = (output_directory / IGNORE_MARKER).exists() and library_directory.is_dir()
    if any(output_directory.glob("[!.]*")) and not is_previous_demo:
        raise UsageError(f"{output_directory} contains other files. Pass a new or empty directory as --out.")
    _copy_samples(output_directory)
    print_message("Indexing a floor plan, a scanned circuit and a piping diagram.")
    with Archive.open(index_path, jobs=jobs) as archive:
        with show_progress() as progress:
            indexing_result = archive.add([output_directory / "pages"], progress=progress)
            search_result = archive.spot(library_directory, progress=progress)
        print_counts(search_result)
        write_pictures(archive, search_result, image_directory)
    print_lines(
        "",
        f"The images are in {image_directory}. Next, try:",
        _format_command("spot", library_directory / "door" / "door.png", "--index", index_path),
        _format_command("eval", output_directory / "truth.json", library_directory, "--index", index_path),
        _format_command("serve", "--index", index_path),
    )
    skipped_files = [item.reason for item in indexing_result.skipped]
    exit_if_skipped([*skipped_files, *(query.reason for query in search_result.skipped)])


def _copy_samples(output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / IGNORE_MARKER).touch()
    for source_path in sorted(path for path in SAMPLE_DIRECTORY.rglob("*") if path.is_file()):
        target_path = output_directory / source_path.relative_to(SAMPLE_DIRECTORY)
        target_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source_path, target_path)


def _format_command(*arguments: str | Path) -> str:
    """Return an indented command line that the user can paste into a shell.

    After `run.py demo`, docspot is installed in a virtual environment that is not on the PATH.
    """
    program = ["docspot"] if shutil.which("docspot") else [format_path(sys.executable), "-m", "docspot"]
    words = map(str, [*program, *arguments])
    return "  " + " ".join(f'"{word}"' if " " in word else word for word in words)

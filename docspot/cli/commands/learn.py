"""`docspot learn`."""

from pathlib import Path
from typing import Annotated

import typer

from docspot.cli.options import JobsOption, PasswordOption
from docspot.cli.output import exit_if_skipped, format_count, print_lines, show_progress


def run_learn(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Drawings, and directories of them.", readable=False),
    ],
    model_path: Annotated[Path, typer.Option("--out", metavar="MODEL", help="The model file to write.")],
    password: PasswordOption = None,
    jobs: JobsOption = None,
) -> None:
    """Learn a model from your own drawings, without labels, for `docspot index --model`."""
    from docspot.archive.learning import learn

    with show_progress("Vectorizing pages") as progress:
        result = learn(paths, model_path, jobs=jobs, password=password, progress=progress)
    words = format_count(result.word_count, "word")
    pairs = format_count(result.pair_count, "pair")
    pages = format_count(result.page_count, "page")
    print_lines(f"Learned {words} from {pairs} on {pages}. Use the model with: --model {model_path}")
    exit_if_skipped([item.reason for item in result.skipped])

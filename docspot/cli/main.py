"""Registers the commands, and converts each expected error to one line and an exit status."""

import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from docspot import __version__
from docspot.cli.commands.compare import run_compare
from docspot.cli.commands.demo import run_demo
from docspot.cli.commands.evaluate import run_eval
from docspot.cli.commands.graph import run_graph
from docspot.cli.commands.index import run_index, run_info, run_remove
from docspot.cli.commands.learn import run_learn
from docspot.cli.commands.legend import run_legend
from docspot.cli.commands.serve import run_serve
from docspot.cli.commands.similar import run_groups, run_similar
from docspot.cli.commands.spot import run_spot
from docspot.cli.output import EXIT_FAILURE, EXIT_INTERRUPTED, MessageLogHandler, print_message
from docspot.cli.search_options import VariadicInCommand
from docspot.errors import DocspotError
from docspot.jit.startup import freeze_imported_objects
from docspot.parallel.memory import is_out_of_memory
from docspot.parallel.threads import SINGLE_THREAD_ENVIRONMENT

COMMANDS: dict[str, Callable[..., None]] = {  # in the order of `--help`
    "demo": run_demo,
    "index": run_index,
    "legend": run_legend,
    "spot": run_spot,
    "compare": run_compare,
    "similar": run_similar,
    "groups": run_groups,
    "eval": run_eval,
    "info": run_info,
    "remove": run_remove,
    "learn": run_learn,
    "graph": run_graph,
    "serve": run_serve,
}


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"docspot {__version__}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Search archives of drawings by example: count a symbol, find similar sheets.

    To get started, run `docspot demo`.
    """


def _create_app() -> typer.Typer:
    application = typer.Typer(
        callback=_declare_global_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, function in COMMANDS.items():
        application.command(name, cls=VariadicInCommand)(function)
    return application


app = _create_app()


def _configure_process() -> None:
    freeze_imported_objects()
    for name, value in SINGLE_THREAD_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the default encoding of Windows pipes lacks most scripts
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.getLogger("docspot").handlers = [MessageLogHandler()]


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or else in `sys.argv`, and exit with its status."""
    _configure_process()
    try:
        app(arguments, prog_name="docspot")
    except DocspotError as error:
        print_message(str(error))
        sys.exit(error.exit_status)
    except Exception as error:
        if is_out_of_memory(error):
            print_message("docspot ran out of memory. Close other programs, or use fewer cores with --jobs.")
        elif isinstance(error, OSError):
            path = error.filename or "A file"
            print_message(f"{path} could not be read or written ({error.strerror or error}).")
        else:
            raise
        sys.exit(EXIT_FAILURE)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)

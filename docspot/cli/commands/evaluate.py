"""`docspot eval`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from docspot.cli.options import DEFAULT_INDEX_PATH, FormatOption, IndexOption, JobsOption, PasswordOption
from docspot.cli.output import (
    OutputFormat,
    exit_if_skipped,
    format_path,
    print_json,
    print_message,
    print_table,
    show_progress,
)
from docspot.cli.search_options import InOption, open_search_archive
from docspot.errors import UsageError
from docspot.report.output_directory import allocate_image_paths, validate_output_directory

if TYPE_CHECKING:
    from docspot.report.evaluation import Evaluation

DEFAULT_OUTPUT_DIRECTORY = Path("docspot-eval")
MAX_SYMBOLS_PER_MESSAGE = 8


def run_eval(
    ground_truth_path: Annotated[
        Path, typer.Argument(metavar="TRUTH", readable=False, help="A COCO file of ground-truth boxes.")
    ],
    query_texts: Annotated[
        list[str] | None, typer.Argument(metavar="[QUERY]...", help="The queries, as for `spot`.")
    ] = None,
    hits_path: Annotated[
        Path | None,
        typer.Option("--hits", metavar="FILE", help="Evaluate saved hits: the JSON of `spot`, or COCO."),
    ] = None,
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    input_paths: InOption = None,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIRECTORY", help="The output directory for the plot.")
    ] = DEFAULT_OUTPUT_DIRECTORY,
    output_format: FormatOption = OutputFormat.TABLE,
    jobs: JobsOption = None,
    password: PasswordOption = None,
) -> None:
    """Evaluate a search against ground truth, and plot its precision-recall curve."""
    from docspot.report.coco import read_coco, read_detections
    from docspot.report.evaluation import evaluate, evaluate_detections, plot_precision_recall
    from docspot.search.queries import parse_example

    if bool(query_texts) == bool(hits_path):
        raise UsageError("Pass either a QUERY to search for, or saved hits with --hits.")
    validate_output_directory(output_directory)
    ground_truth = read_coco(ground_truth_path)
    skip_reasons: list[str] = []
    if hits_path:
        evaluation = evaluate_detections(*read_detections(hits_path), ground_truth)
    else:
        with (
            open_search_archive(index_path, input_paths, jobs, password) as (archive, skip_reasons),
            show_progress() as progress,
        ):
            result = archive.spot(map(parse_example, query_texts or ()), progress=progress)
        evaluation = evaluate(result, ground_truth)
        skip_reasons += [query.reason for query in result.skipped]
    if output_format is OutputFormat.TABLE:
        _print_evaluation_table(evaluation)
    else:
        print_json(_serialize_evaluation(evaluation))
    _report_unscored_symbols("the ground truth has no instance", evaluation.unlabeled_symbols)
    _report_unscored_symbols("the search did not include them", evaluation.unsearched_labels)
    (plot_path,) = allocate_image_paths(output_directory, ["precision-recall"])
    plot_precision_recall(evaluation, plot_path)
    print_message(f"The plot is {format_path(plot_path)}.")
    exit_if_skipped(skip_reasons)


def _serialize_evaluation(evaluation: Evaluation) -> dict[str, Any]:
    symbols = [
        {
            "symbol": score.symbol,
            "true": score.true_count,
            "found": score.true_positive_count,
            "false": score.false_positive_count,
            **score.metrics,
        }
        for score in evaluation.scores
    ]
    return {"mean": evaluation.means, "symbols": symbols}


def _print_evaluation_table(evaluation: Evaluation) -> None:
    scores = evaluation.scores
    counts = [(score.true_count, score.true_positive_count, score.false_positive_count) for score in scores]
    rows = [
        _build_table_row(score.symbol, symbol_counts, score.metrics)
        for score, symbol_counts in zip(scores, counts, strict=True)
    ]
    total_counts = [sum(column) for column in zip(*counts, strict=True)]
    rows.append(_build_table_row("all", total_counts, evaluation.means))
    print_table(["Symbol", "True", "Found", "False", "AP", "Precision", "Recall", "F1"], rows)


def _build_table_row(name: str, counts: Iterable[int], metrics: Mapping[str, float]) -> list[object]:
    return [name, *counts, *(f"{value:.3f}" for value in metrics.values())]


def _report_unscored_symbols(reason: str, symbols: Sequence[str]) -> None:
    if not symbols:
        return
    omitted_count = len(symbols) - MAX_SYMBOLS_PER_MESSAGE
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    print_message(f"Not scored, because {reason}: {', '.join(symbols[:MAX_SYMBOLS_PER_MESSAGE])}{suffix}.")

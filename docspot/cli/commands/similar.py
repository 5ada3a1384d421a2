"""`docspot similar` and `docspot groups`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from docspot.archive import Archive
from docspot.cli.options import DEFAULT_INDEX_PATH, FormatOption, IndexOption, PasswordOption, open_index
from docspot.cli.output import (
    OutputFormat,
    exit_if_skipped,
    format_count,
    format_path,
    print_message,
    print_records,
    print_table,
    show_progress,
)
from docspot.errors import BadQuery, UnreadableFile, UsageError
from docspot.report.output_directory import allocate_image_paths, validate_output_directory

if TYPE_CHECKING:
    from docspot.search.similarity_search import GroupingResult, Neighbor, SimilarityResult
    from docspot.utils.array_types import RgbImage

MAX_ITEMS_PER_CELL = 3  # members or overlaps in a table cell; the JSON output has all of them

OutputDirectoryOption = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIRECTORY",
        help="The output directory for the image. With JSON, no image is written without this option.",
    ),
]
NoImageOption = Annotated[bool, typer.Option("--no-picture", help="Write no image.")]


def run_similar(
    queries: Annotated[
        list[str], typer.Argument(metavar="QUERY...", help="Files, or pages as `FILE#PAGE`, indexed or not.")
    ],
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    neighbor_count: Annotated[
        int, typer.Option("-k", min=1, metavar="N", help="The number of pages to list for each query.")
    ] = 10,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Compare with every page.")] = False,
    output_directory: OutputDirectoryOption = None,
    no_image: NoImageOption = False,
    output_format: FormatOption = OutputFormat.TABLE,
    password: PasswordOption = None,
) -> None:
    """List the pages that are most similar to a sheet, a part or a photo of one, or a graph."""
    image_directory = _resolve_image_directory("similar", output_directory, no_image, output_format)
    with open_index(index_path, password=password) as archive:
        results, skip_reasons = _search_similar_pages(archive, queries, neighbor_count, exhaustive)
        if output_format is OutputFormat.TABLE:
            _print_neighbor_tables(results)
        else:
            print_records(_serialize_neighbors(results), output_format)
        if image_directory and results:
            from docspot.report.rendering.similarity import render_similar_pages

            _write_image(image_directory, "similar", render_similar_pages(archive, results))
    exit_if_skipped(skip_reasons, has_results=bool(results))


def run_groups(
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    threshold: Annotated[
        str | None,
        typer.Option(
            "--threshold",
            metavar="T",
            help="Regroup by this distance threshold, from 0 to 1 or `auto`, and save it in the index.",
        ),
    ] = None,
    output_directory: OutputDirectoryOption = None,
    no_image: NoImageOption = False,
    output_format: FormatOption = OutputFormat.TABLE,
    password: PasswordOption = None,
) -> None:
    """Show the groups of similar pages in an index, and its near-duplicates."""
    image_directory = _resolve_image_directory("groups", output_directory, no_image, output_format)
    with open_index(index_path, password=password) as archive:
        if threshold is not None:
            archive.regroup(_parse_threshold(threshold))
        result = archive.groups(duplicates=True)
        if output_format is OutputFormat.TABLE:
            from docspot.report.page_labels import build_page_labels

            _print_group_tables(result, build_page_labels(archive.pages()))
        else:
            print_records(_serialize_groups(result), output_format)
        if image_directory:
            from docspot.report.rendering.similarity import render_groups

            _write_image(image_directory, "groups", render_groups(archive, result))


def _resolve_image_directory(
    command_name: str, output_directory: Path | None, no_image: bool, output_format: OutputFormat
) -> Path | None:
    """Return the validated directory for a command's image, or None if no image is to be written."""
    if no_image or (output_directory is None and output_format is not OutputFormat.TABLE):
        return None
    image_directory = output_directory or Path(f"docspot-{command_name}")
    validate_output_directory(image_directory)
    return image_directory


def _write_image(directory: Path, title: str, image: RgbImage) -> None:
    from docspot.report.png_writer import write_png

    (path,) = allocate_image_paths(directory, [title])
    write_png(path, image)
    print_message(f"The image is {format_path(path)}.")


def _search_similar_pages(
    archive: Archive, queries: Sequence[str], neighbor_count: int, exhaustive: bool
) -> tuple[list[SimilarityResult], list[str]]:
    """Return a result for each page of each query, and the reason for each skipped file or page."""
    results = []
    skip_reasons = []
    for query in queries:
        try:
            with show_progress() as progress:
                for result in archive.similar_to_each(query, neighbor_count, exhaustive, progress=progress):
                    if isinstance(result, BadQuery):
                        skip_reasons.append(str(result))
                    else:
                        results.append(result)
        except (BadQuery, UnreadableFile) as error:
            skip_reasons.append(str(error))
    return results, skip_reasons


def _print_neighbor_tables(results: Sequence[SimilarityResult]) -> None:
    for result_index, result in enumerate(results):
        headers = ["Rank", "Document", "Page", "Distance", "Match", "Query rotation", "Box"]
        rows = [
            (
                rank,
                format_path(neighbor.page.document),
                neighbor.page.page,
                f"{neighbor.distance:.3f}",
                _describe_match(neighbor),
                f"{neighbor.turn}°" if neighbor.turn else "",
                ",".join(f"{value:.0f}" for value in neighbor.box or ()),
            )
            for rank, neighbor in enumerate(result.neighbours, 1)
        ]
        if result_index:
            print()
        title = f"Similar to {format_path(result.query)}, page {result.query_page}"
        columns = [column for column in zip(headers, *rows, strict=True) if any(column[1:])]
        used_headers, *used_rows = zip(*columns, strict=True)
        print_table(used_headers, used_rows, title)


def _describe_match(neighbor: Neighbor) -> str:
    if neighbor.verified:
        return "verified, mirrored" if neighbor.mirrored else "verified"
    return "unrelated" if neighbor.unrelated else ""


def _serialize_neighbors(results: Sequence[SimilarityResult]) -> Iterator[dict[str, Any]]:
    for result in results:
        for rank, neighbor in enumerate(result.neighbours, 1):
            yield {
                "query": result.query,
                "query_page": result.query_page,
                "document": neighbor.page.document,
                "page": neighbor.page.page,
                "rank": rank,
                "distance": round(neighbor.distance, 6),
                "turn": neighbor.turn,
                "mirrored": neighbor.mirrored,
                "verified": neighbor.verified,
                "unrelated": neighbor.unrelated,
                "box": neighbor.box and [round(value, 2) for value in neighbor.box],
                "page_size": neighbor.page.page_size if neighbor.box else None,
                "matchings": result.matchings,
            }


def _parse_threshold(text: str) -> float | None:
    """Return the distance threshold, or None for `auto`."""
    try:
        return None if text == "auto" else float(text)
    except ValueError:
        raise UsageError(f"{text} is not a threshold. Use a distance such as 0.3, or auto.") from None


def _assign_group_numbers(result: GroupingResult) -> dict[int, int]:
    """Map the page id of each centroid to its group's number, from 1."""
    return {group.centroid.id: number for number, group in enumerate(result.groups, 1)}


def _print_group_tables(result: GroupingResult, page_labels: Mapping[int, str]) -> None:
    group_numbers = _assign_group_numbers(result)
    rows = [
        (
            group_numbers[group.centroid.id],
            len(group.members),
            page_labels[group.centroid.id],
            _format_cell_list([page_labels[member.page.id] for member in group.members[1:]]),
            _format_cell_list(
                [
                    f"{count} with #{group_numbers[centroid_id]}"
                    for centroid_id, count in group.overlaps.items()
                ]
            ),
        )
        for group in result.groups
    ]
    title = f"{format_count(len(rows), 'group')}, by a threshold of {result.threshold:.2f}"
    print_table(["Group", "Pages", "Centroid", "Other members", "Shared pages"], rows, title)
    if result.duplicates:
        print()
        duplicate_sets = ("; ".join(page_labels[page.id] for page in pages) for pages in result.duplicates)
        print_table(["Set", "Pages"], enumerate(duplicate_sets, 1), "Near-duplicates")


def _format_cell_list(items: Sequence[str]) -> str:
    omitted_count = len(items) - MAX_ITEMS_PER_CELL
    suffix = f"; and {omitted_count:,} more" if omitted_count > 0 else ""
    return "; ".join(items[:MAX_ITEMS_PER_CELL]) + suffix


def _serialize_groups(result: GroupingResult) -> Iterator[dict[str, Any]]:
    group_numbers = _assign_group_numbers(result)
    duplicate_set_numbers = result.get_duplicate_set_numbers()
    for group in result.groups:
        yield {
            "group": group_numbers[group.centroid.id],
            "threshold": round(result.threshold, 6),
            "centroid": {"document": group.centroid.document, "page": group.centroid.page},
            "members": [
                {
                    "document": member.page.document,
                    "page": member.page.page,
                    "distance": round(member.distance, 6),
                    "near_duplicate": duplicate_set_numbers.get(member.page.id),
                }
                for member in group.members
            ],
            "overlaps": [
                {"group": group_numbers[centroid_id], "shared": count}
                for centroid_id, count in group.overlaps.items()
            ],
        }

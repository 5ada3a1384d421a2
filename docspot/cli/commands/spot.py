"""`docspot spot`."""

import sys
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from docspot.archive import Archive
from docspot.cli.commands.spot_subgraphs import spot_subgraphs
from docspot.cli.options import (
    DEFAULT_INDEX_PATH,
    FormatOption,
    IndexOption,
    JobsOption,
    PasswordOption,
    parse_page_numbers,
)
from docspot.cli.output import (
    OutputFormat,
    exit_if_skipped,
    format_count,
    format_path,
    print_message,
    print_table,
    show_progress,
)
from docspot.cli.search_options import (
    InOption,
    add_area_filters,
    open_search_archive,
    parse_queries,
    parse_range,
)
from docspot.errors import UsageError
from docspot.jit.startup import preload_numba
from docspot.report.output_directory import validate_output_directory

if TYPE_CHECKING:
    from docspot.search.filters import Narrowing
    from docspot.search.results import CountBy, Hits, Spotted
    from docspot.text.labels import TextMode

DEFAULT_OUTPUT_DIRECTORY = Path("docspot-hits")
DEFAULT_MAX_OVERLAYS = 200  # covers a large drawing set, while a search of an archive cannot fill the disk
MAX_LISTED_TAGS = 12  # in a message, which should fit in a few lines

OptionalStrings = list[str] | None


class CountKey(StrEnum):
    SHEET = "sheet"
    AREA = "area"
    TAG = "tag"


class TextOption(StrEnum):
    AUTO = "auto"
    MATCH = "match"
    IGNORE = "ignore"


def _declare_query_option(name: str, metavar: str | None, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text, rich_help_panel="Query")


def _declare_filter_option(name: str, metavar: str | None, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text, rich_help_panel="Filters", show_default=False)


def _declare_output_option(name: str, metavar: str | None, help_text: str, minimum: int | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text, rich_help_panel="Output", min=minimum)


def run_spot(
    query_texts: Annotated[
        OptionalStrings,
        typer.Argument(
            metavar="QUERY...",
            help="Crops, boxes as `FILE#PAGE@x0,y0,x1,y1`, directories of named symbols, or query graphs.",
        ),
    ] = None,
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    input_paths: InOption = None,
    extra_examples: Annotated[
        OptionalStrings, _declare_query_option("--also", "CROP", "An additional example of the symbol.")
    ] = None,
    counter_examples: Annotated[
        OptionalStrings,
        _declare_query_option("--not", "CROP", "A counter-example: a similar symbol that must not count."),
    ] = None,
    use_saved: Annotated[
        bool, _declare_query_option("--saved", None, "Use the symbols and decisions saved in `serve`.")
    ] = False,
    text_option: Annotated[
        TextOption,
        _declare_query_option(
            "--text", None, "Which text of a crop an instance must bear: its letters, all, or none."
        ),
    ] = TextOption.AUTO,
    file_patterns: Annotated[
        OptionalStrings, _declare_filter_option("--file", "NAME", "Only this file, directory or pattern.")
    ] = None,
    page_lists: Annotated[
        OptionalStrings, _declare_filter_option("--pages", "2,5-7", "Only these pages of each file.")
    ] = None,
    reference_page: Annotated[
        str | None, _declare_filter_option("--like", "SHEET", "Only sheets similar to `FILE` or `FILE#PAGE`.")
    ] = None,
    named_areas: Annotated[
        OptionalStrings, _declare_filter_option("--area", "NAME=AREA", "Count each named area separately.")
    ] = None,
    excluded_areas: Annotated[
        OptionalStrings,
        _declare_filter_option(
            "--exclude", "AREA", "Exclude `x0,y0,x1,y1` on all sheets, or `FILE#PAGE@x0,y0,x1,y1`."
        ),
    ] = None,
    areas_path: Annotated[
        Path | None, _declare_filter_option("--areas", "FILE", "Named and excluded areas, as JSON.")
    ] = None,
    angles: Annotated[
        list[float] | None, _declare_filter_option("--angle", "DEGREES", "Only this clockwise rotation.")
    ] = None,
    scale_range: Annotated[
        str | None, _declare_filter_option("--scale", "MIN-MAX", "Only these scales; 1 is the crop's size.")
    ] = None,
    mirrored: Annotated[
        bool | None,
        _declare_filter_option("--mirrored/--no-mirrored", None, "Only mirrored instances, or none of them."),
    ] = None,
    tone_range: Annotated[
        str | None, _declare_filter_option("--tone", "MIN-MAX", "Only these stroke intensities; 1 is black.")
    ] = None,
    tag_patterns: Annotated[
        OptionalStrings,
        _declare_filter_option("--tag", "PATTERN", "Only hits with this text in or beside them."),
    ] = None,
    threshold: Annotated[
        float | None,
        _declare_filter_option("--threshold", "SCORE", "The minimum score of a hit; by default, 0.5."),
    ] = None,
    tolerances: Annotated[
        OptionalStrings,
        _declare_filter_option("--tolerance", "NAME=AMOUNT", "In graphs, a numeric attribute's tolerance."),
    ] = None,
    count_key: Annotated[
        CountKey | None, _declare_output_option("--by", None, "Group the table's counts by this key.")
    ] = None,
    read_tags: Annotated[
        bool,
        _declare_output_option("--tags", None, "Read each hit's tag by OCR where there is no text layer."),
    ] = False,
    include_near_misses: Annotated[
        bool, _declare_output_option("--near-misses", None, "Include the near misses in JSON.")
    ] = False,
    output_directory: Annotated[
        Path, _declare_output_option("--out", "DIRECTORY", "The output directory for images.")
    ] = DEFAULT_OUTPUT_DIRECTORY,
    max_overlays: Annotated[
        int, _declare_output_option("--overlays", "N", "The maximum number of overlays.", minimum=0)
    ] = DEFAULT_MAX_OVERLAYS,
    no_overlays: Annotated[bool, _declare_output_option("--no-overlays", None, "Write no images.")] = False,
    export_paths: Annotated[
        list[Path] | None,
        _declare_output_option("--export", "FILE", "Write a .csv, .xlsx, .pdf, .json or .html file."),
    ] = None,
    output_format: FormatOption = OutputFormat.TABLE,
    jobs: JobsOption = None,
    password: PasswordOption = None,
) -> None:
    """Count every instance of a symbol, and draw overlays of the hits."""
    from docspot.report.exports import export, validate_export_path
    from docspot.search.filters import Narrowing

    if bool(query_texts) == use_saved or (use_saved and input_paths):
        raise UsageError("Pass a QUERY, before any --in. Or pass --saved, with an index and no QUERY.")
    narrowing = Narrowing(
        files=file_patterns or (),
        pages=frozenset(parse_page_numbers(page_lists)),
        angles=angles or (),
        scale=parse_range(scale_range),
        mirrored=mirrored,
        tone=parse_range(tone_range),
        tags=tag_patterns or (),
        threshold=threshold,
    )
    narrowing = add_area_filters(narrowing, named_areas or (), excluded_areas or (), areas_path)
    queries = parse_queries(query_texts or (), extra_examples or (), counter_examples or ())
    if not no_overlays:
        validate_output_directory(output_directory)
    preload_numba()
    with open_search_archive(index_path, input_paths, jobs, password) as (archive, skip_reasons):
        if reference_page:
            narrowing = _restrict_to_similar_pages(archive, reference_page, narrowing)
        if archive.repository.kind == "graphs":
            if extra_examples or counter_examples or use_saved or export_paths or count_key:
                raise UsageError("--also, --not, --saved, --export and --by are for drawings, not graphs.")
            skip_reasons += spot_subgraphs(
                archive, query_texts or (), narrowing, tolerances or (), include_near_misses, output_format
            )
            exit_if_skipped(skip_reasons)
            return
        if tolerances:
            raise UsageError("--tolerance is for an index of graphs. For drawings, use --threshold.")
        for path in export_paths or ():
            validate_export_path(path, archive)

        read_tags = read_tags or count_key is CountKey.TAG or bool(export_paths)
        if use_saved:
            result = _search_saved_symbols(archive, narrowing, text_option.value, read_tags)
        else:
            with show_progress() as progress:
                result = archive.spot(
                    queries, narrowing, text=text_option.value, tags=read_tags, progress=progress
                )

        if output_format is OutputFormat.TABLE:
            default_key = CountKey.AREA if narrowing.areas else CountKey.SHEET
            print_counts(result, (count_key or default_key).value)
        else:
            _print_json_hits(result.candidates if include_near_misses else result.hits, output_format)
        _report_symbols_without_hits(result)
        _report_unverified_hits(result)
        _report_crop_tags(
            archive, result, list_counts=output_format is OutputFormat.TABLE and count_key is not CountKey.TAG
        )
        for path in export_paths or ():
            for notice in export(path, result, archive):
                print_message(notice)
            print_message(f"Exported to {format_path(path)}.")
        if not no_overlays:
            _write_overlays(archive, result, output_directory, max_overlays)
    exit_if_skipped([*skip_reasons, *(query.reason for query in result.skipped)])


def print_counts(result: Spotted, count_by: CountBy = "sheet") -> None:
    """Print each symbol's numbers of hits and near misses, grouped by `count_by`."""
    from docspot.report.tables import build_count_rows

    print_table(["Symbol", count_by.title(), "Count", "Near misses"], build_count_rows(result, count_by))


def _restrict_to_similar_pages(archive: Archive, reference_page: str, narrowing: Narrowing) -> Narrowing:
    pages = archive.pages_like(reference_page)
    print_message(
        f"Searching the {format_count(len(pages), 'page')} similar to {reference_page}, "
        f"of {archive.repository.count_pages():,}."
    )
    return replace(narrowing, page_ids=[page.id for page in pages])


def _search_saved_symbols(archive: Archive, narrowing: Narrowing, text: TextMode, read_tags: bool) -> Spotted:
    result = archive.review.result(text=text)
    if read_tags or narrowing.tags:
        with show_progress() as progress:
            result = archive.read_tags(result, progress=progress)
    result = narrowing.filter_result(result)
    archive.log_notices([*result.notices, *archive.review.notices()])
    return result


def _print_json_hits(hits: Hits, output_format: OutputFormat) -> None:
    from docspot.report.tables import format_json_lines

    lines = format_json_lines(hits)
    if output_format is OutputFormat.JSON_LINES:
        sys.stdout.writelines(f"{line}\n" for line in lines)
    else:
        print(f"[{', '.join(lines)}]")
    sys.stdout.flush()


def _report_symbols_without_hits(result: Spotted) -> None:
    for symbol, count in result.counts.items():
        if not count:
            print_message(f"No instance of {symbol} was found.")


def _report_unverified_hits(result: Spotted) -> None:
    for symbol, count in Counter(hit.symbol for hit in result.hits.select(result.hits.needs_review)).items():
        print_message(
            f"Review {format_count(count, 'hit')} of {symbol} whose label or color could not be read."
        )


def _report_crop_tags(archive: Archive, result: Spotted, list_counts: bool) -> None:
    """Say whose crop's text was not compared. With `list_counts`, add the most frequent tags of its hits."""
    for symbol, crop_tag in result.crop_tags.items():
        if not result.counts[symbol]:
            continue
        message = (
            f'The text "{crop_tag}" in {symbol} is taken for a tag. To count only it, pass --text match.'
        )
        if list_counts:
            symbol_result = replace(
                result, hits=result.hits.of(symbol), near_misses=result.hits.select(slice(0))
            )
            with show_progress() as progress:
                counts = Counter(archive.read_tags(symbol_result, progress=progress).hits.tag.tolist())
            items = [f"{tag or '(none)'}: {count}" for tag, count in counts.most_common(MAX_LISTED_TAGS)]
            if len(counts) > MAX_LISTED_TAGS:
                items.append(f"and {len(counts) - MAX_LISTED_TAGS} more, which --by tag lists")
            message += f" By tag: {', '.join(items)}."
        print_message(message)


def _write_overlays(archive: Archive, result: Spotted, output_directory: Path, max_overlays: int) -> None:
    from docspot.report.pictures import write_pictures

    with show_progress() as progress:
        image_paths = write_pictures(archive, result, output_directory, progress, max_overlays)
    if image_paths:
        contact_sheet_path, *overlay_paths = image_paths
        print_message(
            f"Images are in {format_path(output_directory)}: "
            f"{contact_sheet_path.name} and {format_count(len(overlay_paths), 'overlay')}."
        )
    page_count = len(set(result.candidates.page_id.tolist()))
    if page_count > max_overlays:
        print_message(
            f"Those are the sheets with the most hits. For all sheets, pass --overlays {page_count}."
        )

"""Reads the legends of a box, a page, a file or every indexed page."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from docspot.errors import BadIndex, BadQuery, UnreadableFile
from docspot.indexing.change_detection import compute_digest
from docspot.legend.columns import LEGEND_HEADING
from docspot.legend.reader import LegendSource, read_legends
from docspot.legend.rows import LegendRow
from docspot.parallel.executor import resolve_worker_count
from docspot.parallel.threads import map_in_threads
from docspot.readers.loader import count_pages, read_page, render_region
from docspot.readers.page import Page
from docspot.search.context import SearchContext
from docspot.search.legends.library_writer import write_library
from docspot.search.legends.manifest import LegendOrigin
from docspot.search.page_access import is_source_unchanged, read_gray_window, read_text_spans, render_page
from docspot.search.queries import Cutout, Query, parse_page_reference, parse_region_reference
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import Box
from docspot.utils.naming import make_unique_name
from docspot.utils.progress import Progress, ProgressCallback

MAX_THREAD_COUNT = 4  # each holds a page and its labels, about 0.7 GB for 42 x 30 in
MIN_UPRIGHT_ROW_COUNT = 3  # sideways text can be misread as fewer rows
MIN_LAYER_WORD_COUNT = 50  # a page with fewer words may have its headings drawn as strokes

type LegendReference = str | os.PathLike[str] | Cutout | None

_BOX_HINT = "Give the legend's box as FILE#PAGE@x0,y0,x1,y1"


@dataclass(frozen=True)
class Legend:
    """The result of `Archive.legend`. Its rows have unique names, and are in printed order."""

    rows: tuple[LegendRow, ...]  # the countable ones
    uncountable_rows: tuple[LegendRow, ...]  # line types, hatches and abbreviations

    @property
    def queries(self) -> list[Query]:
        """Return the countable rows as a library for `Archive.spot`, without writing files."""
        return [
            Query(
                row.name,
                tuple(row.examples),
                competes=True,
                origins=(LegendOrigin(row.digest, row.page, row.box, row.legend_box),),
            )
            for row in self.rows
        ]

    def write(self, directory: str | os.PathLike[str]) -> None:
        """Write the library to a new or empty `directory`."""
        write_library(directory, [*self.rows, *self.uncountable_rows])


def extract_legend(context: SearchContext, reference: LegendReference, progress: ProgressCallback) -> Legend:
    """Read the legends that `reference` names. Raise BadQuery if they have no countable row."""
    if reference is None:
        rows, description = _read_index(context, progress), f"the pages of {context.path}"
    else:
        document, page_number, box = _parse_reference(reference)
        rows, description = _read_document(context, document, page_number, box, progress), str(reference)
    rows = _assign_unique_names(rows)
    legend = Legend(
        tuple(row for row in rows if row.is_countable), tuple(row for row in rows if not row.is_countable)
    )
    if legend.rows:
        return legend
    if rows:
        kinds = ", ".join(sorted({row.kind.value for row in rows}))
        raise BadQuery(
            f"The legend in {description} has no symbol to count, only rows of the kinds: {kinds}."
        )
    if reference is not None and box:
        raise BadQuery(
            f"No legend was found in {description}. The box must enclose symbols and their descriptions. "
            "It is in points on a PDF, and else in pixels."
        )
    raise BadQuery(f"No legend was found in {description}. {_BOX_HINT}.")


def _parse_reference(reference: str | os.PathLike[str] | Cutout) -> tuple[Path, int | None, Box | None]:
    if isinstance(reference, Cutout):
        return Path(reference.document), reference.page, reference.box
    text = os.fspath(reference)
    if os.path.exists(text):
        return Path(text), None, None
    if region := parse_region_reference(text):
        return Path(region.document), 1 if region.page_number is None else region.page_number, region.box
    document, page_number = parse_page_reference(text)
    return Path(document), page_number, None


def _read_document(
    context: SearchContext, path: Path, page_number: int | None, box: Box | None, progress: ProgressCallback
) -> list[LegendRow]:
    page_count = count_pages(path, context.password)
    digest = compute_digest(path)
    page_numbers = range(1, page_count + 1) if page_number is None else [page_number]

    def read_rows(number: int) -> list[LegendRow]:
        source = _open_file_page(context, path.resolve(), number, digest)
        if box and not (box[0] < source.page.size[0] and box[1] < source.page.size[1] and min(box[2:]) > 0):
            return []
        # A sheet may be stored sideways. Trying that on every page of a set would triple the time.
        rows = read_legends(source, box)
        for quarter_turns in (3, 1) if len(page_numbers) == 1 else ():
            if len(rows) < MIN_UPRIGHT_ROW_COUNT:
                rows = max(rows, read_legends(source, box, quarter_turns), key=_count_name_characters)
        return rows

    results = map_in_threads(read_rows, page_numbers, _count_threads(context))
    return list(_collect_rows(results, len(page_numbers), progress))


def _read_index(context: SearchContext, progress: ProgressCallback) -> list[LegendRow]:
    """Read the pages that may have a legend's heading, and the others only if those have no legend."""
    pages = context.repository.list_pages()
    if context.repository.kind != "drawings" or not pages:
        raise BadIndex(f"{context.path} holds no drawings. Add them with: docspot index DIRECTORY")

    def may_have_heading(page: PageInfo) -> bool:
        words = read_text_spans(context.repository, page.id)
        return len(words) < MIN_LAYER_WORD_COUNT or any(LEGEND_HEADING.match(word.text) for word in words)

    likely_ids = {page.id for page in pages if may_have_heading(page)}
    for is_likely in (True, False):
        batch = [page for page in pages if (page.id in likely_ids) == is_likely]
        results = map_in_threads(
            lambda page: read_legends(_open_indexed_page(context, page)), batch, _count_threads(context)
        )
        if rows := list(_collect_rows(results, len(batch), progress)):
            return rows
    return []


def _count_name_characters(rows: Sequence[LegendRow]) -> int:
    return sum(len(row.name) for row in rows)


def _count_threads(context: SearchContext) -> int:
    return min(resolve_worker_count(context.jobs), MAX_THREAD_COUNT)


def _open_file_page(context: SearchContext, path: Path, page_number: int, digest: str) -> LegendSource:
    page = read_page(path, page_number, context.password)
    render_box = partial(render_region, path, page_number, password=context.password)
    return LegendSource(page, path, page_number, digest, render_box)


def _open_indexed_page(context: SearchContext, info: PageInfo) -> LegendSource:
    """Open a page from its file if that is unchanged and readable, and else from the index."""
    if is_source_unchanged(info):
        with suppress(UnreadableFile):
            return _open_file_page(context, info.document, info.page, info.digest)
    image = read_gray_window(context.repository, info.id, (0, 0, *info.pixels))
    page = Page(image, info.page_size, info.dpi, read_text_spans(context.repository, info.id))
    render_box = partial(render_page, context, info.id, max_side=None)
    return LegendSource(page, info.document, info.page, info.digest, render_box)


def _collect_rows(
    rows_by_page: Iterable[list[LegendRow]], page_count: int, progress: ProgressCallback
) -> Iterator[LegendRow]:
    """Yield the rows of each page, except those that an earlier page has under the same name."""
    seen_names: set[str] = set()
    progress(Progress(0, page_count, "reading"))
    for done_count, rows in enumerate(rows_by_page, 1):
        yield from (row for row in rows if row.name.casefold() not in seen_names)
        seen_names.update(row.name.casefold() for row in rows)
        progress(Progress(done_count, page_count, "reading"))


def _assign_unique_names(rows: Sequence[LegendRow]) -> list[LegendRow]:
    """Number the rows that repeat a description. Countable rows come first, to keep their names."""
    renamed: dict[str, LegendRow] = {}
    for row in sorted(rows, key=lambda row: not row.is_countable):
        name = make_unique_name(row.name, renamed.__contains__)
        renamed[name] = replace(row, name=name)
    return list(renamed.values())

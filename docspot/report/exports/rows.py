"""The table rows that several export formats share."""

from collections.abc import Iterator

from docspot.report.page_labels import build_sheet_labels
from docspot.search.results import Hits, Spotted
from docspot.utils.naming import replace_surrogates

HIT_COLUMNS = (
    *("symbol", "document", "page", "x0", "y0", "x1", "y1", "page_width", "page_height"),
    *("score", "angle", "scale", "mirrored", "tag", "area", "sheet", "sheet_title"),
)

type Cell = str | float | bool
type Row = tuple[Cell, ...]


def iter_hit_rows(hits: Hits) -> Iterator[Row]:
    """Yield the values of HIT_COLUMNS for each hit, ordered by symbol, by page, and from top to bottom."""
    symbol_order = {query.name: index for index, query in enumerate(hits.queries)}
    sorted_hits = sorted(
        hits, key=lambda hit: (symbol_order[hit.symbol], hit.document, hit.page, hit.box[1], hit.box[0])
    )
    for hit in sorted_hits:
        yield (
            replace_surrogates(hit.symbol),
            replace_surrogates(hit.document),
            hit.page,
            *(round(length, 2) for length in (*hit.box, *hit.page_size)),
            round(hit.score, 3),
            round(hit.angle, 1) % 360,
            round(hit.scale, 3),
            hit.mirrored,
            replace_surrogates(hit.tag),
            replace_surrogates(hit.area),
            replace_surrogates(hits.pages[hit.page_id].sheet_number),
            replace_surrogates(hits.pages[hit.page_id].sheet_title),
        )


def build_total_rows(spotted: Spotted) -> list[tuple[str, int, int]]:
    """Return a row for each symbol: its name, its hit count and its near-miss count."""
    return [(name, count, len(spotted.near_misses.of(name))) for name, count in spotted.counts.items()]


def build_page_rows(spotted: Spotted) -> list[Row]:
    """Return a row for each searched page: its label, then each symbol's count."""
    counts = spotted.count_by("sheet")
    symbols = list(spotted.counts)
    page_labels = build_sheet_labels(spotted.hits.pages.values())
    return [
        (label, *(counts[symbol, page_id] for symbol in symbols)) for page_id, label in page_labels.items()
    ]

"""The result types of a symbol search. Hits are stored by column, so that 100,000 of them stay cheap."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from docspot.search.queries import Query
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import Array, BoolArray, Box, FloatArray, IntArray

type CountBy = Literal["sheet", "area", "tag"]

# The columns that `Hit` copies unchanged, in the order of its fields.
_VALUE_COLUMNS = ("score", "accepted", "angle", "scale", "mirrored", "tone", "tag", "area", "needs_review")
_COLUMNS = ("query", "page_id", "box", *_VALUE_COLUMNS)


@dataclass(frozen=True, slots=True)
class Hit:
    """One instance of a symbol, or a near miss. Lengths are in the units of `page_size`."""

    symbol: str
    query: str
    document: str
    page: int
    page_id: int
    page_size: tuple[float, float]
    box: Box
    score: float  # 0 to 1
    accepted: bool
    angle: float  # degrees clockwise from the crop, applied after the left-right reflection
    scale: float  # page pixels per crop pixel
    mirrored: bool
    tone: float  # stroke intensity of the instance; black is near 1
    tag: str  # text in or beside the instance, if it was read
    area: str  # the name of the area that contains the instance's center
    needs_review: bool = False  # its label or color was illegible, so that only its shape decided


@dataclass(frozen=True, eq=False)
class Hits:
    """A sequence of N `Hit`, stored as one array per field. Each has shape (N,), except `box`."""

    queries: tuple[Query, ...]
    pages: Mapping[int, PageInfo]  # every searched page, by id
    query: IntArray  # index into `queries`
    page_id: IntArray
    box: FloatArray  # shape (N, 4), in page units
    score: FloatArray
    accepted: BoolArray
    angle: FloatArray
    scale: FloatArray
    mirrored: BoolArray
    tone: FloatArray
    tag: Array  # dtype object, holding str
    area: Array  # dtype object, holding str
    needs_review: BoolArray

    @staticmethod
    def create_empty(queries: Sequence[Query], pages: Mapping[int, PageInfo]) -> Hits:
        """Create a result with no rows for `queries` on `pages`."""
        return Hits(
            queries=tuple(queries),
            pages=pages,
            query=np.empty(0, np.int64),
            page_id=np.empty(0, np.int64),
            box=np.empty((0, 4)),
            score=np.empty(0),
            accepted=np.empty(0, bool),
            angle=np.empty(0),
            scale=np.empty(0),
            mirrored=np.empty(0, bool),
            tone=np.empty(0),
            tag=np.empty(0, object),
            area=np.empty(0, object),
            needs_review=np.empty(0, bool),
        )

    @staticmethod
    def concatenate(parts: Sequence[Hits]) -> Hits:
        """Concatenate the rows of one or more `parts`, which must have the same queries and pages."""
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return Hits(parts[0].queries, parts[0].pages, **columns)

    def select(self, rows: BoolArray | IntArray | slice) -> Hits:
        """Select rows by mask, indices or slice, without creating `Hit` objects."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def of(self, symbol: str) -> Hits:
        """Select the rows of the query whose name is `symbol`."""
        query_index = [query.name for query in self.queries].index(symbol)
        return self.select(self.query == query_index)

    def group_rows_by_page(self) -> Iterator[tuple[int, IntArray]]:
        """Yield the id of each page that has hits, with the row indices of those hits."""
        order = np.argsort(self.page_id, kind="stable")
        page_ids, starts = np.unique(self.page_id[order], return_index=True)
        return zip(page_ids.tolist(), np.split(order, starts[1:]), strict=False)

    def group_by_page(self) -> Iterator[tuple[PageInfo, Hits]]:
        """Yield each page that has hits, ordered by path and page number, with its hits in row order."""
        groups = [(self.pages[page_id], rows) for page_id, rows in self.group_rows_by_page()]
        groups.sort(key=lambda group: (group[0].document, group[0].page))
        return ((page, self.select(rows)) for page, rows in groups)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, row: int) -> Hit:
        return next(iter(self.select(np.array([row]))))

    def __iter__(self) -> Iterator[Hit]:
        columns = (getattr(self, name).tolist() for name in _COLUMNS)
        for query_index, page_id, box, *values in zip(*columns, strict=True):
            query = self.queries[query_index]
            page = self.pages[page_id]
            document = str(page.document)
            yield Hit(
                query.name, query.source, document, page.page, page_id, page.page_size, tuple(box), *values
            )


@dataclass(frozen=True)
class SkippedQuery:
    """A query that could not be used. `reason` names the file and how to fix it."""

    name: str
    source: str
    reason: str


@dataclass(frozen=True, eq=False)
class Spotted:
    """The result of a search: each symbol's hits by descending score, with near misses kept separate.

    `Archive.spot_iter` yields partial results, each with the hits of the pages searched since the previous
    one: single pages at first, then growing batches. The last result is `final`, and replaces them all.
    """

    hits: Hits  # the accepted hits
    near_misses: Hits
    skipped: tuple[SkippedQuery, ...] = ()
    final: bool = True
    pages_done: int = 0  # out of len(hits.pages)
    notices: tuple[str, ...] = ()  # why the counts may be incomplete or doubled
    crop_tags: Mapping[str, str] = field(default_factory=dict)  # by symbol: its crop's text, taken for a tag
    excluded_areas: Mapping[int, Sequence[Box]] = field(default_factory=dict)  # a review's, by page id

    @property
    def counts(self) -> dict[str, int]:
        """Return the number of accepted hits for each symbol, including symbols with none."""
        totals = np.bincount(self.hits.query, minlength=len(self.hits.queries))
        return {query.name: total for query, total in zip(self.hits.queries, totals.tolist(), strict=True)}

    @property
    def candidates(self) -> Hits:
        """Return accepted hits and near misses together, ordered by symbol and descending score."""
        all_hits = Hits.concatenate([self.hits, self.near_misses])
        return all_hits.select(np.lexsort((-all_hits.score, all_hits.query)))

    def count_by(self, grouping: CountBy, *, near_misses: bool = False) -> Counter[tuple[str, Any]]:
        """Count hits by symbol name and by page id ("sheet"), area name ("area") or tag ("tag")."""
        hits = self.near_misses if near_misses else self.hits
        query_names = [query.name for query in hits.queries]
        symbol_names = (query_names[query_index] for query_index in hits.query.tolist())
        group_keys = {"sheet": hits.page_id, "area": hits.area, "tag": hits.tag}[grouping]
        return Counter(zip(symbol_names, group_keys.tolist(), strict=True))

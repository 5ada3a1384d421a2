"""Loads the query of a similarity search as the graphs and images that are compared."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from docspot.errors import BadQuery, UnreadableFile, UsageError, build_open_error
from docspot.file_types import GRAPH_EXTENSIONS
from docspot.graphs.attributed_graph import Graph
from docspot.graphs.loader import read_graphs
from docspot.graphs.networkx_adapter import coerce_to_graph
from docspot.indexing.change_detection import compute_digest
from docspot.indexing.retrieval_index import RetrievalIndex
from docspot.search.context import SearchContext
from docspot.search.filters import Narrowing
from docspot.search.queries import parse_page_reference
from docspot.storage.page_repository import IndexKind, PageInfo
from docspot.utils.array_types import GrayImage

if TYPE_CHECKING:
    import networkx

type PageQuery = int | str | os.PathLike[str] | GrayImage | Graph | networkx.Graph
"""A page id, `FILE` or `FILE#PAGE`, a grayscale image, or a graph."""


@dataclass(frozen=True)
class QueryPage:
    """One page of a query."""

    name: str  # the file, or "" for an image or graph in memory
    page_number: int
    graph: Graph
    graph_index: int | None = None  # the key in the retrieval index, if the page is indexed
    image: GrayImage | None = None  # of a drawing that is not indexed


def load_single_query_page(
    context: SearchContext, retrieval_index: RetrievalIndex, query: PageQuery
) -> QueryPage:
    """Load the only page of `query`. Raise BadQuery if it has several."""
    query_pages = load_query_pages(context, retrieval_index, query)
    first_page = next(query_pages)
    if next(query_pages, None):
        raise BadQuery(f"{first_page.name} has several pages. Name one, such as {first_page.name}#2.")
    return first_page


def load_query_pages(
    context: SearchContext, retrieval_index: RetrievalIndex, query: PageQuery
) -> Iterator[QueryPage]:
    """Yield each page of `query`. A page that is already indexed is not analyzed again."""
    if isinstance(query, int):
        yield _load_stored_graph(retrieval_index, retrieval_index.pages[retrieval_index.get_key(query)])
    elif isinstance(query, str | os.PathLike):
        yield from _load_file_pages(context, retrieval_index, os.fspath(query))
    elif isinstance(query, np.ndarray):
        _require_index_kind(context, "drawings", "the query")
        if query.dtype != np.uint8 or query.ndim != 2 or not query.size:
            raise BadQuery(
                f"The query must be a non-empty 2-D array of uint8 with 255 for the background, "
                f"got {query.dtype} of shape {query.shape}."
            )
        yield QueryPage("", 1, _build_query_graph(query), image=query)
    else:
        _require_index_kind(context, "graphs", "the query")
        yield QueryPage("", 1, coerce_to_graph(query))


def _load_file_pages(
    context: SearchContext, retrieval_index: RetrievalIndex, reference: str
) -> Iterator[QueryPage]:
    """Yield the pages of `FILE` or `FILE#PAGE`. An existing path has priority over the `#PAGE` syntax."""
    path, page_number = parse_page_reference(reference)
    if not path or os.path.exists(reference):
        path = reference
        page_number = None
    page_numbers = [] if page_number is None else [page_number]
    if not os.path.exists(path):
        for page in _find_pages_by_name(retrieval_index, path, page_numbers):
            yield _load_stored_graph(retrieval_index, page)
    elif Path(path).suffix.lower() in GRAPH_EXTENSIONS:
        _require_index_kind(context, "graphs", path)
        yield from _load_graph_pages(path, page_numbers)
    else:
        _require_index_kind(context, "drawings", path)
        yield from _load_drawing_pages(context, retrieval_index, path, page_numbers)


def _load_graph_pages(path: str, page_numbers: list[int]) -> Iterator[QueryPage]:
    graphs = read_graphs(path)
    for page_number in page_numbers or range(1, len(graphs) + 1):
        if not 1 <= page_number <= len(graphs):
            raise UnreadableFile(f"{path} has no page {page_number}. Its pages run from 1 to {len(graphs)}.")
        yield QueryPage(path, page_number, graphs[page_number - 1])


def _load_drawing_pages(
    context: SearchContext, retrieval_index: RetrievalIndex, path: str, page_numbers: list[int]
) -> Iterator[QueryPage]:
    from docspot.readers.loader import count_pages, read_page

    try:
        digest = compute_digest(Path(path))
        resolved_path = Path(path).resolve()
    except OSError as error:
        raise build_open_error(path, error) from None
    identical_pages = [page for page in retrieval_index.pages if page.digest == digest]
    identical_pages.sort(
        key=lambda page: page.document == resolved_path
    )  # the file itself comes last, and wins
    indexed_pages = {page.page: page for page in identical_pages}
    for page_number in page_numbers or range(1, count_pages(path, context.password) + 1):
        if page_number in indexed_pages:
            yield _load_stored_graph(retrieval_index, indexed_pages[page_number], path)
        else:
            image = read_page(path, page_number, context.password).image
            yield QueryPage(path, page_number, _build_query_graph(image), image=image)


def _find_pages_by_name(
    retrieval_index: RetrievalIndex, name: str, page_numbers: list[int]
) -> list[PageInfo]:
    """Find the indexed pages of a file that is missing, or that is named without its directory."""
    try:
        pages = Narrowing(files=[name], pages=page_numbers).select_pages(retrieval_index.pages)
    except UsageError:
        raise UnreadableFile(
            f"{name} does not exist, and the index has no such page. Check the path."
        ) from None
    document_count = len({page.document for page in pages})
    if document_count > 1:
        raise BadQuery(f"{document_count} indexed files are named {name}. Give its directory too.")
    return pages


def _load_stored_graph(retrieval_index: RetrievalIndex, page: PageInfo, name: str | None = None) -> QueryPage:
    key = retrieval_index.keys_by_page_id[page.id]
    return QueryPage(name or str(page.document), page.page, retrieval_index.load_graphs([key])[0], key)


def _build_query_graph(image: GrayImage) -> Graph:
    from docspot.page_graphs.layout_graph import build_layout_graph

    return build_layout_graph(image)


def _require_index_kind(context: SearchContext, expected_kind: IndexKind, query_name: str) -> None:
    kind = context.repository.kind
    if kind != expected_kind:
        raise BadQuery(
            f"{context.path} holds {kind}, but {query_name} needs an index of {expected_kind}. "
            "Name another index."
        )

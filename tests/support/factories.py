"""Pages and hits built without a search, for tests of the code that consumes hits."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from docspot.search.queries import Query
from docspot.search.results import Hits, Spotted
from docspot.storage.page_repository import PageInfo


def make_page_info(
    page_id: int, document: str, page_number: int = 1, size: tuple[float, float] = (100, 50)
) -> PageInfo:
    return PageInfo(page_id, Path(document).resolve(), page_number, size, (400, 200), "")


def make_hits(pages, box, symbols=("valve",), **columns) -> Hits:
    """Build one hit per row of `box`. A column that is not in `columns` has a constant default."""
    defaults = {
        "query": 0,
        "page_id": pages[0].id,
        "score": 0.9,
        "angle": 0.0,
        "scale": 1.0,
        "mirrored": False,
        "tone": 1.0,
        "tag": "",
        "area": "",
        "needs_review": False,
    }
    arrays = {
        name: np.array(columns.get(name, [default] * len(box)), object if default == "" else type(default))
        for name, default in defaults.items()
    }
    queries = [Query(name, (), source=f"{name}.png") for name in symbols]
    empty_hits = Hits.create_empty(queries, {page.id: page for page in pages})
    return replace(
        empty_hits, box=np.array(box, float).reshape(-1, 4), accepted=arrays["score"] >= 0.5, **arrays
    )


def make_result(hits: Hits) -> Spotted:
    return Spotted(hits.select(hits.accepted), hits.select(~hits.accepted))

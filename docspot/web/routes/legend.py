"""Routes that read a legend, and save its rows as symbols."""

import base64
from dataclasses import replace

from fastapi import APIRouter

from docspot.errors import BadQuery, UsageError
from docspot.search.queries import Cutout
from docspot.web.routes.images import encode_png
from docspot.web.schemas import JsonObject, LegendRequest, LegendRowsRequest
from docspot.web.session import ReviewDependency, SessionDependency

router = APIRouter()


@router.post("/legends")
def read_legend(session: SessionDependency, body: LegendRequest) -> JsonObject:
    """Return the rows in a box, on a page or on all pages. The list is empty if there is no legend."""
    source: Cutout | str | None = None
    if body.page_id is not None:
        page = session.get_page(body.page_id)
        if not session.archive.is_source_unchanged(page.id):
            raise UsageError(f"{page.document} is missing or has changed. Add it again to read its legend.")
        source = Cutout(page.document, body.box, page.page) if body.box else f"{page.document}#{page.page}"
    try:
        legend = session.archive.legend(source)
    except BadQuery:
        return {"id": 0, "rows": []}
    rows = [*legend.rows, *(row for row in legend.uncountable_rows if row.examples)]
    return {
        "id": session.store_legend(rows),
        "rows": [
            {
                "name": row.name,
                "kind": row.kind.value,
                "image": "data:image/png;base64," + base64.b64encode(encode_png(row.images[0])).decode(),
            }
            for row in rows
        ],
    }


@router.post("/legends/{legend_id}")
def add_legend_rows(
    session: SessionDependency, review: ReviewDependency, legend_id: int, body: LegendRowsRequest
) -> dict[str, list[int]]:
    rows = session.get_legend(legend_id)
    if max(choice.index for choice in body.rows) >= len(rows):
        raise UsageError(f"The legend has only {len(rows)} rows. Read it again.")
    return {"ids": review.add_legend([replace(rows[item.index], name=item.name) for item in body.rows])}

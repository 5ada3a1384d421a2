"""Read-only routes: the review state, the pages, and the hits."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse

from docspot.archive.notices import describe_incomplete_documents
from docspot.archive.review import HitStatus, ReviewedHits, ReviewSnapshot
from docspot.archive.review.hit_selection import find_enclosed_hit
from docspot.archive.review.page_matching import rescale_decision_box
from docspot.report.page_labels import build_sheet_labels
from docspot.search.sheet_names import attach_sheet_names
from docspot.utils.array_types import BoolArray
from docspot.utils.naming import replace_surrogates
from docspot.web.background_worker import SEARCHING_LABEL
from docspot.web.routes.files import MAX_DRAWING_BYTES
from docspot.web.schemas import (
    EnclosureParameters,
    HitFilter,
    JsonObject,
    SelectionRequest,
    serialize_activity,
    serialize_hits,
    serialize_page,
    serialize_revision,
    serialize_symbol,
)
from docspot.web.session import SessionDependency, TabId
from docspot.web.uploads import list_locked_documents

router = APIRouter()

_FILTER_MASKS: dict[HitFilter, Callable[[ReviewedHits], BoolArray]] = {
    "all": lambda hits: hits.status != HitStatus.EXCLUDED,
    "check": lambda hits: (hits.status == HitStatus.UNCERTAIN) | (hits.status == HitStatus.NEAR_MISS),
    "counted": lambda hits: hits.is_counted,
    "near": lambda hits: hits.status == HitStatus.NEAR_MISS,
    "rejected": lambda hits: hits.status == HitStatus.REJECTED,
}


@router.get("/state")
def get_state(session: SessionDependency, tab_id: TabId = "") -> JSONResponse:
    """Return the summary that the client polls."""
    state = session.poll_state()
    decisions = state.snapshot.decisions
    # While this server indexes, the progress bar says that pages are missing.
    is_indexing = state.activity is not None and state.activity.label != SEARCHING_LABEL
    notices = [] if is_indexing else describe_incomplete_documents(session.archive.repository)
    undo_target = session.tab_history.find_undo_target(state.snapshot.steps, tab_id)
    locked_documents = [] if is_indexing else list_locked_documents(session.archive)
    return JSONResponse(
        {
            "index": replace_surrogates(session.archive.path.name),
            "revision": state.revision,
            "sheets_revision": state.pages_revision,
            "activity": serialize_activity(state.activity) if state.activity else None,
            "symbols": _serialize_symbols(state.snapshot),
            "flagged": [
                {"sheet": page_id, "decisions": len(stale)} for page_id, stale in decisions.stale.items()
            ],
            "absent": state.snapshot.absent_sheets,
            "undo": undo_target.step.label if undo_target else None,
            "redo": session.review.get_redo_label(),
            "locked": [
                {"id": item.id, "name": replace_surrogates(item.path.name)} for item in locked_documents
            ],
            "revisions": [
                serialize_revision(offer_id, revision, state.snapshot.pages.values())
                for offer_id, revision in session.worker.list_revision_offers()
            ],
            "notices": list(map(replace_surrogates, notices)),
            "problems": [replace_surrogates(warning) for warning in session.worker.warnings],
            "largest_drawing": MAX_DRAWING_BYTES,
        }
    )


def _serialize_symbols(snapshot: ReviewSnapshot) -> list[JsonObject]:
    reviewed_hits = snapshot.reviewed_hits
    symbol_indices = reviewed_hits.hits.query
    counts_by_filter = {
        name: np.bincount(symbol_indices[compute_mask(reviewed_hits)], minlength=len(snapshot.symbols))
        for name, compute_mask in _FILTER_MASKS.items()
    }
    return [
        serialize_symbol(
            snapshot, symbol, {name: int(counts[index]) for name, counts in counts_by_filter.items()}
        )
        for index, symbol in enumerate(snapshot.symbols)
    ]


@router.get("/sheets")
def list_pages(session: SessionDependency) -> JSONResponse:
    pages = attach_sheet_names(session.archive.context, list(session.poll_state().snapshot.pages.values()))
    labels = build_sheet_labels(pages)
    return JSONResponse([serialize_page(page, labels[page.id]) for page in pages])


@router.get("/counts")
def get_counts(session: SessionDependency) -> JSONResponse:
    """Return the numbers of counted hits by symbol id, then by page id."""
    snapshot = session.review.get_snapshot()
    hits = snapshot.reviewed_hits.hits
    is_counted = snapshot.reviewed_hits.is_counted
    counts_by_symbol = {}
    for symbol_index, symbol in enumerate(snapshot.symbols):
        hit_page_ids = hits.page_id[is_counted & (hits.query == symbol_index)]
        page_ids, counts = np.unique(hit_page_ids, return_counts=True)
        counts_by_symbol[symbol.id] = dict(zip(page_ids.tolist(), counts.tolist(), strict=True))
    return JSONResponse(counts_by_symbol)


@router.get("/sheets/{page_id}/marks")
def list_page_hits(session: SessionDependency, page_id: int) -> JSONResponse:
    """Return a page's hits, excluded areas and stale decisions, and search that page first from now on."""
    page = session.get_page(page_id)
    snapshot = session.review.get_snapshot()
    session.worker.priority_page_id = page_id
    row_indices = np.flatnonzero(snapshot.reviewed_hits.hits.page_id == page_id)
    return JSONResponse(
        {
            "marks": serialize_hits(snapshot, row_indices),
            "areas": [
                {"id": area.id, "box": area.box, "everywhere": area.verdict == "exclude-all"}
                for area in snapshot.decisions.get_excluded_areas(page)
            ],
            "flagged": [
                {"box": rescale_decision_box(decision, page), "verdict": decision.verdict}
                for decision in snapshot.decisions.stale.get(page_id, ())
            ],
        }
    )


@router.get("/sheets/{page_id}/enclosed")
def get_enclosed_hit(
    session: SessionDependency, page_id: int, query: Annotated[EnclosureParameters, Query()]
) -> JSONResponse:
    """Return the hit that a box was drawn around, or null."""
    snapshot = session.review.get_snapshot()
    row = find_enclosed_hit(snapshot, page_id, (query.x0, query.y0, query.x1, query.y1), query.symbol_id)
    return JSONResponse(None if row is None else serialize_hits(snapshot, np.array([row]))[0])


@router.post("/similar-hits")
def list_similar_hits(session: SessionDependency, body: SelectionRequest) -> JSONResponse:
    """Return the hits that counter-examples at the selection would demote. Nothing is saved."""
    return JSONResponse(serialize_hits(*session.review.find_similar_hits(body.locations)))


@router.get("/symbols/{symbol_id}/marks")
def list_symbol_hits(
    session: SessionDependency,
    symbol_id: int,
    hit_filter: Annotated[HitFilter, Query(alias="show")] = "all",
    offset: Annotated[int, Query(alias="start", ge=0)] = 0,
    limit: Annotated[int, Query(alias="count", ge=1)] = 200,
) -> JSONResponse:
    """Return one batch of a symbol's hits, the most uncertain first."""
    snapshot = session.review.get_snapshot()
    reviewed_hits = snapshot.reviewed_hits
    symbol_indices = [index for index, symbol in enumerate(snapshot.symbols) if symbol.id == symbol_id]
    mask = np.isin(reviewed_hits.hits.query, symbol_indices) & _FILTER_MASKS[hit_filter](reviewed_hits)
    row_indices = reviewed_hits.sort_by_uncertainty(np.flatnonzero(mask))
    batch = serialize_hits(snapshot, row_indices[offset : offset + limit])
    return JSONResponse({"total": len(row_indices), "marks": batch})

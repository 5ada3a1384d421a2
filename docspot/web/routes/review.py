"""Routes that change the review state. Each delegates to one method of `Archive.review`."""

from typing import Annotated

from fastapi import APIRouter, Body

from docspot.web.schemas import (
    CounterExamplesRequest,
    ExclusionRequest,
    JsonObject,
    PageRegion,
    ReassignRequest,
    SelectionRequest,
    SymbolUpdateRequest,
)
from docspot.web.session import ReviewDependency, SessionDependency, TabId

router = APIRouter()


@router.post("/symbols")
def add_symbol(session: SessionDependency, review: ReviewDependency, body: PageRegion) -> dict[str, int]:
    session.worker.priority_page_id = body.page_id
    crop = review.crop_page(body.page_id, body.box)
    return {"id": review.add_symbol(crop)}


@router.patch("/symbols/{symbol_id}")
def update_symbol(review: ReviewDependency, symbol_id: int, body: SymbolUpdateRequest) -> None:
    review.update_symbol(symbol_id, body.name, body.color, body.hidden)


@router.delete("/symbols/{symbol_id}")
def delete_symbol(review: ReviewDependency, symbol_id: int) -> None:
    review.delete_symbol(symbol_id)


@router.post("/symbols/{symbol_id}/merge")
def merge_symbols(
    review: ReviewDependency, symbol_id: int, target_id: Annotated[int, Body(alias="to", embed=True)]
) -> None:
    review.merge_symbols(symbol_id, target_id)


@router.post("/counter-examples")
def reject_similar_hits(review: ReviewDependency, body: CounterExamplesRequest) -> None:
    rejected, accepted = ([hit.to_location() for hit in hits] for hits in (body.rejected, body.accepted))
    review.reject_similar_hits(body.locations, rejected, accepted)


@router.post("/examples")
def add_examples(review: ReviewDependency, body: SelectionRequest) -> None:
    review.add_examples(body.locations, is_counter_example=False)


@router.delete("/examples/{example_id}")
def delete_example(review: ReviewDependency, example_id: int) -> None:
    review.delete_example(example_id)


@router.post("/accept")
def accept_hits(review: ReviewDependency, body: SelectionRequest) -> None:
    review.accept(body.locations)


@router.post("/reject")
def reject_hits(review: ReviewDependency, body: SelectionRequest) -> None:
    review.reject(body.locations)


@router.post("/move")
def reassign_hits(review: ReviewDependency, body: ReassignRequest) -> None:
    review.reassign_hits(body.locations, body.target_symbol_id)


@router.post("/areas")
def add_exclusion(review: ReviewDependency, body: ExclusionRequest) -> None:
    review.add_exclusion(body.page_id, body.box, all_pages=body.all_pages)


@router.delete("/areas/{decision_id}")
def delete_exclusion(review: ReviewDependency, decision_id: int) -> None:
    review.delete_exclusion(decision_id)


@router.post("/sheets/{page_id}/flagged")
def resolve_stale_decisions(
    review: ReviewDependency, page_id: int, keep: Annotated[bool, Body(alias="keep", embed=True)]
) -> None:
    review.resolve_stale_decisions(page_id, keep=keep)


@router.post("/undo")
def undo_step(
    session: SessionDependency,
    review: ReviewDependency,
    tab_id: TabId = "",
    confirmed_step_id: Annotated[int | None, Body(alias="confirmed", embed=True)] = None,
) -> JsonObject:
    """Undo the tab's last step. A step from elsewhere is only named, until the request confirms its id."""
    target = session.tab_history.find_undo_target(review.get_snapshot().steps, tab_id)
    if target and target.is_foreign and target.step.id != confirmed_step_id:
        return {"undone": None, "foreign": {"id": target.step.id, "label": target.step.label}}
    return {"undone": review.undo(target.step.id) if target else None, "foreign": None}


@router.post("/redo")
def redo_step(review: ReviewDependency) -> dict[str, str | None]:
    return {"redone": review.redo()}


@router.delete("/problems")
def dismiss_warnings(session: SessionDependency) -> None:
    session.worker.dismiss_warnings()

"""The JSON of the web API: request models, and serializers for responses.

Every key is written out, so that renaming a Python field cannot change the API. The client declares the
same shapes in `static/js/core/types.js`. Boxes are x0, y0, x1, y1 in page units.
"""

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat

from docspot.archive.review import HitStatus, Place, ReviewSnapshot
from docspot.report.page_labels import build_sheet_labels
from docspot.storage.page_repository import PageInfo
from docspot.storage.review_repository import SavedSymbol
from docspot.utils.array_types import IntArray
from docspot.utils.naming import replace_surrogates
from docspot.web.background_worker import Activity

if TYPE_CHECKING:
    from docspot.archive.revisions import Revision

type JsonObject = dict[str, Any]
type FiniteBox = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
type HitFilter = Literal["all", "check", "counted", "near", "rejected"]

CACHE_KEY_LENGTH = 12  # hexadecimal digits of a document's digest

# The client also uses these strings as CSS classes.
STATUS_NAMES = {
    HitStatus.DETECTED: "found",
    HitStatus.UNCERTAIN: "doubtful",
    HitStatus.CONFIRMED: "confirmed",
    HitStatus.ADDED: "added",
    HitStatus.NEAR_MISS: "near",
    HitStatus.REJECTED: "rejected",
    HitStatus.EXCLUDED: "excluded",
}


class PageRegion(BaseModel):
    page_id: int = Field(alias="sheet")
    box: FiniteBox = Field(alias="box")


class ExclusionRequest(PageRegion):
    all_pages: bool = Field(alias="everywhere")


class HitLocation(PageRegion):
    symbol_id: int = Field(alias="symbol")

    def to_location(self) -> Place:
        return Place(self.symbol_id, self.page_id, self.box)


class SelectionRequest(BaseModel):
    hits: list[HitLocation] = Field(alias="places", min_length=1)

    @property
    def locations(self) -> list[Place]:
        return [hit.to_location() for hit in self.hits]


class ReassignRequest(SelectionRequest):
    target_symbol_id: int = Field(alias="to")


class CounterExamplesRequest(SelectionRequest):
    rejected: list[HitLocation] = Field(alias="reject")
    accepted: list[HitLocation] = Field(alias="accept")


class LegendRequest(BaseModel):
    page_id: int | None = Field(default=None, alias="sheet")
    box: FiniteBox | None = Field(default=None, alias="box")


class LegendRowChoice(BaseModel):
    index: int = Field(alias="index", ge=0)
    name: str = Field(alias="name")


class LegendRowsRequest(BaseModel):
    rows: list[LegendRowChoice] = Field(alias="rows", min_length=1)


class SymbolUpdateRequest(BaseModel):
    name: str | None = Field(default=None, alias="name")
    color: str | None = Field(default=None, alias="colour")
    hidden: bool | None = Field(default=None, alias="hidden")


class BoxParameters(BaseModel):
    x0: FiniteFloat = Field(alias="x0")
    y0: FiniteFloat = Field(alias="y0")
    x1: FiniteFloat = Field(alias="x1")
    y1: FiniteFloat = Field(alias="y1")


class EnclosureParameters(BoxParameters):
    symbol_id: int | None = Field(default=None, alias="symbol")


class CropParameters(BoxParameters):
    """The query string of a hit's image: its box, its clockwise angle in degrees, and its reflection."""

    angle: FiniteFloat = Field(default=0, alias="angle")
    mirrored: bool = Field(default=False, alias="mirrored")


def serialize_activity(activity: Activity) -> JsonObject:
    return {"label": activity.label, "done": activity.done, "total": activity.total}


def serialize_page(page: PageInfo, label: str) -> JsonObject:
    return {
        "id": page.id,
        "name": label,
        "number": replace_surrogates(page.sheet_number),
        "size": page.page_size,
        "pixels": page.pixels,
        "stamp": page.digest[:CACHE_KEY_LENGTH],
    }


def serialize_revision(offer_id: int, revision: Revision, pages: Collection[PageInfo]) -> JsonObject:
    """Serialize an offer to replace some of the indexed `pages`."""
    name = replace_surrogates(revision.path.name)
    old_labels = build_sheet_labels([page for page, _ in revision.pairs])
    return {
        "id": offer_id,
        "name": name,
        "documents": [replace_surrogates(document.name) for document in revision.documents],
        "pairs": [
            {"old": old_labels[page.id], "new": f"{name}, page {number}"} for page, number in revision.pairs
        ],
        "other_sheets": sum(
            page.document in revision.documents and page.id not in old_labels for page in pages
        ),
    }


def serialize_symbol(
    snapshot: ReviewSnapshot, symbol: SavedSymbol, hit_counts: Mapping[HitFilter, int]
) -> JsonObject:
    return {
        "id": symbol.id,
        "name": symbol.name,
        "colour": symbol.color,
        "hidden": symbol.hidden,
        "examples": symbol.example_ids,
        "counter_examples": symbol.counter_example_ids,
        "all": hit_counts["all"],
        "check": hit_counts["check"],
        "counted": hit_counts["counted"],
        "near": hit_counts["near"],
        "rejected": hit_counts["rejected"],
        "searching": symbol.id in snapshot.pending_symbol_ids,
        "problem": snapshot.symbol_errors.get(symbol.id),
    }


def serialize_hits(snapshot: ReviewSnapshot, row_indices: IntArray) -> list[JsonObject]:
    """Serialize the rows `row_indices`, of shape (N,), of the snapshot's reviewed hits."""
    hits = snapshot.reviewed_hits.hits.select(row_indices)
    statuses = snapshot.reviewed_hits.status[row_indices]
    return [
        {
            "symbol": snapshot.symbols[symbol_index].id,
            "sheet": hit.page_id,
            "box": hit.box,
            "status": STATUS_NAMES[HitStatus(status)],
            "score": None if math.isnan(hit.score) else hit.score,
            "angle": round(hit.angle),
            "mirrored": hit.mirrored,
            "tag": replace_surrogates(hit.tag),
        }
        for hit, symbol_index, status in zip(hits, hits.query.tolist(), statuses, strict=True)
    ]

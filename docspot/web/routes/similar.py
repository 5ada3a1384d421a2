"""The route for a page's nearest neighbors and the part of the hypergraph around it."""

from typing import Annotated

from fastapi import APIRouter, Query

from docspot.archive import Archive
from docspot.web.schemas import JsonObject
from docspot.web.session import SessionDependency

router = APIRouter()

MAX_NEIGHBORS = 12
MAX_GROUPS = 12  # more than the client draws, so that it can select those whose overlap it can show


@router.get("/sheets/{page_id}/similar")
def get_similar_pages(
    session: SessionDependency,
    page_id: int,
    first_centroid_id: Annotated[int | None, Query(alias="group")] = None,
) -> JsonObject:
    """Return a page's neighbors and related groups.

    The groups are in this order: those that contain the page, with that of `first_centroid_id` first; those
    that overlap the first group, by the size of the overlap; and the first group of each neighbor.
    """
    archive = session.archive
    result = archive.similar(page_id, MAX_NEIGHBORS + 1)
    neighbors = [neighbor for neighbor in result.neighbours if neighbor.page.id != page_id]
    groups = sorted(archive.groups(page_id).groups, key=lambda group: group.centroid.id != first_centroid_id)
    centroid_ids = [group.centroid.id for group in groups]
    if groups:
        overlaps = groups[0].overlaps
        centroid_ids += sorted(overlaps, key=lambda centroid_id: -overlaps[centroid_id])
    for neighbor in neighbors:
        centroid_ids += [group.centroid.id for group in archive.groups(neighbor.page.id).groups[:1]]
    unique_centroid_ids = list(dict.fromkeys(centroid_ids))
    return {
        "alike": [
            {
                "sheet": neighbor.page.id,
                "distance": neighbor.distance,
                "verified": neighbor.verified,
                "unrelated": neighbor.unrelated,
            }
            for neighbor in neighbors[:MAX_NEIGHBORS]
        ],
        "groups": [
            _serialize_group(archive, centroid_id) for centroid_id in unique_centroid_ids[:MAX_GROUPS]
        ],
    }


def _serialize_group(archive: Archive, centroid_id: int) -> JsonObject:
    group = next(group for group in archive.groups(centroid_id).groups if group.centroid.id == centroid_id)
    return {"centroid": centroid_id, "members": [member.page.id for member in group.members]}

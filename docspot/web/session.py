"""The state that all requests share."""

import threading
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Annotated, NamedTuple

from cachetools import FIFOCache
from fastapi import Depends, Header, HTTPException, Request

from docspot.archive import Archive
from docspot.archive.review import Review, ReviewSnapshot
from docspot.errors import UsageError
from docspot.storage.page_repository import PageInfo
from docspot.web.background_worker import SEARCHING_LABEL, Activity, BackgroundWorker
from docspot.web.tab_history import TabHistory
from docspot.web.tile_cache import TileCache

if TYPE_CHECKING:
    from docspot.legend.rows import LegendRow

MAX_STORED_LEGENDS = 8  # each open dialog needs one


class SessionState(NamedTuple):
    snapshot: ReviewSnapshot
    revision: int  # increases when the snapshot changes
    pages_revision: int  # increases when the snapshot's pages or their names change
    activity: Activity | None


class Session:
    """An archive with its background worker, tile cache and revision counters."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.review = archive.review
        self.worker = BackgroundWorker(archive)
        self.tile_cache = TileCache(archive)
        self.tab_history = TabHistory(self.review)
        self._legends: FIFOCache[int, Sequence[LegendRow]] = FIFOCache(MAX_STORED_LEGENDS)
        self._legend_ids = count(1)
        self._legend_lock = threading.Lock()
        self._poll_lock = threading.Lock()
        self._last_snapshot: ReviewSnapshot | None = None
        self._revision = 0
        self._pages_revision = 0

    def poll_state(self) -> SessionState:
        """Return the current state, and start a search if one is pending.

        Another process may have changed the index or the review file, so changes are detected here and not
        in the handlers that make them.
        """
        with self._poll_lock:
            # Read before the snapshot, so that an idle worker is never reported with unfinished results.
            activity = self.worker.get_activity()
            snapshot = self.review.get_snapshot()
            previous = self._last_snapshot
            if snapshot is not previous:
                self._revision += 1
            if previous is None or snapshot.pages is not previous.pages:
                self._pages_revision += 1
            if previous is not None and snapshot.symbols != previous.symbols:
                self.worker.invalidate_search()
            self._last_snapshot = snapshot
            if snapshot.pending_symbol_ids and self.worker.request_search():
                activity = activity or Activity(SEARCHING_LABEL)
            pages_revision = self._pages_revision + self.worker.sheet_names_revision
            return SessionState(snapshot, self._revision, pages_revision, activity)

    def get_page(self, page_id: int) -> PageInfo:
        """Return an indexed page, or raise HTTP 404."""
        page = (self._last_snapshot or self.review.get_snapshot()).pages.get(page_id)
        if page is None:
            raise HTTPException(404, f"Sheet {page_id} is not in the index. Reload the page.")
        return page

    def store_legend(self, rows: Sequence[LegendRow]) -> int:
        """Keep a legend's rows while the user corrects them, and return their id."""
        with self._legend_lock:
            legend_id = next(self._legend_ids)
            self._legends[legend_id] = rows
        return legend_id

    def get_legend(self, legend_id: int) -> Sequence[LegendRow]:
        with self._legend_lock:
            if legend_id not in self._legends:
                raise UsageError("This legend is no longer loaded. Read it again.")
            return self._legends[legend_id]


async def _get_session(request: Request) -> Session:
    session: Session = request.app.state.session
    return session


SessionDependency = Annotated[Session, Depends(_get_session)]
TabId = Annotated[str, Header(alias="Tab-Id")]


def _begin_edit(session: SessionDependency, tab_id: TabId = "") -> Iterator[Review]:
    with session.tab_history.record_steps(tab_id) as review:
        yield review


# The review, locked for one edit. With this scope, the edit's steps are recorded before the response is sent.
ReviewDependency = Annotated[Review, Depends(_begin_edit, scope="function")]

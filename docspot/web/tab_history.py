"""Attributes each step of the review to a browser tab, so that Undo reverts that tab's own work."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from docspot.archive.review import Review
from docspot.storage.review_repository import StepInfo


class UndoTarget(NamedTuple):
    step: StepInfo
    is_foreign: bool  # another tab or program made it while this server ran


class TabHistory:
    """Serializes the edits of all tabs. Steps from before the server started belong to every tab."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._edit_lock = threading.Lock()
        self._initial_steps = set(review.get_snapshot().steps)
        self._tab_ids: dict[StepInfo, str] = {}

    @contextmanager
    def record_steps(self, tab_id: str) -> Iterator[Review]:
        """Yield the review for one edit, and attribute the steps that it adds to `tab_id`."""
        with self._edit_lock:
            previous_steps = set(self._review.get_snapshot().steps)
            yield self._review
            steps = set(self._review.get_snapshot().steps)
            self._initial_steps &= steps  # the id of an undone step is used again
            self._tab_ids = {step: owner for step, owner in self._tab_ids.items() if step in steps}
            self._tab_ids |= dict.fromkeys(steps - previous_steps, tab_id)

    def find_undo_target(self, steps: Sequence[StepInfo], tab_id: str) -> UndoTarget | None:
        """Return the tab's last step among `steps`, or else the last one."""
        for step in reversed(steps):
            if self._tab_ids.get(step) == tab_id:
                return UndoTarget(step, is_foreign=False)
        return UndoTarget(steps[-1], steps[-1] not in self._initial_steps) if steps else None

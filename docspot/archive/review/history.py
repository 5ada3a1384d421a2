"""Undo and redo. The steps are in the review file; the redo stack lasts as long as the process."""

import threading
from dataclasses import replace

from docspot.storage.review_history import RevertedStep
from docspot.storage.review_repository import ReviewRepository


class StepHistory:
    """An undone step can be redone only on the state that its undo produced."""

    def __init__(self, repository: ReviewRepository) -> None:
        self._repository = repository
        self._lock = threading.RLock()
        self._redo_stack: list[tuple[RevertedStep, int]] = []  # each with the hash of the state after it

    def undo_step(self, step_id: int | None) -> str | None:
        with self._lock:
            if (step := self._repository.undo_step(step_id)) is None:
                return None
            self._redo_stack.append((step, self._compute_state_hash()))
            return step.label

    def redo_step(self) -> str | None:
        with self._lock:
            if label := self.get_redo_label():
                self._repository.redo_step(self._redo_stack[-1][0])
                self._redo_stack.pop()
            return label

    def get_redo_label(self) -> str | None:
        with self._lock:
            if self._redo_stack and self._redo_stack[-1][1] != self._compute_state_hash():
                self._redo_stack.clear()
            return self._redo_stack[-1][0].label if self._redo_stack else None

    def _compute_state_hash(self) -> int:
        contents = self._repository.read_contents()
        return hash((contents.decisions, *(replace(symbol, hidden=False) for symbol in contents.symbols)))

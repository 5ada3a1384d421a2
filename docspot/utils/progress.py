"""Progress reports of long-running operations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

type ProgressStage = Literal[
    "checking", "indexing", "grouping", "searching", "reading", "loading", "comparing", "drawing"
]


@dataclass(frozen=True)
class Progress:
    """The completed and total item counts of one stage.

    The items are files in the `checking` stage and pages in later stages. `total` is an estimate until
    the pages of every file have been counted.
    """

    done: int
    total: int
    stage: ProgressStage = "indexing"


type ProgressCallback = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """Discard `progress`. This is the default `ProgressCallback`."""

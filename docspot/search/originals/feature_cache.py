"""The local features of all pages, computed by the first search that needs them.

They are kept in segment files in the directory `INDEX-features`, and not in the index: a query reads a small
part of them through a memory map, and an index that is locked or has an older format can be cached too.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched, chain
from pathlib import Path

import numpy as np

from docspot.parallel.threads import map_in_threads
from docspot.registration.features import DETECTION_SIDE, LocalFeatures, extract_features
from docspot.registration.pose_voting import score_pages_by_pose
from docspot.search.originals.feature_segment import SEGMENT_SUFFIX, FeatureEntry, FeatureSegment
from docspot.search.originals.page_image import read_reduced_image
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.utils.array_types import FloatArray
from docspot.utils.progress import Progress, ProgressCallback

DIRECTORY_SUFFIX = "-features"
PAGES_PER_SEGMENT = 512  # at most 70 MB, which a change to the archive rewrites in about a second
FEATURE_IMAGE_SIDE = 2 * DETECTION_SIDE  # px; `extract_features` reduces a larger image to this

_logger = logging.getLogger("docspot")


class FeatureCache:
    """The features of a snapshot of the pages. Construction updates the files; then it is thread-safe."""

    def __init__(
        self,
        repository: PageRepository,
        pages: Sequence[PageInfo],
        jobs: int | None,
        progress: ProgressCallback,
    ) -> None:
        self.pages = pages
        self._repository = repository
        self._directory = Path(f"{repository.path}{DIRECTORY_SUFFIX}")
        self._is_writable = True
        self._segments = self._update_segments(jobs, progress)
        self._locations = [(segment, row) for segment in self._segments for row in range(len(segment.keys))]
        positions = {segment.keys[row]: position for position, (segment, row) in enumerate(self._locations)}
        self._positions = np.array([positions[get_page_key(page)] for page in pages], int)

    def score_pages(self, query: LocalFeatures) -> FloatArray:
        """Return the votes for `query` on each of `pages`, shape (len(pages),)."""
        return score_pages_by_pose([segment.index for segment in self._segments], query)[self._positions]

    def load_features(self, page_index: int) -> LocalFeatures:
        """Return the features of `pages[page_index]`, in page units."""
        segment, row = self._locations[self._positions[page_index]]
        return LocalFeatures.from_bytes(segment.read_blob(row))

    def _update_segments(self, jobs: int | None, progress: ProgressCallback) -> list[FeatureSegment]:
        """Return segments that hold each page's key exactly once, and delete all other segment files."""
        pending_pages = {get_page_key(page): page for page in self.pages}
        kept, outdated = [], []
        for segment in self._open_segments():
            if pending_pages.keys() >= set(segment.keys):
                kept.append(segment)
                for key in segment.keys:
                    del pending_pages[key]
            else:
                outdated.append(segment)
        if not (pending_pages or outdated):
            return kept
        partial = [segment for segment in kept if len(segment.keys) < PAGES_PER_SEGMENT]
        kept = [segment for segment in kept if segment not in partial]
        reused = [(segment, row) for segment in partial for row in range(len(segment.keys))]
        for segment in outdated:
            reused += [(segment, row) for row, key in enumerate(segment.keys) if pending_pages.pop(key, None)]
        entries = chain(
            ((segment.keys[row], segment.read_blob(row)) for segment, row in reused),
            self._compute_entries(list(pending_pages.values()), jobs, progress),
        )
        for batch in batched(entries, PAGES_PER_SEGMENT, strict=False):
            kept.append(self._save_segment(FeatureSegment.build(batch)))
        obsolete_paths = {segment.path for segment in partial + outdated} - {segment.path for segment in kept}
        for path in filter(None, obsolete_paths if self._is_writable else ()):
            with suppress(OSError):  # Windows refuses to delete a mapped file; a later update does it
                path.unlink()
        return kept

    def _open_segments(self) -> list[FeatureSegment]:
        """Return the intact segments, largest first, and delete damaged ones."""
        segments = []
        for path in sorted(self._directory.glob(f"*{SEGMENT_SUFFIX}")):
            with suppress(OSError):  # another process may have replaced the file
                try:
                    segments.append(FeatureSegment.open(path))
                except ValueError:
                    path.unlink()
        return sorted(segments, key=lambda segment: -len(segment.keys))

    def _compute_entries(
        self, pages: Sequence[PageInfo], jobs: int | None, progress: ProgressCallback
    ) -> Iterator[FeatureEntry]:
        for done, entry in enumerate(map_in_threads(self._compute_entry, pages, jobs), 1):
            progress(Progress(done, len(pages), "loading"))
            yield entry

    def _compute_entry(self, page: PageInfo) -> FeatureEntry:
        image, _ = read_reduced_image(self._repository, page.id, FEATURE_IMAGE_SIDE)
        return get_page_key(page), extract_features(image, page.page_size).to_bytes()

    def _save_segment(self, segment: FeatureSegment) -> FeatureSegment:
        try:
            return segment.save(self._directory) if self._is_writable else segment
        except OSError as error:
            self._is_writable = False
            _logger.warning(
                "%s cannot be written (%s), so each run computes the pages' features again. "
                "Copy the index to a writable directory to keep them.",
                self._directory,
                error.strerror,
            )
            return segment


def get_page_key(page: PageInfo) -> str:
    """Identify what a page's features depend on. Page ids would recur in an index that is built anew."""
    width, height = page.page_size
    return f"{page.content_digest or f'{page.digest} {page.page}'} {width:g} {height:g}"

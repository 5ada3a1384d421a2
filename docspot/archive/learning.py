"""Learning a vocabulary from a deterministic sample of the pages of drawings, and of their node pairs."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from docspot.errors import DocspotError, UnreadableFile, UsageError
from docspot.file_types import DRAWING_FORMATS
from docspot.indexing.discovery import PathsLike, discover_files
from docspot.indexing.page_analysis import count_file_pages
from docspot.parallel.executor import WorkerFailure
from docspot.parallel.process_pool import ProcessPool
from docspot.readers.loader import read_page
from docspot.retrieval.collection import sample_evenly
from docspot.storage.document_repository import SkippedItem
from docspot.utils.array_types import FloatArray
from docspot.utils.progress import Progress, ProgressCallback, ignore_progress
from docspot.vectorization.pair_features import SYMBOLIC_FEATURES
from docspot.vectorization.pipeline import vectorize_page
from docspot.vocabulary.vocabulary import Vocabulary, is_model_file

MAX_PAGES = 200  # sampled evenly from the files
MAX_PAIRS = 400_000  # about 200 per word
MIN_PAIRS = 500  # fewer pairs give too few words to distinguish symbols
PAGE_QUOTA_FACTOR = 4  # a page contributes up to this multiple of the mean quota, so that none dominates


@dataclass(frozen=True)
class LearningResult:
    """The size of a learned vocabulary and of its training data."""

    word_count: int
    page_count: int
    pair_count: int
    skipped: tuple[SkippedItem, ...]


@dataclass(frozen=True)
class _PendingCall[Result]:
    """A submitted call on a file, or on one of its pages."""

    path: Path
    page_number: int | None
    future: Future[Result]


def learn(
    paths: PathsLike,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    password: str | None = None,
    progress: ProgressCallback | None = None,
) -> LearningResult:
    """Learn a vocabulary and its naive Bayes model from unlabeled drawings, and save the model to `out`.

    The model is independent of `jobs`, and memory use is independent of the number of drawings.
    """
    _validate_output_path(Path(out))
    files, skipped = _discover_drawings(paths)
    with ProcessPool(jobs, _warm_up_worker) as pool:
        pages = _sample_pages(files, pool, password, skipped)
        features, page_count = _sample_pair_features(
            pages, pool, password, skipped, progress or ignore_progress
        )
    if len(features) < MIN_PAIRS:
        if skipped and not page_count:
            raise DocspotError(" ".join(item.reason for item in skipped))
        raise DocspotError(
            f"These files contain too few lines to learn from: {len(features)} node pairs, and {MIN_PAIRS} "
            "are required. Add more drawings."
        )
    vocabulary = Vocabulary.learn(features, SYMBOLIC_FEATURES)
    vocabulary.save(Path(out))
    return LearningResult(vocabulary.size, page_count, len(features), tuple(skipped))


def _validate_output_path(path: Path) -> None:
    if path.exists() and not is_model_file(path):
        raise UsageError(f"{path} exists and is not a model, so it was not overwritten. Name another file.")
    if not path.parent.is_dir():
        raise UsageError(f"{path} cannot be written, because its directory does not exist. Create it first.")


def _discover_drawings(paths: PathsLike) -> tuple[list[Path], list[SkippedItem]]:
    """Return the drawings at and under `paths`, and the input paths that cannot be used."""
    discovered = discover_files(paths)
    files = discovered.select_files("drawings")
    if discovered.kind == "graphs":
        raise UsageError("An index of graphs learns its own model. Pass drawings to `docspot learn`.")
    unsupported = [
        SkippedItem(path, None, f"{path} is not a drawing. Use {DRAWING_FORMATS}.")
        for path in discovered.named_files
        if path not in files and not path.is_symlink()
    ]
    return files, discovered.inaccessible + unsupported


def _sample_pages(
    files: list[Path], pool: ProcessPool, password: str | None, skipped: list[SkippedItem]
) -> Sequence[tuple[Path, int]]:
    """Return up to `MAX_PAGES` (path, page number) pairs. Append unreadable files to `skipped`."""
    calls = deque(
        _PendingCall(path, None, pool.submit(count_file_pages, path, None, password))
        for path in sample_evenly(files, MAX_PAGES)
    )
    pages = [
        (path, page_number)
        for path, page_count in _iter_results(calls, skipped)
        for page_number in range(1, page_count + 1)
    ]
    return sample_evenly(pages, MAX_PAGES)


def _sample_pair_features(
    pages: Sequence[tuple[Path, int]],
    pool: ProcessPool,
    password: str | None,
    skipped: list[SkippedItem],
    progress: ProgressCallback,
) -> tuple[FloatArray, int]:
    """Extract pair features from `pages`. Append unreadable pages to `skipped`.

    Returns:
        The features, with shape (up to `MAX_PAIRS`, feature count), and the number of readable pages.
    """
    quota = PAGE_QUOTA_FACTOR * MAX_PAIRS // max(len(pages), 1)
    calls = deque(
        _PendingCall(
            path, page_number, pool.submit(_extract_pair_features, path, page_number, password, quota)
        )
        for path, page_number in pages
    )
    page_features = []
    for _, features in _iter_results(calls, skipped):
        page_features.append(features)
        progress(Progress(len(pages) - len(calls), len(pages)))
    all_features = np.concatenate(page_features) if page_features else np.empty((0, 0))
    return _subsample_rows(all_features, MAX_PAIRS), len(page_features)


def _iter_results[Result](
    calls: deque[_PendingCall[Result]], skipped: list[SkippedItem]
) -> Iterator[tuple[Path, Result]]:
    """Yield (path, result) in order, popping each call to free its result. Append failures to `skipped`."""
    while calls:
        call = calls.popleft()
        try:
            yield call.path, call.future.result()
        except UnreadableFile as error:
            skipped.append(SkippedItem(call.path, call.page_number, str(error)))
        except WorkerFailure as failure:
            reason = f"{call.path} {failure}. Export it again."
            skipped.append(SkippedItem(call.path, call.page_number, reason))


def _extract_pair_features(path: Path, page_number: int, password: str | None, max_pairs: int) -> FloatArray:
    """Return the features of up to `max_pairs` node pairs of one page, one row per pair."""
    image = read_page(path, page_number, password).image
    return _subsample_rows(vectorize_page(image).compute_pair_features(), max_pairs)


def _subsample_rows(rows: FloatArray, max_rows: int) -> FloatArray:
    """Select up to `max_rows` rows with a fixed seed, preserving their order."""
    selected_indices = np.random.default_rng(0).permutation(len(rows))[:max_rows]
    return rows[np.sort(selected_indices)]


def _warm_up_worker() -> None:
    """Vectorize a small square to load or compile the kernels."""
    square = np.pad(np.full((60, 60), 255, np.uint8), 3)
    vectorize_page(np.pad(square, 20, constant_values=255)).compute_pair_features()

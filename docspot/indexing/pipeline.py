"""One indexing run: discover files, detect changes, analyze pending pages, update the derived indexes."""

import os
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from docspot.errors import DamagedIndex, UnreadableFile, UsageError, build_open_error
from docspot.file_types import DRAWING_FORMATS
from docspot.indexing.batch_writer import BatchWriter
from docspot.indexing.change_detection import FileChanges, reconcile_documents
from docspot.indexing.derived_indexes import are_derived_indexes_stale, update_derived_indexes
from docspot.indexing.discovery import EXTENSIONS_BY_KIND, DiscoveredFiles, PathsLike, discover_files
from docspot.indexing.page_analysis import warm_up_worker
from docspot.indexing.repair import schedule_repairs
from docspot.indexing.results import IndexingResult
from docspot.indexing.scheduler import index_drawings
from docspot.parallel.executor import Executor, Limits
from docspot.parallel.process_pool import ProcessPool
from docspot.resources import DEFAULT_MODEL_PATH
from docspot.storage.document_repository import (
    ALL_PAGES,
    Document,
    DocumentRepository,
    SkipCause,
    SkippedItem,
)
from docspot.storage.page_repository import IndexKind, PageRecord, PageRepository
from docspot.storage.schema import GRAPH_BLOB, INDEX_FORMAT_VERSION, KIND_SETTING, MODEL_SETTING
from docspot.utils.progress import Progress, ProgressCallback


@dataclass(frozen=True)
class IndexingOptions:
    """The options of `Archive.add`, which documents them."""

    model: str | os.PathLike[str] | None
    password: str | None
    jobs: int | None
    scheduler: str | None
    limits: Limits
    retry: bool
    restore: bool


def index_paths(
    repository: PageRepository, paths: PathsLike, options: IndexingOptions, progress: ProgressCallback
) -> IndexingResult:
    """Bring the index up to date with the files at and under `paths`."""
    document_repository = DocumentRepository(repository)
    with document_repository.lock_for_writing():
        discovered = discover_files(paths)
        kind = _resolve_index_kind(repository, discovered)
        _resolve_model(repository, kind, options.model)
        files = discovered.select_files(kind)
        input_paths = set(files)

        changes = reconcile_documents(document_repository, discovered, files, progress)
        _clear_retryable_items(document_repository, input_paths, options)
        readable_paths = input_paths - {item.document for item in changes.skipped}
        schedule_repairs(document_repository, readable_paths, options.retry)
        analyzed_count = _index_pending_documents(document_repository, readable_paths, options, progress)
        if are_derived_indexes_stale(repository):
            progress(Progress(analyzed_count, analyzed_count, "grouping"))
            update_derived_indexes(repository)

        skipped = _collect_skipped(document_repository, changes, readable_paths)
        found_nothing = not (files or skipped or changes.deleted)
        skipped += _report_unsupported_files(discovered, kind)
        if found_nothing:
            skipped += _report_empty_directories(discovered, kind)
        page_count = sum(
            document.indexed_page_count
            for document in document_repository.list_documents()
            if document.path in input_paths
        )
    return IndexingResult(
        added=changes.added,
        changed=changes.changed,
        moved=changes.moved,
        deleted=changes.deleted,
        analyzed=analyzed_count,
        pages=page_count,
        skipped=tuple(skipped),
    )


def _resolve_index_kind(repository: PageRepository, discovered: DiscoveredFiles) -> IndexKind:
    """Return the kind of the index. An index without pages adopts the kind of the discovered files."""
    has_files = bool(discovered.named_files or discovered.walked_files)
    stored_kind = repository.kind
    if stored_kind and (repository.count_pages() or not has_files):
        return stored_kind
    kind = discovered.kind
    if stored_kind != kind:
        with repository.transaction():
            repository.set_setting(KIND_SETTING, kind)
            repository.set_verified_setting(MODEL_SETTING, None)
    return kind


def _resolve_model(
    repository: PageRepository, kind: IndexKind, requested_path: str | os.PathLike[str] | None
) -> None:
    """Store the requested or default model. An index that has pages cannot change its model."""
    if kind == "graphs":
        if requested_path:
            raise UsageError("An index of graphs learns its model from its own graphs. Omit --model.")
        return
    stored_model = repository.get_setting(MODEL_SETTING)
    is_intact = repository.is_setting_intact(MODEL_SETTING)
    if stored_model and is_intact and not requested_path:
        return
    path = Path(requested_path or DEFAULT_MODEL_PATH)
    try:
        model = path.read_bytes()
    except OSError as error:
        raise build_open_error(path, error) from None
    if model == stored_model:
        return
    if not is_intact and repository.count_pages():
        if not repository.matches_checksum(MODEL_SETTING, model):
            raise DamagedIndex(
                f"The model in {repository.path} is damaged, and is not {path}. Name its file with --model."
            )
    elif repository.count_pages():
        raise UsageError(
            f"{repository.path} was built with another model than {path}. Name a new file with --index."
        )
    if requested_path:
        _validate_model_file(path)
    repository.set_verified_setting(MODEL_SETTING, model)


def _validate_model_file(path: Path) -> None:
    from docspot.vectorization.pair_features import SYMBOLIC_FEATURES
    from docspot.vocabulary.vocabulary import Vocabulary

    if Vocabulary.load(path).feature_count != len(SYMBOLIC_FEATURES):
        raise UsageError(f"{path} describes other features than this docspot uses. Learn it again.")


def _clear_retryable_items(
    document_repository: DocumentRepository, input_paths: set[Path], options: IndexingOptions
) -> None:
    """Clear the skipped items that this run retries. An unchanged damaged file needs `options.retry`."""
    is_retried: dict[SkipCause, bool] = {
        "unopened": True,
        "failed": options.retry,
        "locked": options.retry or options.password is not None,
        "removed": options.restore,
    }
    causes = [cause for cause in is_retried if is_retried[cause]]
    retried_paths = input_paths & {
        item.document for item in document_repository.list_skipped() if item.cause in causes
    }
    if not retried_paths:
        return
    with document_repository.page_repository.transaction():
        for document in document_repository.list_documents():
            if document.path in retried_paths and document.digest:  # no digest: it is still unreadable
                document_repository.clear_skipped(document, causes)


def _index_pending_documents(
    document_repository: DocumentRepository,
    paths: set[Path],
    options: IndexingOptions,
    progress: ProgressCallback,
) -> int:
    """Index the incomplete and outdated documents among `paths`, and return the number of analyzed pages."""
    documents = [
        document for document in document_repository.list_pending_documents() if document.path in paths
    ]
    if not documents:
        return 0
    repository = document_repository.page_repository
    writer = BatchWriter(document_repository, len(documents), progress)
    writer.checkpoint()
    try:
        if repository.kind == "graphs":
            _index_graph_files(documents, writer)
        else:
            model = repository.get_setting(MODEL_SETTING)
            with closing(_create_executor(options, model)) as executor:
                index_drawings(documents, executor, writer, model, options.password)
    finally:
        writer.commit()
    return writer.analyzed_page_count


def _create_executor(options: IndexingOptions, model: bytes) -> Executor:
    warm_up = partial(warm_up_worker, model, INDEX_FORMAT_VERSION)
    if options.scheduler:
        from docspot.parallel.dask_executor import DaskExecutor

        return DaskExecutor(options.scheduler, warm_up, options.limits)
    return ProcessPool(options.jobs, warm_up, options.limits)


def _index_graph_files(documents: list[Document], writer: BatchWriter) -> None:
    """Parse graph files in this process, which is faster than sending them to a worker."""
    from docspot.graphs.loader import iter_graphs

    for document in documents:
        try:
            blobs = [graph.to_bytes() for graph in iter_graphs(document.path)]
        except UnreadableFile as error:
            writer.record_failure(document, ALL_PAGES, error)
            continue
        for page_number in writer.record_page_count(document, len(blobs)):
            writer.record_page(document, page_number, PageRecord({GRAPH_BLOB: blobs[page_number - 1]}))
            writer.checkpoint()


def _collect_skipped(
    document_repository: DocumentRepository, changes: FileChanges, readable_paths: set[Path]
) -> list[SkippedItem]:
    """Return the unreadable paths of this run, followed by the stored failures of `readable_paths`."""
    return changes.skipped + [
        item
        for item in document_repository.list_skipped()
        if item.cause != "removed" and item.document in readable_paths
    ]


def _report_unsupported_files(discovered: DiscoveredFiles, kind: IndexKind) -> list[SkippedItem]:
    """Return a skipped item for each explicitly named file that an index of `kind` cannot hold."""
    other_kind: IndexKind = "graphs" if kind == "drawings" else "drawings"
    items = []
    for path in discovered.named_files:
        extension = path.suffix.lower()
        if extension in EXTENSIONS_BY_KIND[kind]:
            continue
        if extension in EXTENSIONS_BY_KIND[other_kind]:
            reason = (
                f"{path} is for an index of {other_kind}, and this one holds {kind}. "
                "Give it its own index with --index."
            )
        else:
            reason = f"{path} has an unsupported file extension. Use a graph file, or {DRAWING_FORMATS}."
        items.append(SkippedItem(path, None, reason))
    return items


def _report_empty_directories(discovered: DiscoveredFiles, kind: IndexKind) -> list[SkippedItem]:
    """Return a skipped item for each input directory, for a run that found no file of `kind`."""
    hint = "Give its files their own index with --index." if discovered.walked_files else "Check the path."
    return [SkippedItem(path, None, f"{path} holds no {kind}. {hint}") for path in discovered.directories]

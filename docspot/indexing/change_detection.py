"""Reconciling the documents of an index with the file system: added, changed, moved and deleted files."""

import hashlib
import logging
import os
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from docspot.indexing.discovery import DiscoveredFiles, build_inaccessible_item, fold_path_case, is_same_file
from docspot.storage.document_repository import ALL_PAGES, Document, DocumentRepository, SkippedItem
from docspot.utils.progress import Progress, ProgressCallback

_logger = logging.getLogger("docspot")


@dataclass(frozen=True, slots=True)
class FileVersion:
    """The current state of a file."""

    fingerprint: str
    digest: str


@dataclass
class FileChanges:
    """File counts by kind of change, and the paths that could not be read."""

    added: int = 0
    changed: int = 0
    moved: int = 0
    deleted: int = 0
    skipped: list[SkippedItem] = field(default_factory=list)


def compute_fingerprint(path: Path) -> str:
    """Return "size:mtime:ctime". The ctime detects changes by tools that restore the mtime."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "it is not a regular file")
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def reconcile_documents(
    document_repository: DocumentRepository,
    discovered: DiscoveredFiles,
    files: list[Path],
    progress: ProgressCallback,
) -> FileChanges:
    """Update the documents to match `files`, in one transaction. New and changed ones are left incomplete.

    Args:
        document_repository: Must be locked for writing.
        discovered: The result of the walk. Only documents under its directories can count as deleted.
        files: The discovered files that are of the index's kind.
        progress: Receives the `checking` stage.
    """
    documents = {document.path: document for document in document_repository.list_documents()}
    versions, unreadable = _read_modified_versions(files, documents, progress)
    unavailable = _find_unavailable_paths(document_repository, discovered, documents)
    missing_documents = _find_missing_documents(documents.values(), files, discovered, unavailable)
    removals = [item for item in document_repository.list_skipped() if item.cause == "removed"]
    paths_with_removals = {item.document for item in removals}
    removed_paths = {item.document for item in removals if item.page is None}

    with document_repository.page_repository.transaction():
        roots = discovered.directories + discovered.named_files
        document_repository.insert_roots(roots, discovered.mount_points)
        move_sources = _find_move_sources(documents, versions, missing_documents)
        moved_ids = {document.id for document in move_sources.values()}
        unmoved = {path: document for path, document in documents.items() if document.id not in moved_ids}
        changes = _apply_versions(document_repository, versions, move_sources, unmoved, paths_with_removals)
        for document in missing_documents:
            if document.id not in moved_ids and document.path not in removed_paths:
                document_repository.delete_document(document)
                changes.deleted += 1
        for item in unreadable:
            # An indexed file keeps its pages, because a CAD program may only have locked it temporarily.
            if item.document not in documents:
                document = document_repository.insert_document(item.document, fingerprint="", digest="")
                document_repository.mark_skipped(document, ALL_PAGES, "unopened", item.reason)
    changes.skipped = unavailable + [item for item in unreadable if item.document not in removed_paths]
    return changes


def _apply_versions(
    document_repository: DocumentRepository,
    versions: Mapping[Path, FileVersion],
    move_sources: Mapping[Path, Document],
    unmoved_documents: Mapping[Path, Document],
    paths_with_removals: Collection[Path],
) -> FileChanges:
    """Move, insert, update or reset the document of each path in `versions`, and count the changes."""
    changes = FileChanges()
    for path, version in versions.items():
        existing = unmoved_documents.get(path)
        if path in move_sources:
            document_repository.update_document(move_sources[path], path, version.fingerprint)
            changes.moved += 1
            if existing:
                document_repository.delete_document(existing)
        elif existing is None:
            document_repository.insert_document(path, version.fingerprint, version.digest)
            changes.added += 1
        elif existing.digest == version.digest:
            document_repository.update_document(existing, path, version.fingerprint)
        else:
            document_repository.reset_document(existing, version.fingerprint, version.digest)
            changes.changed += 1
            if path in paths_with_removals:
                _logger.warning("%s has changed. Its removed pages stay excluded until --restore.", path)
    return changes


def _read_modified_versions(
    files: list[Path], documents: Mapping[Path, Document], progress: ProgressCallback
) -> tuple[dict[Path, FileVersion], list[SkippedItem]]:
    """Hash only the files whose fingerprint is new. Return their versions, and the unreadable files."""
    versions = {}
    unreadable = []
    for checked_count, path in enumerate(files):
        try:
            fingerprint = compute_fingerprint(path)
            if path not in documents or documents[path].fingerprint != fingerprint:
                progress(Progress(checked_count, len(files), "checking"))
                versions[path] = FileVersion(fingerprint, compute_digest(path))
        except OSError as error:
            unreadable.append(build_inaccessible_item(path, error))
    return versions, unreadable


def _find_missing_documents(
    documents: Iterable[Document],
    files: list[Path],
    discovered: DiscoveredFiles,
    unavailable: list[SkippedItem],
) -> list[Document]:
    """Return the documents under the walked directories that are neither in `files` nor `unavailable`.

    A document that is one of `files` in another letter case is missing too, so that it counts as moved.
    """
    files_by_key = {fold_path_case(path): path for path in files}

    def is_case_alias(path: Path) -> bool:
        variant = files_by_key.get(fold_path_case(path))
        return variant is not None and is_same_file(path, variant)

    def is_deleted(path: Path) -> bool:
        return _is_within_any(path, walked_directories) and not _is_within_any(path, unavailable_paths)

    present_paths = set(files)
    walked_directories = set(discovered.directories)
    unavailable_paths = {item.document for item in unavailable}
    return [
        document
        for document in documents
        if document.path not in present_paths and (is_deleted(document.path) or is_case_alias(document.path))
    ]


def _find_move_sources(
    documents: Mapping[Path, Document],
    versions: Mapping[Path, FileVersion],
    missing_documents: Iterable[Document],
) -> dict[Path, Document]:
    """Map each path with new content to a document with that digest whose own path no longer has it."""
    new_digests = {
        path: version.digest
        for path, version in versions.items()
        if path not in documents or documents[path].digest != version.digest
    }
    target_digests = set(new_digests.values())
    missing_ids = {document.id for document in missing_documents}
    candidates = defaultdict(list)
    for document in documents.values():
        if document.digest not in target_digests:
            continue
        if document.id in missing_ids or document.path in new_digests or not os.path.exists(document.path):
            candidates[document.digest].append(document)
    return {path: candidates[digest].pop(0) for path, digest in new_digests.items() if candidates[digest]}


def _find_unavailable_paths(
    document_repository: DocumentRepository, discovered: DiscoveredFiles, indexed_paths: Collection[Path]
) -> list[SkippedItem]:
    """Return the paths that are inaccessible or look like unmounted disks. Their documents are kept."""
    unavailable = {item.document: item for item in discovered.inaccessible}
    mount_points = [
        path
        for path in document_repository.list_mount_points()
        if _is_within_any(path, discovered.directories)
    ]
    for directory in dict.fromkeys([*unavailable, *discovered.directories, *mount_points]):
        if not _is_missing_or_empty(directory):
            continue
        document_count = sum(path.is_relative_to(directory) for path in indexed_paths)
        if document_count:
            reason = (
                f"{directory} is missing or empty, as an unmounted disk is. The index keeps its documents "
                f"({document_count} in total). Mount it, or remove them with: docspot remove"
            )
            unavailable[directory] = SkippedItem(directory, None, reason)
    return list(unavailable.values())


def _is_within_any(path: Path, directories: Collection[Path]) -> bool:
    """Return whether `path` is one of `directories` or a descendant of one."""
    if not directories:
        return False
    return path in directories or any(parent in directories for parent in path.parents)


def _is_missing_or_empty(directory: Path) -> bool:
    try:
        with os.scandir(directory) as entries:
            return next(entries, None) is None
    except OSError as error:
        return isinstance(error, FileNotFoundError)

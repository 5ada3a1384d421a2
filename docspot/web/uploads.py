"""The directory of uploaded drawings. Each content is stored and indexed once."""

import filecmp
from contextlib import suppress
from pathlib import Path

from docspot.archive import Archive
from docspot.errors import UsageError
from docspot.file_types import DRAWING_EXTENSIONS
from docspot.indexing.change_detection import compute_digest, compute_fingerprint
from docspot.resources import SAMPLE_DIRECTORY
from docspot.storage.document_repository import Document, DocumentRepository
from docspot.utils.naming import make_unique_name

SAMPLE_PAGE_DIRECTORY = SAMPLE_DIRECTORY / "pages"


def get_upload_directory(archive: Archive) -> Path:
    """Return the directory of uploaded drawings, which must persist because an index only refers to them."""
    return archive.path.with_name(f"{archive.path.stem}-drawings")


def find_unfinished_uploads(archive: Archive) -> list[Path]:
    """Return the uploads and samples that an earlier server was indexing when it stopped."""
    directories = get_upload_directory(archive), SAMPLE_PAGE_DIRECTORY
    return [
        document.path
        for document in DocumentRepository(archive.repository).list_incomplete_documents()
        if document.path.parent in directories and document.path.exists()
    ]


def find_new_uploads(archive: Archive) -> list[Path]:
    """Return the uploads that the index does not know: they were queued, or awaited the user's decision."""
    documents = DocumentRepository(archive.repository).list_documents()
    known_paths = {document.path for document in documents}
    known_digests = {document.digest for document in documents}
    paths = []
    for path in _list_uploads(archive):
        if path not in known_paths and (digest := compute_digest(path)) not in known_digests:
            known_digests.add(digest)
            paths.append(path)
    return paths


def find_changed_documents(archive: Archive) -> list[Path]:
    """Return the files with indexed pages whose content on disk differs from the indexed one."""
    documents = DocumentRepository(archive.repository).list_documents()
    return [item.path for item in documents if item.indexed_page_count and _has_content(item) is False]


def list_locked_documents(archive: Archive) -> list[Document]:
    """Return the files that were skipped for lack of a password."""
    repository = DocumentRepository(archive.repository)
    paths = {item.document for item in repository.list_skipped() if item.cause == "locked"}
    return [document for document in repository.list_documents() if document.path in paths] if paths else []


def find_unfinished_document(archive: Archive, name: str, digest: str) -> Path | None:
    """Return the file to index if the upload `name` has the `digest` of an unfinished or removed document.

    Raises:
        UsageError: An indexed document has `digest`, so the upload's symbols would count twice.
    """
    repository = DocumentRepository(archive.repository)
    removed_paths = {item.document for item in repository.list_skipped() if item.cause == "removed"}
    documents = [document for document in repository.list_documents() if document.digest == digest]
    for document in sorted(documents, key=lambda document: -document.indexed_page_count):
        if (not document.is_complete or document.path in removed_paths) and _has_content(document):
            return document.path
        if document.is_complete and document.indexed_page_count:
            raise UsageError(f"{name} is in the index already, as {document.path}.")
    return None


def store_upload(archive: Archive, name: str, draft_path: Path, target_path: Path) -> Path:
    """Move `draft_path` to `target_path`, or to a numbered variant if a file with other content is there.

    Raises:
        UsageError: An upload under another name, which is waiting to be indexed, has the same content.
    """

    def has_same_content(path: Path) -> bool:
        return filecmp.cmp(draft_path, path, shallow=False)

    def has_other_content(stem: str) -> bool:
        path = target_path.with_stem(stem)
        return path.exists() and not has_same_content(path)

    unique_path = target_path.with_stem(make_unique_name(target_path.stem, has_other_content))
    uploads = _list_uploads(archive)
    documents = DocumentRepository(archive.repository)
    if unique_path.exists():  # on a case-insensitive file system, its name may have another letter case
        return next(filter(unique_path.samefile, uploads))
    known_paths = {document.path for document in documents.list_documents()}
    for path in uploads:
        if path not in known_paths and has_same_content(path):
            raise UsageError(f"{name} is identical to {path.name}, which is being added already.")
    return draft_path.rename(unique_path)


def _has_content(document: Document) -> bool | None:
    """Return whether the file has the content that was indexed, or None if it cannot be read."""
    with suppress(OSError):
        is_untouched = compute_fingerprint(document.path) == document.fingerprint
        return is_untouched or compute_digest(document.path) == document.digest
    return None


def _list_uploads(archive: Archive) -> list[Path]:
    paths = get_upload_directory(archive).glob("[!.]*")
    return sorted(path for path in paths if path.suffix.lower() in DRAWING_EXTENSIONS and path.is_file())

"""Keeps saved decisions with their pages while the index changes. It loads NumPy only if there is work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from docspot.errors import BadIndex, DamagedIndex
from docspot.indexing.change_detection import compute_fingerprint
from docspot.storage.document_repository import Document, DocumentRepository
from docspot.storage.page_repository import PageRepository
from docspot.storage.review_repository import PageImage, ReviewRepository
from docspot.storage.schema import TEXT_BLOB, TILES_BLOB

if TYPE_CHECKING:
    from docspot.archive.review.key_update import KeyUpdate


@contextmanager
def track_decisions(
    repository: PageRepository, jobs: int | None, removed_paths: Sequence[Path] = ()
) -> Iterator[None]:
    """Keep the review file in step with the enclosed change to the index.

    Args:
        repository: The index.
        jobs: The number of CPUs for comparing revisions.
        removed_paths: The files and directories that the change removes pages from.
    """
    review_repository = ReviewRepository(repository.path)
    with _update_keys(repository, review_repository):
        has_saved_images = _save_outgoing_pages(repository, review_repository, removed_paths)
        old_pages = repository.list_pages() if review_repository.path.exists() else []
        yield
    with suppress(BadIndex):  # the review file is unusable, so the decisions stay flagged
        if review_repository.list_page_images() and (
            has_saved_images or repository.list_pages() != old_pages
        ):
            from docspot.archive.review.carry_over import carry_over_decisions

            carry_over_decisions(repository, review_repository, old_pages, jobs)


def _save_outgoing_pages(
    repository: PageRepository, review_repository: ReviewRepository, removed_paths: Sequence[Path]
) -> bool:
    """Save the image of each reviewed page whose file has changed or is removed. Return whether any was."""
    has_saved = False
    with suppress(BadIndex):
        digests = {key.content_digest for key in review_repository.list_page_keys()} - {""}
        if not digests:
            return False
        digests -= review_repository.list_page_images()
        documents = {document.path: document for document in DocumentRepository(repository).list_documents()}
        for page in repository.list_pages():
            if page.content_digest not in digests:
                continue
            if any(map(page.document.is_relative_to, removed_paths)) or _has_changed(
                documents[page.document]
            ):
                with suppress(DamagedIndex):
                    blobs = repository.read_blobs(page.id, TILES_BLOB, TEXT_BLOB)
                    if TILES_BLOB in blobs:
                        image = PageImage(page.dpi, blobs[TILES_BLOB], blobs.get(TEXT_BLOB))
                        review_repository.save_page_image(page.content_digest, image)
                        has_saved = True
    return has_saved


def _has_changed(document: Document) -> bool:
    try:
        return compute_fingerprint(document.path) != document.fingerprint
    except OSError:
        return True


@contextmanager
def _update_keys(repository: PageRepository, review_repository: ReviewRepository) -> Iterator[None]:
    """Update the page keys in the review file before and after the enclosed change to the index."""
    if not _has_outdated_keys(repository, review_repository):
        yield
        if _has_outdated_keys(repository, review_repository):
            _create_update(repository, review_repository).finish()
        return
    with DocumentRepository(repository).lock_for_writing():  # the migration computes the content digests
        update = _create_update(repository, review_repository)
        update.prepare()
    try:
        yield
    finally:
        with suppress(BadIndex):  # the enclosed block reports a failure of the index
            update.finish()


def _has_outdated_keys(repository: PageRepository, review_repository: ReviewRepository) -> bool:
    """Return whether any decision's key differs from those of the indexed, up-to-date pages."""
    try:
        keys = review_repository.list_page_keys()
    except BadIndex:  # an unusable review file does not prevent indexing
        return False
    if not keys:
        return False
    identities = {
        (str(page.document), page.page, page.digest, page.content_digest)
        for page in repository.list_pages()
        if page.content_digest and not page.is_outdated
    }
    return any((key.document, key.page, key.digest, key.content_digest) not in identities for key in keys)


def _create_update(repository: PageRepository, review_repository: ReviewRepository) -> KeyUpdate:
    from docspot.archive.review.key_update import KeyUpdate

    return KeyUpdate(repository, review_repository)

"""Adds in-memory graphs, which have no source file, to an index."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from docspot.errors import UsageError
from docspot.graphs.networkx_adapter import coerce_to_graph
from docspot.indexing.derived_indexes import update_derived_indexes
from docspot.indexing.results import IndexingResult
from docspot.storage.document_repository import DocumentRepository
from docspot.storage.page_repository import PageRecord, PageRepository
from docspot.storage.schema import GRAPH_BLOB, KIND_SETTING

# The virtual parent of documents without a file. It is not on disk, so no directory walk visits it.
MEMORY_DIRECTORY = Path(os.path.abspath("/"), "(memory)")


def add_memory_graphs(repository: PageRepository, graphs: Iterable[Any], name: str | None) -> IndexingResult:
    """Store `graphs` as the pages of one document, replacing an existing document with the same `name`.

    If `name` is None, the document is named after the digest of the graphs.
    """
    blobs = [coerce_to_graph(graph).to_bytes() for graph in graphs]
    digest = hashlib.sha256(b"".join(blobs)).hexdigest()
    if name is not None and (name in ("", "..") or Path(name).name != name):
        raise UsageError(f"name must be a file name without a directory, got {name!r}.")
    path = MEMORY_DIRECTORY / (name or f"graphs-{digest[:12]}")
    page_count = len(blobs)
    documents = DocumentRepository(repository)
    with documents.lock_for_writing(), repository.transaction():
        if repository.kind == "drawings" and repository.count_pages():
            raise UsageError(
                f"{repository.path} holds drawings, so it cannot store graphs. Use another index."
            )
        repository.set_setting(KIND_SETTING, "graphs")
        existing = next((document for document in documents.list_documents() if document.path == path), None)
        is_unchanged = existing and existing.digest == digest and existing.indexed_page_count == page_count
        pages = (page for page in repository.list_pages() if page.document == path) if is_unchanged else ()
        if is_unchanged and all(repository.is_page_intact(page.id) for page in pages):
            return IndexingResult(
                added=0, changed=0, moved=0, deleted=0, analyzed=0, pages=page_count, skipped=()
            )
        if existing:
            documents.delete_document(existing)
        document = documents.insert_document(path, "", digest)
        documents.set_page_count(document, page_count)
        for page_number, blob in enumerate(blobs, 1):
            documents.insert_page(document, page_number, PageRecord({GRAPH_BLOB: blob}))
        update_derived_indexes(repository)
    return IndexingResult(
        added=int(existing is None),
        changed=int(existing is not None),
        moved=0,
        deleted=0,
        analyzed=page_count,
        pages=page_count,
        skipped=(),
    )

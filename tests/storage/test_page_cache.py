from contextlib import closing

import pytest

from docspot.storage.document_repository import DocumentRepository
from docspot.storage.page_cache import PageCache
from docspot.storage.page_repository import PageRecord, PageRepository


@pytest.fixture
def repository(tmp_path):
    with closing(PageRepository.open(tmp_path / "a.docspot", create=True)) as repository:
        documents = DocumentRepository(repository)
        document = documents.insert_document(tmp_path / "a.pdf", "1:1:1", "digest")
        for page_number in (1, 2):
            documents.insert_page(document, page_number, PageRecord({}))
        yield repository


def test_write_entries_stores_values_by_name_and_ignores_missing_pages(repository):
    cache = PageCache(repository)
    cache.write_entries("words", {1: b"old", 2: b"two", 9: b"no such page"})
    cache.write_entries("words", {1: b"one"})
    cache.write_entries("hits", {1: b"other"})
    assert cache.read_entries("words", [1, 2, 9]) == {1: b"one", 2: b"two"}


def test_write_entries_skips_locked_index(repository):
    cache = PageCache(repository)
    with repository.transaction():
        cache.write_entries("words", {1: b"one"})
    assert cache.read_entries("words", [1]) == {}


def test_read_entries_leaves_out_damaged_and_deleted_entries(repository):
    cache = PageCache(repository)
    cache.write_entries("words", {1: b"one", 2: b"two"})
    repository.execute("UPDATE page_cache SET data = x'00' WHERE page = 1")
    assert cache.read_entries("words", [1, 2]) == {2: b"two"}
    documents = DocumentRepository(repository)
    documents.delete_document(documents.list_documents()[0])
    assert cache.read_entries("words", [1, 2]) == {}

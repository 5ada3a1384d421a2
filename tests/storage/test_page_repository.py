import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from docspot.errors import BadIndex
from docspot.storage.document_repository import DocumentRepository
from docspot.storage.page_repository import PageRecord, PageRepository
from docspot.storage.schema import INDEX_FORMAT_VERSION

BLOB_NAME = "payload"


@pytest.fixture
def repository(tmp_path):
    with closing(PageRepository.open(tmp_path / "a.docspot", create=True)) as repository:
        yield repository


def add_document(repository, name, page_count=1, blob=b"data"):
    document_repository = DocumentRepository(repository)
    with repository.transaction():
        document = document_repository.insert_document(repository.path.with_name(name), "1:1:1", name)
        for page_number in range(1, page_count + 1):
            document_repository.insert_page(document, page_number, PageRecord({BLOB_NAME: blob}))
    return document


def test_open_without_create_rejects_missing_index(tmp_path):
    with pytest.raises(BadIndex, match="There is no index"):
        PageRepository.open(tmp_path / "a.docspot")
    assert list(tmp_path.iterdir()) == []


def test_open_never_overwrites_other_files(tmp_path):
    (tmp_path / "notes").write_bytes(b"x")
    (tmp_path / "plan.pdf").write_bytes(b"%PDF-1.4" * 200)
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE pages (id)")
    original_contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in [*original_contents, tmp_path]:
        with pytest.raises(BadIndex, match="is not a docspot index"):
            PageRepository.open(path, create=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_contents


def test_open_rejects_drawing_extension(tmp_path):
    with pytest.raises(BadIndex, match="named like a document"):
        PageRepository.open(tmp_path / "plan.PDF", create=True)


def test_open_rejects_newer_format(repository):
    newer_version = INDEX_FORMAT_VERSION + 1
    repository.execute(f"PRAGMA user_version = {newer_version}")
    with pytest.raises(BadIndex, match=rf"a\.docspot has index format {newer_version}.*Upgrade"):
        PageRepository.open(repository.path, create=True)


@pytest.mark.parametrize("byte_count", [20_000, -40_000, -100])
def test_open_reports_truncated_index(repository, byte_count):
    add_document(repository, "a.png", 50, bytes(20_000))
    repository.close()
    repository.path.write_bytes(repository.path.read_bytes()[:byte_count])
    with pytest.raises(BadIndex, match="is damaged or truncated"):
        PageRepository.open(repository.path).list_pages()


def test_transaction_rolls_back_on_exception(repository):
    with pytest.raises(KeyboardInterrupt), repository.transaction():
        add_document(repository, "a.png")
        assert len(repository.list_pages()) == 1
        raise KeyboardInterrupt
    add_document(repository, "b.png")
    assert [page.document.name for page in repository.list_pages()] == ["b.png"]


def test_transaction_lets_other_threads_read_committed_pages(repository):
    add_document(repository, "a.png")
    with repository.transaction(), ThreadPoolExecutor(2) as thread_pool:
        add_document(repository, "b.png", 20, bytes(500_000))
        assert len(repository.list_pages()) == 21
        assert list(thread_pool.map(lambda _: len(repository.list_pages()), range(4))) == [1] * 4


def test_list_pages_sorts_by_path_and_never_reuses_ids(repository):
    DocumentRepository(repository).delete_document(add_document(repository, "b.png"))
    add_document(repository, "c.png")
    add_document(repository, "a.png", 2)
    assert [(page.id, page.document.name, page.page) for page in repository.list_pages()] == [
        (3, "a.png", 1),
        (4, "a.png", 2),
        (2, "c.png", 1),
    ]
    assert repository.read_blob(1, BLOB_NAME) is None


def test_delete_document_shrinks_file(repository):
    empty_size = repository.path.stat().st_size
    DocumentRepository(repository).delete_document(add_document(repository, "a.png", 10, bytes(100_000)))
    assert repository.path.stat().st_size == empty_size

"""Routes for uploads and exports. No request can specify a file system path."""

import hashlib
import re
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path, PureWindowsPath
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool

from docspot.archive import Archive
from docspot.errors import DocspotError, LockedFile, UsageError
from docspot.file_types import DRAWING_EXTENSIONS, DRAWING_FORMATS
from docspot.readers.loader import count_pages
from docspot.report.exports import export
from docspot.utils.atomic_file import create_draft_file
from docspot.web.background_worker import RevisionChoice
from docspot.web.session import Session, SessionDependency, TabId
from docspot.web.uploads import (
    find_unfinished_document,
    get_upload_directory,
    list_locked_documents,
    store_upload,
)

router = APIRouter()

MAX_DRAWING_BYTES = 1_000_000_000  # a set of several hundred scanned sheets
MAX_CROP_BYTES = 20_000_000  # more than a full-screen screenshot
MAX_STEM_BYTES = 200  # file systems allow 255 bytes in a file name
_WINDOWS_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *($|\.)", re.IGNORECASE)


@router.post("/symbols/crop")
async def upload_crop(
    session: SessionDependency, request: Request, name: str = "", tab_id: TabId = ""
) -> dict[str, int]:
    """Add a symbol from the image in the request body. `name` is empty for a pasted image."""
    content = b"".join([chunk async for chunk in _stream_body(request, name or "The image", MAX_CROP_BYTES)])
    return {"id": await run_in_threadpool(_add_symbol_from_bytes, session, tab_id, content, name)}


@router.put("/drawings")
async def upload_drawing(session: SessionDependency, request: Request, name: str) -> dict[str, str]:
    """Store the request body in the upload directory, and return its name there, or "" if it is queued."""
    archive = session.archive
    target_path = get_upload_directory(archive) / _sanitize_file_name(name)
    try:
        target_path.parent.mkdir(mode=0o700, exist_ok=True)
        with create_draft_file(target_path.parent) as draft_path:
            digest = await _write_body(request, name, draft_path)
            # No `await` follows, so concurrent uploads of one file cannot both pass the checks.
            if unfinished_path := find_unfinished_document(archive, name, digest):
                session.worker.enqueue_files([unfinished_path])
                return {"name": ""}
            stored_path = store_upload(archive, name, draft_path, target_path)
    except OSError as error:
        raise DocspotError(f"{target_path} cannot be written ({error.strerror}). Check the disk.") from error
    return {"name": stored_path.name}


@router.post("/drawings")
def index_uploads(
    session: SessionDependency, file_names: Annotated[list[str], Body(alias="names", embed=True)]
) -> None:
    paths_by_name = {path.name: path for path in get_upload_directory(session.archive).glob("*")}
    if paths := [paths_by_name[name] for name in file_names if name in paths_by_name]:
        session.worker.enqueue_files(paths)


@router.post("/samples")
def index_samples(session: SessionDependency) -> None:
    session.worker.enqueue_samples()


@router.post("/sheet-names")
def read_sheet_names(session: SessionDependency) -> None:
    session.worker.enqueue_sheet_names()


@router.post("/revisions/{offer_id}")
def resolve_revision(
    session: SessionDependency,
    offer_id: int,
    choice: Annotated[RevisionChoice, Body(alias="replace", embed=True)],
) -> None:
    session.worker.resolve_revision(offer_id, choice)


@router.post("/locked/{document_id}")
def unlock_document(
    session: SessionDependency, document_id: int, password: Annotated[str, Body(alias="password", embed=True)]
) -> dict[str, str | None]:
    """Index the locked files with `password` if it opens this one. It is kept in memory only."""
    archive = session.archive
    try:
        count_pages(_get_locked_path(archive, document_id), password)
    except LockedFile:
        return {"error": "This password does not open the file."}
    archive.context.password = password
    session.worker.enqueue_files([document.path for document in list_locked_documents(archive)])
    return {"error": None}


@router.delete("/locked/{document_id}")
def remove_locked_document(session: SessionDependency, document_id: int) -> None:
    session.archive.remove(_get_locked_path(session.archive, document_id))


@router.get("/export/{extension}")
def download_export(session: SessionDependency, extension: str) -> Response:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "takeoff." + re.sub(r"\W", "", extension))
        session.worker.warnings += export(
            path, session.archive.read_tags(session.review.result()), session.archive
        )
        headers = {
            "Content-Disposition": f'attachment; filename="{quote(path.name)}"',
            "Cache-Control": "no-store",
        }
        return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)


def _get_locked_path(archive: Archive, document_id: int) -> Path:
    for document in list_locked_documents(archive):
        if document.id == document_id:
            return document.path
    raise UsageError("This file no longer needs a password.")


def _sanitize_file_name(name: str) -> str:
    """Return a file name without directory components that is valid on every operating system."""
    path = PureWindowsPath(re.sub(r'[<>:"|?*\x00-\x1f]', "_", name))
    if path.suffix.lower() not in DRAWING_EXTENSIONS:
        raise UsageError(f"{path.name} is not a drawing. Use {DRAWING_FORMATS}.")
    stem_bytes = path.stem.lstrip(". ").encode(errors="replace")[:MAX_STEM_BYTES]
    stem = stem_bytes.decode(errors="ignore") or "drawing"
    prefix = "_" if _WINDOWS_DEVICE_NAME.match(stem) else ""
    return prefix + stem + path.suffix


async def _stream_body(request: Request, name: str, max_bytes: int) -> AsyncIterator[bytes]:
    """Yield the chunks of the request body, and raise `UsageError` if it exceeds `max_bytes`."""
    size_error = UsageError(f"{name} exceeds the upload limit of {max_bytes // 10**6:,} MB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise size_error
    byte_count = 0
    async for chunk in request.stream():
        byte_count += len(chunk)
        if byte_count > max_bytes:
            raise size_error
        yield chunk


async def _write_body(request: Request, name: str, path: Path) -> str:
    """Write the uploaded drawing `name` to `path`, and return its SHA-256 digest."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        async for chunk in _stream_body(request, name, MAX_DRAWING_BYTES):
            file.write(chunk)
            digest.update(chunk)
    return digest.hexdigest()


def _add_symbol_from_bytes(session: Session, tab_id: str, content: bytes, file_name: str) -> int:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, _sanitize_file_name(file_name or "pasted.png"))
        path.write_bytes(content)
        try:
            crop = session.archive.crop(path)
        except DocspotError as error:  # the message must not name the temporary directory
            raise type(error)(str(error).replace(str(path), path.name)) from None
    with session.tab_history.record_steps(tab_id) as review:
        return review.add_symbol(crop, PureWindowsPath(file_name).stem)

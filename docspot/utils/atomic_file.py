"""Writing a file under a temporary name, so that its final name never holds partial content."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def create_draft_file(directory: Path) -> Iterator[Path]:
    """Yield a new hidden file in `directory`, and delete it on exit unless it has been renamed.

    It has the permissions of any other new file there. Those of `tempfile` are for the owner alone, and
    on Windows a file keeps the permissions of a temporary directory when it is moved out of it.
    """
    path = directory / f".docspot-{secrets.token_hex(8)}"
    path.touch(exist_ok=False)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)

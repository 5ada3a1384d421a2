"""The encoding of stored paths, and their resolution after the index file has moved.

Stored paths are absolute, and the index records the directory in which it was last written. When it is
opened in another directory, each root (a path given to `index`) is looked up at the same relative path.
The roots that are found there are remapped.
"""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from docspot.storage.connection import Database


def encode_path(path: Path) -> bytes:
    """Encode `path` as bytes, because a file name need not be valid Unicode."""
    return path.as_posix().encode("utf-8", "surrogatepass")


def decode_path(stored_path: bytes) -> str:
    return stored_path.decode("utf-8", "surrogatepass")


def rebase_path(path: str, old_directory: str, new_directory: Path) -> Path:
    """Return where `path` is if it moved along with `old_directory`. Both strings use forward slashes."""
    relative_path = posixpath.relpath("/" + path, "/" + old_directory)
    return Path(os.path.normpath(new_directory / relative_path))


def find_moved_roots(database: Database, stored_directory: bytes) -> dict[bytes, Path]:
    """Return the current path of each stored root that moved together with the index.

    Args:
        database: The index.
        stored_directory: The encoded directory in which the index was last written.
    """
    current_directory = database.path.parent
    if encode_path(current_directory) == stored_directory:
        return {}

    def rebase_stored_path(stored_path: bytes) -> Path:
        return rebase_path(decode_path(stored_path), decode_path(stored_directory), current_directory)

    def has_moved(root: bytes) -> bool:
        # "0" follows "/" in byte order, so the range holds exactly the paths under `root`.
        sql = "SELECT path FROM documents WHERE path = ?1 OR (path > ?2 AND path < ?3)"
        rows = database.execute(sql, (root, root + b"/", root + b"0"))
        return any(os.path.exists(rebase_stored_path(path)) for (path,) in rows)

    roots = [root for (root,) in database.execute("SELECT path FROM roots")]
    return {root: rebase_stored_path(root) for root in roots if has_moved(root)}


def resolve_stored_path(stored_path: bytes, moved_roots: Mapping[bytes, Path]) -> Path:
    """Return the current location of `stored_path`, using its longest prefix in `moved_roots`."""
    prefix = stored_path
    while moved_roots and prefix:
        if prefix in moved_roots:
            return Path(f"{moved_roots[prefix]}{decode_path(stored_path[len(prefix) :])}")
        prefix = prefix.rpartition(b"/")[0]
    return Path(decode_path(stored_path))

"""The directory for a command's images. Each run replaces the previous run's images, and no other file."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from docspot.errors import UsageError
from docspot.file_types import IGNORE_MARKER
from docspot.utils.naming import make_unique_name

MANIFEST_NAME = ".docspot-pictures"  # lists the files of the last run
MANIFEST_VERSION = 1
MAX_STEM_BYTES = 200  # file systems allow 255 bytes in a name
_UNSAFE_CHARACTER_PATTERN = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')


def validate_output_directory(directory: str | os.PathLike[str]) -> None:
    """Raise UsageError unless `directory` is new, empty, or the output of an earlier run.

    Images could overwrite other files in it, and its ignore marker would hide those from `index`.
    """
    path = Path(directory)
    if not path.exists():
        return
    is_usable = path.is_dir() and ((path / MANIFEST_NAME).exists() or not any(path.glob("[!.]*")))
    if not is_usable:
        raise UsageError(f"{directory} already holds other files. Name a new or empty directory with --out.")


def allocate_image_paths(directory: str | os.PathLike[str], titles: Sequence[str]) -> list[Path]:
    """Delete the previous run's images in `directory`, and return an unused PNG path for each title."""
    validate_output_directory(directory)
    root = Path(directory)
    root.mkdir(parents=True, exist_ok=True)
    (root / IGNORE_MARKER).touch()
    for path in _list_manifest_files(root):
        path.unlink()

    # Names are compared case-insensitively, as some file systems do.
    used_names = {path.name.casefold() for path in root.iterdir()}
    file_names = []
    for title in titles:
        stem = make_unique_name(_sanitize_stem(title), lambda stem: f"{stem}.png".casefold() in used_names)
        file_names.append(f"{stem}.png")
        used_names.add(file_names[-1].casefold())
    (root / MANIFEST_NAME).write_text(json.dumps({"version": MANIFEST_VERSION, "files": file_names}), "ascii")
    return [root / file_name for file_name in file_names]


def _list_manifest_files(root: Path) -> list[Path]:
    try:
        file_names = set(json.loads((root / MANIFEST_NAME).read_bytes())["files"])
    except OSError, ValueError, KeyError, TypeError:
        return []
    return [path for path in root.iterdir() if path.name in file_names]


def _sanitize_stem(title: str) -> str:
    """Convert `title` to a file stem that is valid on every operating system."""
    stem = _UNSAFE_CHARACTER_PATTERN.sub("-", title.replace(", page ", "-p"))
    return stem.encode()[-MAX_STEM_BYTES:].decode(errors="ignore").replace(".", "-")

"""Writes the rows of a legend as a library directory."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from docspot.errors import DocspotError, UsageError
from docspot.file_types import IGNORE_MARKER
from docspot.utils.naming import make_unique_name

if TYPE_CHECKING:
    from docspot.legend.rows import LegendRow

MAX_STEM_LENGTH = 48  # characters; in any script, this stays within a file system's 255 bytes

# Windows reserves the device names, and a library reads `not` as counter-examples.
_RESERVED_STEM = re.compile(r"|not|con|prn|aux|nul|(?:com|lpt)\d")


def validate_library_directory(directory: str | os.PathLike[str]) -> None:
    """Raise UsageError unless `directory` is new or empty."""
    path = Path(directory)
    if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
        raise UsageError(
            f"{directory} already holds files, which are never overwritten. Name a new or empty directory."
        )


def write_library(directory: str | os.PathLike[str], rows: Sequence[LegendRow]) -> None:
    """Write `rows` to a new or empty `directory`. If that fails, no part of the library remains."""
    validate_library_directory(directory)
    root = Path(directory)
    written_paths: list[Path] = []
    try:
        root.mkdir(parents=True, exist_ok=True)
        for name, content in _encode_files(rows).items():
            path = root / name
            if not path.parent.exists():
                path.parent.mkdir()
                written_paths.append(path.parent)
            with path.open("xb") as file:
                written_paths.append(path)
                file.write(content)
    except BaseException as error:
        for path in reversed(written_paths):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)
        if isinstance(error, OSError):
            raise DocspotError(
                f"{directory} cannot be written ({error.strerror}). Choose another path."
            ) from error
        raise


def _encode_files(rows: Sequence[LegendRow]) -> dict[str, bytes]:
    """Return the library's files by relative path. A row with several symbols is a subdirectory."""
    import cv2

    from docspot.search.legends.manifest import MANIFEST_NAME, LegendOrigin, ManifestEntry, format_manifest
    from docspot.spotting.template.example import GEOMETRY_SUFFIX

    files = {IGNORE_MARKER: b""}
    entries: dict[str, ManifestEntry] = {}
    for row in rows:
        stem = re.sub(r"[\W_]+", "-", row.name.casefold())[:MAX_STEM_LENGTH].strip("-")
        stem = f"symbol-{stem}".strip("-") if _RESERVED_STEM.fullmatch(stem) else stem
        stem = make_unique_name(stem, entries.__contains__, pattern="{name}-{number}")
        origin = LegendOrigin(row.digest, row.page, row.box, row.legend_box)
        entries[stem] = ManifestEntry(row.name, row.is_countable, origin)
        for number, (image, example) in enumerate(zip(row.images, row.examples, strict=True), 1):
            path = stem if len(row.images) == 1 else f"{stem}/{number}"
            files[f"{path}.png"] = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
            files[path + GEOMETRY_SUFFIX] = example.to_bytes()
    files[MANIFEST_NAME] = format_manifest(entries).encode(errors="replace")
    return files

"""Finding the drawings and graph files at and under the input paths."""

import os
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from docspot.errors import build_open_error
from docspot.file_types import DRAWING_EXTENSIONS, GRAPH_EXTENSIONS, IGNORE_MARKER
from docspot.storage.document_repository import SkippedItem
from docspot.storage.page_repository import IndexKind

type PathsLike = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
type GraphsLike = Any  # a networkx graph or a docspot `Graph`, or an iterable of them

EXTENSIONS_BY_KIND: dict[IndexKind, frozenset[str]] = {
    "drawings": DRAWING_EXTENSIONS,
    "graphs": GRAPH_EXTENSIONS,
}
_SUPPORTED_EXTENSIONS = DRAWING_EXTENSIONS | GRAPH_EXTENSIONS
_SYSTEM_DIRECTORY_NAMES = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}


@dataclass
class DiscoveredFiles:
    """The result of walking the input paths. All paths are absolute."""

    named_files: list[Path] = field(default_factory=list)  # input paths that are files
    walked_files: list[Path] = field(default_factory=list)  # drawings and graph files inside directories
    directories: list[Path] = field(default_factory=list)  # input paths that are directories
    mount_points: list[Path] = field(default_factory=list)  # also symlinks to directories
    inaccessible: list[SkippedItem] = field(default_factory=list)  # paths that are missing or unreadable

    @property
    def kind(self) -> IndexKind:
        """The kind of index that suits the files: "graphs" only if there is no readable drawing."""
        extensions = {path.suffix.lower() for path in self.named_files + self.walked_files}
        has_graphs = bool(extensions & GRAPH_EXTENSIONS)
        has_drawings = bool(extensions & (DRAWING_EXTENSIONS - {".dwg"}))
        return "graphs" if has_graphs and not has_drawings else "drawings"

    def select_files(self, kind: IndexKind) -> list[Path]:
        """Return the sorted files of one `kind`, each once. A direct path is preferred to a symlink."""
        extensions = EXTENSIONS_BY_KIND[kind]
        paths = {path for path in self.named_files + self.walked_files if path.suffix.lower() in extensions}
        symlinks = {path for path in paths if os.path.islink(path)}
        direct_paths = paths - symlinks
        # In reverse order, so that the first of several symlinks to one target is kept.
        symlinks_by_target = {Path(os.path.realpath(link)): link for link in sorted(symlinks, reverse=True)}
        kept_symlinks = {link for target, link in symlinks_by_target.items() if target not in direct_paths}
        return _remove_case_aliases(sorted(direct_paths | kept_symlinks))


def fold_path_case(path: str | os.PathLike[str]) -> str:
    """Return a key that is equal for paths that differ only in letter case or Unicode normalization."""
    return unicodedata.normalize("NFC", os.fspath(path)).casefold()


def is_same_file(path: Path, other_path: Path) -> bool:
    try:
        return path.samefile(other_path)
    except OSError:
        return False


def _remove_case_aliases(paths: list[Path]) -> list[Path]:
    """Keep the first of the `paths` that name one file on a case-insensitive file system."""
    kept_by_key: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        variants = kept_by_key[fold_path_case(path)]
        if not any(is_same_file(path, variant) for variant in variants):
            variants.append(path)
    return sorted(chain.from_iterable(kept_by_key.values()))


def is_graph(value: object) -> bool:
    """Return whether `value` is a networkx graph or a docspot `Graph`, without importing either."""
    return hasattr(value, "is_multigraph") or hasattr(value, "node_attributes")


def as_item_list(value: PathsLike | GraphsLike) -> list[Any]:
    """Convert one path or graph, or an iterable of them, to a list."""
    return [value] if isinstance(value, str | os.PathLike) or is_graph(value) else list(value)


def _resolve_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as an absolute path without symlinks. A symlink to a file keeps its own name."""
    absolute_path = Path(os.path.abspath(path))
    if os.path.islink(absolute_path) and not os.path.isdir(absolute_path):
        return Path(os.path.realpath(absolute_path.parent), absolute_path.name)
    return Path(os.path.realpath(path))


def normalize_paths(paths: PathsLike) -> list[Path]:
    """Return the canonical absolute form of each path, in the letter case that its directory stores."""

    @cache
    def list_names(directory: Path) -> set[str]:
        try:
            return set(os.listdir(directory))
        except OSError:
            return set()

    @cache
    def restore_case(path: Path) -> Path:
        if not path.name:
            return path
        directory = restore_case(path.parent)
        names = list_names(directory)
        if path.name not in names and os.path.exists(path):
            key = fold_path_case(path.name)
            return directory / next((name for name in names if fold_path_case(name) == key), path.name)
        return directory / path.name

    return [restore_case(_resolve_path(path)) for path in as_item_list(paths)]


def discover_files(paths: PathsLike) -> DiscoveredFiles:
    """Walk `paths`, ignoring hidden entries and subdirectories that contain `IGNORE_MARKER`."""
    discovered = DiscoveredFiles()
    for path in dict.fromkeys(normalize_paths(paths)):
        try:
            path.stat()
        except OSError as error:
            discovered.inaccessible.append(build_inaccessible_item(path, error))
            continue
        if path.is_dir():
            discovered.directories.append(path)
        else:
            discovered.named_files.append(path)

    pending = deque(discovered.directories)
    visited: set[str] = set()
    while pending:
        directory = pending.popleft()
        real_path = os.path.realpath(directory)
        if real_path in visited:
            continue
        visited.add(real_path)
        try:
            _scan_directory(directory, discovered, pending)
        except OSError as error:
            discovered.inaccessible.append(build_inaccessible_item(directory, error))
    return discovered


def build_inaccessible_item(path: Path, error: OSError) -> SkippedItem:
    """Describe a `path` whose opening raised `error`."""
    return SkippedItem(path, None, str(build_open_error(path, error)))


def _scan_directory(directory: Path, discovered: DiscoveredFiles, pending: deque[Path]) -> None:
    """Add the files in `directory` to `discovered`, and its subdirectories to `pending`."""
    entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    if any(entry.name == IGNORE_MARKER for entry in entries) and directory not in discovered.directories:
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_DIRECTORY_NAMES:
            continue
        path = Path(entry.path)
        if entry.is_symlink() and os.path.isdir(path):
            pending.append(path)  # last, so that a directory is first visited under its real path
            discovered.mount_points.append(path)
        elif entry.is_dir(follow_symlinks=False):
            pending.appendleft(path)
            if os.path.ismount(path):
                discovered.mount_points.append(path)
        elif path.suffix.lower() in _SUPPORTED_EXTENSIONS:
            discovered.walked_files.append(path)

"""Invalidation of numba's cache on disk.

Machine code embeds the kernels that it calls and the constants that it reads, but numba recompiles only
when a kernel's own file changes. These locators also hash every docspot module that the file imports.
Only unindented imports of the form `from docspot.x import y` are followed.
"""

import hashlib
import os
import re
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from numba.core import caching, config

from docspot.errors import DocspotError
from docspot.jit import simd

_IMPORT_PATTERN = re.compile(rb"^from ([\w.]+) import ", re.MULTILINE)
_config_lock = threading.Lock()


class _SourceFile(NamedTuple):
    digest: bytes
    imported_paths: list[Path]


class _ImportAwareLocator:
    def __init__(self, function: Any, source_path: str) -> None:
        super().__init__(function, source_path)  # type: ignore[call-arg]
        self._cache_key = _compute_cache_key(Path(source_path), function.__module__)

    def get_source_stamp(self) -> bytes:
        return self._cache_key

    def get_cache_path(self) -> str:
        # numba's key has the target CPU. The SIMD width follows the host, which NUMBA_CPU_NAME hides from it.
        return os.path.join(super().get_cache_path(), f"simd{simd.LANE_COUNT}")  # type: ignore[misc]


class ConfiguredDirectoryLocator(_ImportAwareLocator, caching.UserProvidedCacheLocator):
    """Caches under NUMBA_CACHE_DIR, if that is set."""


class InTreeLocator(_ImportAwareLocator, caching.InTreeCacheLocator):
    """Caches in `__pycache__`, if that is writable."""


class UserCacheLocator(_ImportAwareLocator, caching.UserWideCacheLocator):
    """Caches in the user's cache directory."""


class TemporaryDirectoryLocator(_ImportAwareLocator, caching.InTreeCacheLocator):
    """Caches in the system's temporary directory, if neither the installation nor the home is writable."""

    def __init__(self, function: Any, source_path: str) -> None:
        super().__init__(function, source_path)
        self._cache_path = str(_get_private_directory() / self.get_suitable_cache_subpath(source_path))


_LOCATORS = ConfiguredDirectoryLocator, InTreeLocator, UserCacheLocator, TemporaryDirectoryLocator


@cache
def _get_private_directory() -> Path:
    """Return a temporary directory that no other user can write, because the cache holds machine code."""
    user_id = os.getuid() if hasattr(os, "getuid") else None  # on Windows each user has a temporary directory
    try:
        directory = Path(tempfile.gettempdir(), f"docspot-kernels-{user_id or 0}")
        with suppress(FileExistsError):
            directory.mkdir(0o700)
        status = directory.lstat()
        if user_id is None or (status.st_uid == user_id and status.st_mode & ~0o7000 == stat.S_IFDIR | 0o700):
            return directory
        return Path(tempfile.mkdtemp(prefix="docspot-kernels-"))
    except OSError as error:
        raise DocspotError(
            f"No directory for compiled code is writable ({error.strerror}). Name one in NUMBA_CACHE_DIR."
        ) from None


@contextmanager
def use_import_aware_locators() -> Iterator[None]:
    """Apply the locators to kernels defined in the block. Other users of numba keep their own."""
    settings: Any = config  # numba defines its settings at run time
    with _config_lock:
        previous_locators = settings.CACHE_LOCATOR_CLASSES
        settings.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{locator.__name__}" for locator in _LOCATORS)
        try:
            yield
        finally:
            settings.CACHE_LOCATOR_CLASSES = previous_locators


@cache
def _compute_cache_key(source_path: Path, module_name: str) -> bytes:
    """Hash a module's file and the files of its top-level package that it imports, transitively."""
    root = source_path.parents[module_name.count(".")]
    package = module_name.partition(".")[0]
    paths = [source_path]
    digests = []
    for path in paths:
        source_file = _read_source_file(path, root, package)
        digests.append(source_file.digest)
        paths += [imported for imported in source_file.imported_paths if imported not in paths]
    return hashlib.sha256(b"".join(digests)).digest()


@cache
def _read_source_file(path: Path, root: Path, package: str) -> _SourceFile:
    """Return the digest of `path`, and the files of `package` that it imports from."""
    source = path.read_bytes()
    module_names = (name.decode().split(".") for name in dict.fromkeys(_IMPORT_PATTERN.findall(source)))
    stems = (root.joinpath(*parts) for parts in module_names if parts[0] == package)
    imported_paths = [stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py") for stem in stems]
    return _SourceFile(hashlib.sha256(source).digest(), imported_paths)

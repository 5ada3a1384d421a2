"""Search archives of drawings by example.

The public names are imported on first use, so that `import docspot` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docspot.archive import Archive
    from docspot.errors import DocspotError
    from docspot.parallel.executor import Limits
    from docspot.search.filters import Area, Narrowing
    from docspot.search.queries import Cutout, Query

__version__ = "0.1.0"
__all__ = ["Archive", "Area", "Cutout", "DocspotError", "Limits", "Narrowing", "Query"]

_DEFINING_MODULES = {
    "Archive": "docspot.archive",
    "Area": "docspot.search.filters",
    "Cutout": "docspot.search.queries",
    "DocspotError": "docspot.errors",
    "Limits": "docspot.parallel.executor",
    "Narrowing": "docspot.search.filters",
    "Query": "docspot.search.queries",
}


def __getattr__(name: str) -> Any:
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module 'docspot' has no attribute {name!r}")
    return getattr(import_module(_DEFINING_MODULES[name]), name)

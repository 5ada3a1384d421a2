"""The public Python API.

- `archive`: the `Archive` facade over indexing and search.
- `index_info`: the summary that `Archive.info` returns.
- `notices`: unfinished, identical and outdated files.
- `decision_tracking`: keeps decisions with their pages while the index changes.
- `learning`: fits a vocabulary to the user's drawings.
- `review`: saved symbols and decisions.
"""

from docspot.archive.archive import Archive

__all__ = ["Archive"]

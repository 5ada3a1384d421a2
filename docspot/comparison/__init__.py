"""Comparison of two revisions of a drawing set.

1. `sheet_store` reads each sheet once, and keeps it on disk.
2. `pairing` finds the old sheet of each new one, by content and by number.
3. `docspot.difference` finds the strokes that only one sheet of a pair has.
4. `regions`, `symbol_changes` and `overlay` describe that difference. `symbol_detection` supplies the hits.

`pipeline` runs these stages, and `results` holds the types that it returns.
"""

"""Writes the result of `Archive.compare`.

- `rows`: the table rows that the command line and the workbook share.
- `overlays`: one image for each pair of sheets.
- `exports`: a marked PDF, or a workbook.
"""

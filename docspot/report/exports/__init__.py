"""Exports the accepted hits of a search to a file.

- `exporter`: validates the path, selects the writer by extension, and writes atomically.
- `rows`: the table rows that several formats share.
- `pdf_legend`: the legend pages of a marked PDF.
- `csv_writer`, `xlsx_writer`, `pdf_writer`, `coco_writer`, `html_writer`: one format each.
"""

from docspot.report.exports.exporter import EXPORT_EXTENSIONS, export, validate_export_path

__all__ = ["EXPORT_EXTENSIONS", "export", "validate_export_path"]

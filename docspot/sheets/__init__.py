"""The printed matter of a sheet. Nothing here knows of the index.

- `phrases`: joins words into phrases, which are the lines of one column or table cell.
- `title_block`: the number and title of a sheet.
"""

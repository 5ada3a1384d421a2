"""Reads legends and schedules: each row's name, kind and symbol. Nothing here knows of the index.

- `reader`: the stages for one page. `rows`: their result.
- `view`: a region of a page, level and at a legible scale.
- `layout`: a view's rules, lines of text and graphics.
- `tables`, `lists`: pair symbols with descriptions, in ruled cells and without them, as `entries`.
- `columns`: groups entries, and locates the legends of a page.
- `row_kinds`, `samples`: tell symbols from line types, hatches, abbreviations and notes.
"""

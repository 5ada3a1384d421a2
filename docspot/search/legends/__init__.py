"""Legends as libraries.

- `extraction`: reads the legends of a box, a page, a file or the index.
- `library_writer`, `manifest`: the library directory, and its list of names.
- `exclusion`: keeps a search from counting the legend itself.
"""

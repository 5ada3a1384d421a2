"""Reads DXF, which ezdxf decomposes to paths.

- `reader`: loads the file, and plots model space and each layout with content of its own as a page.
- `recording`: records the paths, colors and text of one layout.
- `placement`: selects the plot scale, and arranges distant parts of a drawing on one sheet.
- `rendering`: rasterizes a plot.
"""

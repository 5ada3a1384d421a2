"""Generators of realistic sheets: `circuit`, `floor_plan` and `piping`. Lengths are in millimeters.

They share `symbol_library` (the symbol classes), `title_block` (border, legend and notes) and `partition`
(random layout of the drawing area).
"""

"""Draws sheets with legends as vector PDFs. Lengths are in points, with y downwards."""

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Circle

SHEET_SIZE = 600, 400
SYMBOL_STROKES = {  # polylines around the origin; a number is the radius of a circle
    "valve": [[(-9, -6), (9, 6), (9, -6), (-9, 6), (-9, -6)]],
    "outlet": [6, [(-10, -2), (6, -2)], [(-10, 2), (6, 2)]],
    "light": [5, [(-8, -8), (8, 8)], [(-8, 8), (8, -8)]],
    "data": [[(-7, 6), (7, 6), (0, -7), (-7, 6)], [(0, -7), (0, 6)]],
    "panel": [[(-10, -5), (10, -5), (10, 5), (-10, 5), (-10, -5), (10, 5)]],
    "line": [[(x, 0), (x + 7, 0)] for x in range(-20, 20, 10)],
    "hatch": [
        [(-18, -7), (18, -7), (18, 7), (-18, 7), (-18, -7)],
        *([(x, 7), (x + 4, -7)] for x in range(-18, 15, 3)),
    ],
}


class Sheet:
    def __init__(self):
        self.figure = Figure(figsize=[side / 72 for side in SHEET_SIZE])
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, SHEET_SIZE[0]), ylim=(SHEET_SIZE[1], 0))
        self.axes.set_axis_off()

    def draw_line(self, *points):
        self.axes.plot(*zip(*points, strict=True), color="black", linewidth=0.6)

    def draw_text(self, text, x, y, size=7):
        self.axes.text(x, y, text, fontsize=size, verticalalignment="center")

    def draw_symbol(self, name, x, y):
        for stroke in SYMBOL_STROKES[name]:
            if isinstance(stroke, int):
                self.axes.add_patch(Circle((x, y), stroke, fill=False, linewidth=0.6))
            else:
                self.draw_line(*((x + dx, y + dy) for dx, dy in stroke))

    def draw_list(self, rows, x, y):
        """Draw rows of a key and a description. A key is a name in SYMBOL_STROKES, or else text."""
        for index, (key, description) in enumerate(rows):
            if key in SYMBOL_STROKES:
                self.draw_symbol(key, x, y + 26 * index)
            else:
                self.draw_text(key, x - 8, y + 26 * index)
            self.draw_text(description, x + 30, y + 26 * index)

    def draw_table(self, rows, column_xs, y):
        """Draw ruled rows of cells, each a name in SYMBOL_STROKES or else text."""
        for index in range(len(rows) + 1):
            self.draw_line((column_xs[0], y + 26 * index), (column_xs[-1], y + 26 * index))
        for x in column_xs:
            self.draw_line((x, y), (x, y + 26 * len(rows)))
        for index, cells in enumerate(rows):
            for x, cell in zip(column_xs, cells, strict=False):
                if cell in SYMBOL_STROKES:
                    self.draw_symbol(cell, x + 20, y + 26 * index + 13)
                else:
                    self.draw_text(cell, x + 5, y + 26 * index + 13)


def write_sheets(path, *sheets):
    with rc_context({"pdf.fonttype": 42}), PdfPages(path) as pdf:
        for sheet in sheets:
            pdf.savefig(sheet.figure)
    return path

"""A single-stroke uppercase font, like those of plotters and CAD programs."""

from functools import cache

from docspot.synthetic.shapes import Shape, make_line

CAP_HEIGHT = 8  # grid units; a glyph is 4 units wide
GLYPH_ADVANCE = 6  # grid units from one glyph to the next

# Commas separate polylines. A point is two digits: x, then y upward from the baseline.
_GLYPHS = {
    "A": "00 28 40,13 33",
    "B": "00 08 38 47 46 34 04,34 43 41 30 00",
    "C": "47 38 18 06 02 10 30 41",
    "D": "00 08 28 37 45 43 31 20 00",
    "E": "48 08 00 40,04 34",
    "F": "48 08 00,04 34",
    "G": "47 38 18 06 02 10 30 41 44 24",
    "H": "00 08,40 48,04 44",
    "I": "20 28,10 30,18 38",
    "J": "38 32 20 10 01",
    "K": "00 08,48 03,14 40",
    "L": "08 00 40",
    "M": "00 08 23 48 40",
    "N": "00 08 40 48",
    "O": "10 02 06 18 38 46 42 30 10",
    "P": "00 08 38 47 45 34 04",
    "Q": "10 02 06 18 38 46 42 30 10,22 40",
    "R": "00 08 38 47 45 34 04,24 40",
    "S": "47 38 18 07 05 43 41 30 10 01",
    "T": "08 48,28 20",
    "U": "08 01 10 30 41 48",
    "V": "08 20 48",
    "W": "08 10 25 30 48",
    "X": "00 48,08 40",
    "Y": "08 24 48,24 20",
    "Z": "08 48 00 40",
    "0": "10 01 07 18 38 47 41 30 10",
    "1": "16 28 20,10 30",
    "2": "07 18 38 47 45 00 40",
    "3": "08 48 25 35 44 41 30 10 01",
    "4": "28 02 42,35 30",
    "5": "48 08 04 15 35 44 41 30 10 01",
    "6": "38 28 06 01 10 30 41 44 35 15 04",
    "7": "08 48 10",
    "8": "15 06 07 18 38 47 46 35 15 03 01 10 30 41 43 35",
    "9": "10 20 42 47 38 18 07 04 13 33 44",
    "-": "04 44",
    "+": "04 44,22 26",
    "_": "00 40",
    "/": "00 48",
    ".": "20 21",
    ",": "22 10",
    ":": "21 22,25 26",
    '"': "18 16,38 36",
    "(": "38 26 22 30",
    ")": "18 26 22 10",
    " ": "",
}


def compute_text_width(text: str, height: float) -> float:
    """Return the width of one line of `text`, in the unit of `height`."""
    return (GLYPH_ADVANCE * len(text) - 2) * height / CAP_HEIGHT


def make_glyph_shape(character: str) -> Shape:
    """Return the glyph of `character` with height 1, centered on the origin."""
    return [
        make_line(*(value / CAP_HEIGHT for x, y in polyline for value in (x - 2, 4 - y)))
        for polyline in _parse_glyph(character)
    ]


@cache
def format_glyph_path(character: str) -> str:
    """Return the PDF operators that stroke one glyph on its grid and advance to the next."""
    path = " ".join(
        f"{x} {y} {'l' if index else 'm'}"
        for polyline in _parse_glyph(character)
        for index, (x, y) in enumerate(polyline)
    )
    return f"{path}{' S' if path else ''} 1 0 0 1 {GLYPH_ADVANCE} 0 cm "


def _parse_glyph(character: str) -> list[list[tuple[int, int]]]:
    """Return the polylines of a glyph as x, y in grid units."""
    return [
        [(int(point[0]), int(point[1])) for point in polyline.split()]
        for polyline in _GLYPHS[character].split(",")
    ]

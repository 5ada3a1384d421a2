"""The pair of a key and its description, which is what the rows of lists and of tables have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from docspot.legend.layout import Element
from docspot.utils.array_types import Box
from docspot.utils.box_sets import compute_enclosing_box

MAX_GLYPH_HEIGHT = 1.2  # text heights
MAX_WORD_HEIGHT = 1.4  # text heights, with brackets
MAX_GLYPH_WIDTH = 0.95  # text heights


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of a legend, in the pixels of its `Layout`."""

    key: Sequence[Element]  # what the description explains: graphics and their lettering
    description: Sequence[Element]  # lines in reading order; empty in a schedule of marks and numbers
    mark: str = ""  # a schedule's type mark
    mark_elements: Sequence[Element] = ()
    cells: Sequence[Element] = ()  # the contents of a table's row; empty outside a table
    table_box: Box | None = None  # with the headers, and with rows that gave no entry

    @cached_property
    def key_box(self) -> Box:
        return compute_enclosing_box([element.box for element in self.key])

    @cached_property
    def text_box(self) -> Box:
        return compute_enclosing_box([line.box for line in self.description or self.cells])

    @cached_property
    def box(self) -> Box:
        return compute_enclosing_box([element.box for element in (*self.key, *self.description, *self.cells)])

    @cached_property
    def text_height(self) -> float:
        return median(line.character_height or line.height for line in self.description or self.cells)

    @cached_property
    def is_pictorial(self) -> bool:
        """Return whether the key has a graphic that cannot be a character, such as a note's number."""
        if self.cells and any(not element.text for element in self.key):
            return True  # the column's other cells or its header say so
        return any(is_pictorial(element, self.text_height) for element in self.key)

    @cached_property
    def is_tall(self) -> bool:
        """Return whether the key has a graphic that cannot be a word either, however blurred."""
        graphics = (element for element in self.key if is_pictorial(element, self.text_height))
        return any(graphic.height > MAX_WORD_HEIGHT * self.text_height for graphic in graphics)

    @property
    def name(self) -> str:
        """Return the mark and the description as printed, without the separators around them."""
        description = " ".join(line.text for line in self.description)
        return f"{self.mark} {description.lstrip('-=: ').rstrip(',; ')}".strip()


def is_pictorial(element: Element, text_height: float) -> bool:
    """Return whether `element` is a graphic that is too large to be a character."""
    if element.character_count:  # the parts of a symbol can be chained, and read, as characters
        return element.height > 1.5 * MAX_GLYPH_HEIGHT * text_height and (
            element.is_recognized or not element.text
        )
    is_large = (
        element.height > MAX_GLYPH_HEIGHT * text_height or element.width > MAX_GLYPH_WIDTH * text_height
    )
    return is_large and not (element.text.isascii() and element.text.isalnum())

"""Two indexed PDFs with known symbols, for the tests of review, exports and the web interface."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from docspot import Archive
from docspot.archive.review import Place
from docspot.storage.page_repository import PageInfo
from docspot.synthetic.canvas import Sheet
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.rendering import render_pdf
from docspot.synthetic.shapes import make_line
from docspot.utils.array_types import Box

VALVE = "gate-valve"
TRANSISTOR = "npn"


def draw_sheet(valve_count: int, transistor_count: int = 0) -> Sheet:
    """Draw a row of tagged valves, each rotated 90 degrees more, above a row of transistors."""
    sheet = Sheet((150, 100), stroke_width=0.25)
    for index in range(valve_count):
        sheet.add_symbol(VALVE, SYMBOLS[VALVE], (20 + 22 * index, 25), 90 * index)
        sheet.draw_text(f"V{index + 1}", (20 + 22 * index, 31), align=0.5)
    for index in range(transistor_count):
        sheet.add_symbol(TRANSISTOR, SYMBOLS[TRANSISTOR], (25 + 30 * index, 70))
    return sheet


def draw_revised_sheet() -> Sheet:
    """Draw b.pdf with a fourth valve, and with a mark within 4 points of the first."""
    sheet = draw_sheet(4)
    x0, y0, _, _ = sheet.annotations[0].box
    sheet.draw_strokes(make_line(x0 - 1, y0 - 1, x0, y0 - 1))
    return sheet


SHEETS = {"a.pdf": draw_sheet(5, 2), "b.pdf": draw_sheet(3, 1)}
VALVE_COUNT = 8
TRANSISTOR_COUNT = 3


def get_symbol_box(file_name: str, label: str, index: int = 0, margin: float = 0) -> Box:
    """Return the box, in points, of one instance of `label` in SHEETS."""
    annotations = [annotation for annotation in SHEETS[file_name].annotations if annotation.label == label]
    x0, y0, x1, y1 = annotations[index].to_pixel_box(72)
    return x0 - margin, y0 - margin, x1 + margin, y1 + margin


@dataclass
class ReviewJob:
    """A directory with SHEETS as files, and their open index."""

    directory: Path

    def __post_init__(self) -> None:
        self.index_path = self.directory / "job.docspot"
        self.drawings_directory = self.directory / "plans"
        self.archive = Archive.open(self.index_path, jobs=1)
        self.review = self.archive.review

    @staticmethod
    def create(directory: Path) -> ReviewJob:
        job = ReviewJob(directory)
        job.drawings_directory.mkdir()
        for file_name, sheet in SHEETS.items():
            (job.drawings_directory / file_name).write_bytes(render_pdf(sheet))
        job.archive.add(job.drawings_directory)
        return job

    def copy_to(self, directory: Path) -> ReviewJob:
        return ReviewJob(Path(shutil.copytree(self.directory, directory)))

    def get_page(self, file_name: str) -> PageInfo:
        return next(page for page in self.archive.pages() if page.document.name == file_name)

    def save_symbol(self, label: str, name: str | None = None) -> int:
        crop = self.review.crop_page(self.get_page("a.pdf").id, get_symbol_box("a.pdf", label, margin=2))
        return self.review.add_symbol(crop, name or label)

    def get_location(
        self, symbol_id: int, file_name: str, label: str, index: int = 0, margin: float = 0
    ) -> Place:
        return Place(symbol_id, self.get_page(file_name).id, get_symbol_box(file_name, label, index, margin))

    def get_counts(self) -> dict[str, int]:
        return self.review.result().counts

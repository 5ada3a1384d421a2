"""`python -m docspot.synthetic`: write the samples, an annotated set or a PDF archive."""

from pathlib import Path

import typer

from docspot.synthetic.datasets import (
    DIAGRAM_KINDS,
    DPI_BY_EXTENSION,
    generate_sheet,
    write_annotated_set,
    write_pdf_archive,
    write_samples,
)
from docspot.synthetic.procedural.overprinted_sheets import generate_overprinted_sheets

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Generate seeded sheets.")


@app.command("samples")
def generate_samples(output_directory: Path) -> None:
    """Write the three sample sheets, with query crops and ground truth."""
    write_samples(output_directory)


@app.command("set")
def generate_annotated_set(output_directory: Path, sheets: int = 9, seed: int = 100) -> None:
    """Write sheets of every kind as PDFs, images and simulated scans, with query crops and ground truth."""
    extensions = list(DPI_BY_EXTENSION)
    sheet_specs = []
    for index in range(sheets):
        cycle_index, kind_index = divmod(index, len(DIAGRAM_KINDS))
        kind = DIAGRAM_KINDS[kind_index]
        extension = extensions[cycle_index % len(extensions)]
        sheet_specs.append((f"{kind}-{seed + index}{extension}", kind, seed + index))
    write_annotated_set(
        output_directory,
        ((file_name, generate_sheet(kind, sheet_seed)) for file_name, kind, sheet_seed in sheet_specs),
    )


@app.command("overprinted")
def generate_overprinted_set(
    output_directory: Path, sheets: int = 9, seed: int = 100, vector: bool = False
) -> None:
    """Write near-identical symbols under lines and text: as images, or as PDFs with varied pens and sizes."""
    numbered_sheets = enumerate(generate_overprinted_sheets(seed, sheets, vary_style=vector))
    extension = ".pdf" if vector else ".png"
    write_annotated_set(
        output_directory, ((f"{index}{extension}", sheet) for index, sheet in numbered_sheets)
    )


@app.command("archive")
def generate_pdf_archive(output_directory: Path, sheets: int = 100, seed: int = 1000) -> None:
    """Write any number of distinct vector sheets, without ground truth."""
    write_pdf_archive(output_directory, range(seed, seed + sheets))


if __name__ == "__main__":
    app()

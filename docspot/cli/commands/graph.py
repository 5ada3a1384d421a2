"""`docspot graph`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from docspot.cli.options import PasswordOption
from docspot.cli.output import format_count, print_lines
from docspot.errors import UsageError


class GraphKind(StrEnum):
    PRIMITIVES = "primitives"
    REGIONS = "regions"
    SKELETON = "skeleton"


def run_graph(
    drawing_path: Annotated[Path, typer.Argument(metavar="FILE", help="A drawing.", readable=False)],
    output_path: Annotated[
        Path | None,
        typer.Option(
            "--out",
            metavar="FILE.graphml",
            help="The output file; by default, named after FILE in the working directory.",
        ),
    ] = None,
    kind: Annotated[GraphKind, typer.Option("--kind", help="The type of the nodes.")] = GraphKind.PRIMITIVES,
    page_number: Annotated[int, typer.Option("--page", min=1, metavar="N", help="The page, from 1.")] = 1,
    password: PasswordOption = None,
) -> None:
    """Write a page's attributed graph as GraphML, and an overlay of the graph on the page."""
    output_path = output_path or Path(f"{drawing_path.stem}.graphml")
    overlay_path = Path(f"{output_path}.png")  # replacing the extension could give the drawing's own path
    if output_path.suffix.lower() != ".graphml":
        raise UsageError(
            f"{output_path} does not end in .graphml. Use a name such as {drawing_path.stem}.graphml."
        )
    if drawing_path.exists() and any(
        path.exists() and path.samefile(drawing_path) for path in (output_path, overlay_path)
    ):
        raise UsageError(f"The output would overwrite {drawing_path}. Pass another file as --out.")

    from docspot.graphs.networkx_adapter import write_graphml
    from docspot.page_graphs.builders import build_page_graph
    from docspot.readers.loader import read_page
    from docspot.report.png_writer import write_png
    from docspot.report.rendering.graph import render_graph_overlay

    image = read_page(drawing_path, page_number, password).image
    graph = build_page_graph(image, kind.value)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    write_graphml(graph, output_path)
    write_png(overlay_path, render_graph_overlay(image, graph))
    contents = f"{format_count(graph.order, 'node')} and {format_count(graph.size, 'edge')}"
    print_lines(f"Wrote {contents} to {output_path}, and their overlay to {overlay_path}.")

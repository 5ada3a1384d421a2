"""Builds the attributed graph of a page for export, by kind."""

from docspot.errors import UsageError
from docspot.graphs.attributed_graph import Graph
from docspot.graphs.resemblance import add_resemblance_attributes
from docspot.page_graphs.region_adjacency import build_region_adjacency_graph
from docspot.page_graphs.skeleton_graph import build_skeleton_graph
from docspot.utils.array_types import GrayImage
from docspot.vectorization.pipeline import vectorize_page


def build_page_graph(image: GrayImage, kind: str = "primitives") -> Graph:
    """Build the graph of a page image. Every node has the attributes `x` and `y`, in px of `image`."""
    match kind:
        case "primitives":
            graph = vectorize_page(image).to_graph()
            return add_resemblance_attributes(graph, ["kind", "width"], ["along", "across"])
        case "regions":
            graph = build_region_adjacency_graph(image)
            return add_resemblance_attributes(graph, ["area", "tone"], ["length"])
        case "skeleton":
            return add_resemblance_attributes(build_skeleton_graph(image), ["radius"], ["length"])
    raise UsageError(f"{kind} is not a kind of graph. Choose from primitives, regions, skeleton.")

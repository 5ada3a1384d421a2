"""Reads graph files, selecting the reader by file extension."""

from collections.abc import Iterator
from pathlib import Path

from docspot.errors import UnreadableFile, build_open_error
from docspot.graphs.attributed_graph import Graph
from docspot.graphs.node_link import read_json, read_json_lines
from docspot.graphs.xml_formats import read_xml

_READERS_BY_EXTENSION = {
    ".gxl": read_xml,
    ".graphml": read_xml,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}


def read_graphs(path: str | Path) -> list[Graph]:
    """Read all graphs of a GXL, GraphML, node-link JSON or JSON Lines file. Each graph is one page."""
    return list(iter_graphs(path))


def iter_graphs(path: str | Path) -> Iterator[Graph]:
    """Yield the graphs of a file one at a time. Raise UnreadableFile when iteration reaches an error."""
    reader = _READERS_BY_EXTENSION.get(Path(path).suffix.lower())
    if reader is None:
        raise UnreadableFile(f"{path} is not a graph file. Use a .gxl, .graphml, .json or .jsonl file.")
    has_graph = False
    try:
        for graph in reader(Path(path)):
            has_graph = True
            yield graph
    except OSError as error:
        raise build_open_error(path, error) from None
    except UnicodeError:
        raise UnreadableFile(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except RecursionError:
        raise UnreadableFile(f"{path} is nested too deeply to be a graph. Export it again.") from None
    except ValueError as error:
        raise UnreadableFile(f"{path} cannot be read: {error}. Correct it, or export it again.") from None
    if not has_graph:
        raise UnreadableFile(f"{path} contains no graph. Export it again.")

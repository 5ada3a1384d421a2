"""`docspot spot` on an index of graphs."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import TYPE_CHECKING

from docspot.archive import Archive
from docspot.cli.output import (
    OutputFormat,
    format_count,
    format_path,
    print_message,
    print_records,
    print_table,
)
from docspot.cli.search_options import parse_tolerance

if TYPE_CHECKING:
    from docspot.search.filters import Narrowing
    from docspot.search.subgraph_results import SubgraphHits

MAX_TABLE_ROWS = 20  # for each query; the totals and the JSON output include every hit


def spot_subgraphs(
    archive: Archive,
    queries: Sequence[str],
    narrowing: Narrowing,
    tolerances: Sequence[str],
    include_near_misses: bool,
    output_format: OutputFormat,
) -> list[str]:
    """Search for the query graphs, print the hits, and return the reason for each skipped query."""
    result = archive.spot_fragments(queries, narrowing, tolerance=dict(map(parse_tolerance, tolerances)))
    hit_lists = [result.hits, result.near_misses] if include_near_misses else [result.hits]
    if output_format is OutputFormat.TABLE:
        for hits in hit_lists:
            _print_hit_tables(hits)
    else:
        print_records((hit.to_json() for hits in hit_lists for hit in hits), output_format)
    hint = "" if include_near_misses else " --near-misses lists partial matches."
    for name, count in result.counts.items():
        if not count:
            print_message(f"No instance of {name} was found.{hint}")
    return [query.reason for query in result.skipped]


def _print_hit_tables(hits: SubgraphHits) -> None:
    for name, query_hits in groupby(hits, lambda hit: hit.symbol):
        rows = [
            (
                format_path(hit.document),
                hit.page,
                hit.graph,
                round(hit.score, 2),
                ", ".join(map(str, hit.nodes)),
            )
            for hit in islice(query_hits, MAX_TABLE_ROWS)
        ]
        hit_count = hits.counts[name]
        occurrences = format_count(hit_count, "occurrence" if hits.accepted else "partial occurrence")
        graphs = format_count(len(hits.count_by_page(name)), "graph")
        title = f"{name}: {occurrences} in {graphs}"
        print_table(["Document", "Page", "Graph", "Score", "Nodes"], rows, title)
        if hit_count > len(rows):
            print(f"and {hit_count - len(rows):,} more, which --format jsonl lists.")
        print()

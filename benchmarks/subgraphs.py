"""Compares subgraph spotting with a networkx VF2 scan: matching molecules, and CPU time on one core.

    python benchmarks/subgraphs.py hiv.jsonl.xz [--graphs N]

The input is JSON Lines of node-link molecules, with `symbol` on nodes and `bond` on edges. docspot lists
every occurrence, while VF2 stops at the first in each molecule. The exit status is 1 if they disagree.
"""

import argparse
import json
import lzma
import sys
import time
from itertools import islice
from pathlib import Path

import networkx as nx
from networkx.algorithms.isomorphism import GraphMatcher

from docspot import Archive

BOND_NAMES = {"-": "single", "=": "double", "#": "triple", ":": "aromatic"}
FRAGMENTS = {  # name -> (atom symbols, bonds between atom indices)
    "carboxyl": ("C C O O", "0-1 1=2 1-3"),
    "nitrile": ("C C N", "0-1 1#2"),
    "sulfonamide": ("C S O O N", "0-1 1=2 1=3 1-4"),
    "trifluoromethyl": ("C C F F F", "0-1 1-2 1-3 1-4"),
    "benzene": ("C C C C C C", "0:1 1:2 2:3 3:4 4:5 5:0"),
    "azido-oxolane": ("O C C C C N N N", "0-1 1-2 2-3 3-4 4-0 2-5 5=6 6=7"),
    "anilide": ("C O N C C C C C C", "0=1 0-2 2-3 3:4 4:5 5:6 6:7 7:8 8:3"),
}


def build_fragment(atoms: str, bonds: str) -> nx.Graph:
    graph = nx.Graph()
    graph.add_nodes_from((str(index), {"symbol": atom}) for index, atom in enumerate(atoms.split()))
    graph.add_edges_from(
        (source, target, {"bond": BOND_NAMES[bond]}) for source, bond, target in bonds.split()
    )
    return graph


def read_molecules(path: Path, max_count: int | None) -> list[nx.Graph]:
    open_file = lzma.open if path.suffix == ".xz" else open
    with open_file(path, "rt", encoding="utf-8") as lines:
        return [nx.node_link_graph(json.loads(line), edges="edges") for line in islice(lines, max_count)]


def scan_with_vf2(molecules: list[nx.Graph], query: nx.Graph) -> set[int]:
    """Return the page numbers (from 1) of the molecules that contain `query`, not necessarily induced."""
    return {
        page_number
        for page_number, molecule in enumerate(molecules, 1)
        if GraphMatcher(molecule, query, dict.__eq__, dict.__eq__).subgraph_is_monomorphic()
    }


def index_molecules(archive: Archive, molecules: list[nx.Graph]) -> None:
    """Index `molecules`, load the index with a first search, and print the time of each."""
    start_time = time.process_time()
    archive.add(molecules)
    indexed_time = time.process_time()
    archive.spot(build_fragment("C N", "0#1"))
    print(f"Indexed {len(molecules):,} molecules in {indexed_time - start_time:.1f} s.", end=" ")
    print(f"A first search, which loads the index, took {time.process_time() - indexed_time:.2f} s.\n")


def compare_searches(archive: Archive, molecules: list[nx.Graph]) -> bool:
    """Print a table row per fragment, and return whether docspot and VF2 agree on all fragments."""
    print("| Fragment | Occurrences | Molecules | Same as VF2 | docspot (s) | VF2 (s) | Times faster |")
    print("|---|---:|---:|---|---:|---:|---:|")
    all_agree = True
    docspot_total = 0.0
    vf2_total = 0.0
    for name, (atoms, bonds) in FRAGMENTS.items():
        query = build_fragment(atoms, bonds)
        start_time = time.process_time()
        hits = archive.spot(query).hits
        page_numbers = {hit.page for hit in hits}
        docspot_seconds = time.process_time() - start_time

        start_time = time.process_time()
        agrees = page_numbers == scan_with_vf2(molecules, query)
        vf2_seconds = time.process_time() - start_time

        all_agree &= agrees
        docspot_total += docspot_seconds
        vf2_total += vf2_seconds
        comparison = format_comparison(agrees, docspot_seconds, vf2_seconds)
        print(f"| {name} | {len(hits):,} | {len(page_numbers):,} | {comparison} |", flush=True)
    print(f"| all | | | {format_comparison(all_agree, docspot_total, vf2_total)} |")
    return all_agree


def format_comparison(agrees: bool, docspot_seconds: float, vf2_seconds: float) -> str:
    speedup = vf2_seconds / max(docspot_seconds, 1e-4)
    return f"{'yes' if agrees else 'NO'} | {docspot_seconds:.3f} | {vf2_seconds:.1f} | {speedup:.0f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("molecules", type=Path)
    parser.add_argument("--graphs", type=int, metavar="N", help="use only the first N molecules")
    options = parser.parse_args()
    molecules = read_molecules(options.molecules, options.graphs)
    with Archive.temporary(jobs=1) as archive:
        index_molecules(archive, molecules)
        return 0 if compare_searches(archive, molecules) else 1


if __name__ == "__main__":
    sys.exit(main())

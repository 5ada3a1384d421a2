"""Plots Jouili and Tabbone's five metrics against the threshold T, for a labeled set of images or graphs.

    python benchmarks/threshold_curves.py DATASET [--out curves.png]

DATASET contains one directory per class. Every page is used as a query and stays in the index. The first
printed row is for the threshold that docspot selects, which the plot marks with a dotted line.
"""

import argparse
from collections import Counter
from pathlib import Path
from statistics import mean

from matplotlib.figure import Figure

from docspot import Archive

MAX_NEIGHBORS = 10
THRESHOLDS = [step / 10 for step in range(1, 10)]
METRIC_NAMES = ["hyperedges", "mean size", "overlap rate", "matchings", "precision"]


def compute_metrics(archive: Archive) -> tuple[float, list[float]]:
    """Return the current threshold, and the metrics in the order of `METRIC_NAMES`."""
    grouping = archive.groups()
    group_sizes = {group.centroid.id: len(group.members) for group in grouping.groups}
    overlap_sum = sum(
        shared_count / min(len(group.members), group_sizes[other_id])
        for group in grouping.groups
        for other_id, shared_count in group.overlaps.items()
    )
    overlap_rate = overlap_sum / max(len(group_sizes) * (len(group_sizes) - 1), 1)

    pages = archive.pages()
    class_sizes = Counter(page.document.parent for page in pages)
    neighbor_count = min(MAX_NEIGHBORS, *class_sizes.values())
    results = [archive.similar(page.id, neighbor_count) for page in pages]
    precision = mean(
        neighbor.page.document.parent == page.document.parent
        for page, result in zip(pages, results, strict=True)
        for neighbor in result.neighbours
    )
    mean_matchings = mean(result.matchings for result in results)
    metrics = [len(group_sizes), mean(group_sizes.values()), overlap_rate, mean_matchings, precision]
    return grouping.threshold, metrics


def plot_curves(
    selected_threshold: float, metrics_by_threshold: dict[float, list[float]], title: str, output_path: Path
) -> None:
    figure = Figure(figsize=(14, 2.8), layout="constrained")
    figure.suptitle(title)
    thresholds = sorted(metrics_by_threshold)
    for metric_index, axes in enumerate(figure.subplots(1, len(METRIC_NAMES))):
        values = [metrics_by_threshold[threshold][metric_index] for threshold in thresholds]
        axes.plot(thresholds, values, marker=".")
        axes.axvline(selected_threshold, color="gray", linestyle=":")
        axes.set(title=METRIC_NAMES[metric_index], xlabel="T", ylim=(0, 1.05 * max(values) or 1))
    figure.savefig(output_path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, default=Path("curves.png"))
    options = parser.parse_args()
    metrics_by_threshold = {}
    print(*(f"{name:>12}" for name in ["T", *METRIC_NAMES]))
    with Archive.temporary() as archive:
        archive.add(options.dataset)
        for requested_threshold in [None, *THRESHOLDS]:
            archive.regroup(requested_threshold)
            threshold, metrics = compute_metrics(archive)
            metrics_by_threshold[threshold] = metrics
            print(*(f"{value:12.3f}" for value in [threshold, *metrics]), flush=True)
    selected_threshold = next(iter(metrics_by_threshold))
    plot_curves(selected_threshold, metrics_by_threshold, options.dataset.resolve().name, options.out)


if __name__ == "__main__":
    main()

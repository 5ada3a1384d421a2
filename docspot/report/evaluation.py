"""Scores hits against ground truth, and plots precision over recall (Luqman et al., figure 2)."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import PurePosixPath
from unicodedata import normalize

import numpy as np

from docspot.errors import UsageError
from docspot.report.coco import GroundTruth, LabeledBox, PageName, build_labeled_box
from docspot.search.results import Spotted
from docspot.utils.array_types import BoolArray, Box, FloatArray
from docspot.utils.boxes import compute_iou

TRUE_POSITIVE_IOU = 0.5  # the standard threshold in object detection
LOOKALIKE_IOU = 0.25  # lower, because a lookalike's box may be larger or smaller than the hit
MAX_LEGEND_ENTRIES = 10  # a longer legend covers the curves
RECALL_LEVEL_COUNT = 201  # points of a plotted curve

type BoxesByPage = Mapping[PageName, list[Box]]


@dataclass(frozen=True, eq=False)
class SymbolScore:
    """The evaluation of one symbol. The arrays have one entry per hit, by descending score."""

    symbol: str
    true_count: int  # instances in the ground truth
    is_correct: BoolArray
    accepted: BoolArray

    @property
    def true_positive_count(self) -> int:
        return int(np.count_nonzero(self.is_correct & self.accepted))

    @property
    def false_positive_count(self) -> int:
        return int(np.count_nonzero(~self.is_correct & self.accepted))

    def compute_curve(self) -> tuple[FloatArray, FloatArray]:
        """Return the recall and the precision after each hit, including near misses."""
        correct_counts = np.cumsum(self.is_correct)
        return correct_counts / self.true_count, correct_counts / np.arange(1, len(correct_counts) + 1)

    @property
    def metrics(self) -> dict[str, float]:
        """Return the average precision of all hits, and the precision, recall and F1 of the accepted ones."""
        _, precisions = self.compute_curve()
        accepted_count = self.true_positive_count + self.false_positive_count
        return {
            "AP": float(precisions[self.is_correct].sum()) / self.true_count,
            "precision": self.true_positive_count / max(accepted_count, 1),
            "recall": self.true_positive_count / self.true_count,
            "F1": 2 * self.true_positive_count / (accepted_count + self.true_count),
        }


@dataclass(frozen=True)
class Evaluation:
    """A score for each symbol that has instances in the ground truth."""

    scores: list[SymbolScore]
    unlabeled_symbols: list[str]  # symbols of the run without an instance in the ground truth
    unsearched_labels: list[str]  # ground-truth labels that match no symbol of the run

    @property
    def means(self) -> dict[str, float]:
        """Return the mean of each metric over the symbols."""
        rows = [score.metrics for score in self.scores]
        return {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}


def evaluate(spotted: Spotted, truth: GroundTruth) -> Evaluation:
    """Score a search result. A skipped query scores zero."""
    query_sources = {query.name: query.source for query in spotted.hits.queries}
    query_sources |= {skipped.name: skipped.source for skipped in spotted.skipped}
    detections = (
        build_labeled_box(hit.symbol, hit.document, hit.page, hit.box, hit.page_size, hit.score, hit.accepted)
        for hit in spotted.candidates
    )
    return evaluate_detections(query_sources, detections, truth)


def evaluate_detections(
    query_sources: Mapping[str, str], detections: Iterable[LabeledBox], truth: GroundTruth
) -> Evaluation:
    """Score `detections` on the pages that `truth` lists. `query_sources` maps each symbol to its query."""
    true_boxes: dict[str, dict[PageName, list[Box]]] = defaultdict(lambda: defaultdict(list))
    for instance in truth.instances:
        true_boxes[instance.symbol][instance.page].append(instance.box)
    labels = {
        symbol: _find_label(symbol, source, list(true_boxes)) for symbol, source in query_sources.items()
    }
    if not query_sources:
        raise UsageError("The run holds no hit, so there is nothing to score.")
    if not any(labels.values()):
        raise UsageError(
            "No symbol of the run has instances in the ground truth. "
            "Name each crop, or its directory, after its category."
        )
    detections_by_symbol = _assign_truth_pages(detections, truth.pages)
    scores = []
    for symbol, label in labels.items():
        if label:
            lookalike_boxes = [true_boxes.get(lookalike, {}) for lookalike in truth.lookalikes[label]]
            scores.append(
                _score_symbol(symbol, detections_by_symbol[symbol], true_boxes[label], lookalike_boxes)
            )
    unlabeled_symbols = [symbol for symbol, label in labels.items() if not label]
    return Evaluation(scores, unlabeled_symbols, sorted(true_boxes.keys() - labels.values()))


def plot_precision_recall(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Plot each symbol's interpolated curve and their mean. A dot marks the accepted hits."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    recall_levels = np.linspace(0, 1, RECALL_LEVEL_COUNT)
    has_labels = len(evaluation.scores) <= MAX_LEGEND_ENTRIES
    curves = []
    for score in evaluation.scores:
        recall, precision = score.compute_curve()
        interpolated_precision = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        curves.append(interpolated_precision[np.searchsorted(recall, recall_levels)])
        # Matplotlib hides a label that starts with "_", and parses text between "$" as mathematics.
        label = " " + score.symbol.replace("$", r"\$") if has_labels else None
        color = None if has_labels else "0.8"
        (line,) = axes.plot(recall_levels, curves[-1], linewidth=1, label=label, color=color)
        axes.plot(score.metrics["recall"], score.metrics["precision"], ".", color=line.get_color())
    means = evaluation.means
    axes.plot(
        recall_levels, np.mean(curves, axis=0), "k", linewidth=2.2, label=f"mean: mAP {means['AP']:.3f}"
    )
    axes.plot(means["recall"], means["precision"], "ko", label=f"accepted hits: F1 {means['F1']:.3f}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=150)


def _find_label(symbol: str, query_source: str, labels: Sequence[str]) -> str | None:
    """Return the label equal to the symbol's name, else to its crop's directory, else to its crop's stem."""
    path = PurePosixPath(query_source.replace("\\", "/"))
    labels_by_name = {normalize("NFC", label): label for label in labels}  # macOS decomposes accents
    names = (normalize("NFC", name) for name in (symbol, path.parent.name, path.stem))
    return next((labels_by_name[name] for name in names if name in labels_by_name), None)


def _assign_truth_pages(
    detections: Iterable[LabeledBox], truth_pages: Sequence[PageName]
) -> dict[str, list[tuple[PageName, LabeledBox]]]:
    """Group `detections` by symbol, each with its ground-truth page. Those on other pages are dropped."""
    documents_by_name = defaultdict(list)
    for document, page_number in truth_pages:
        documents_by_name[PurePosixPath(document).name, page_number].append(document)
    assigned_documents: dict[PageName, str] = {}

    @cache
    def find_truth_page(page: PageName) -> PageName | None:
        candidates = documents_by_name.get((PurePosixPath(page.document).name, page.page_number))
        if not candidates:
            return None
        document = max(candidates, key=lambda candidate: _count_common_suffix_parts(candidate, page.document))
        truth_page = PageName(document, page.page_number)
        if assigned_documents.setdefault(truth_page, page.document) != page.document:
            raise UsageError(
                f"{page.document} and {assigned_documents[truth_page]} both match {document} of the "
                "ground truth. Search only one of them."
            )
        return truth_page

    detections_by_symbol = defaultdict(list)
    unmatched_documents = []
    for detection in detections:
        if matched_page := find_truth_page(detection.page):
            detections_by_symbol[detection.symbol].append((matched_page, detection))
        else:
            unmatched_documents.append(detection.page.document)
    if unmatched_documents and not detections_by_symbol:
        raise UsageError(
            f"The ground truth names none of the sheets with hits, such as {unmatched_documents[0]}. "
            "Check its file_name fields."
        )
    return detections_by_symbol


def _count_common_suffix_parts(first_path: str, second_path: str) -> int:
    equal_parts = map(eq, first_path.split("/")[::-1], second_path.split("/")[::-1], strict=False)
    return sum(takewhile(bool, equal_parts))


def _score_symbol(
    symbol: str,
    detections: Sequence[tuple[PageName, LabeledBox]],
    true_boxes: BoxesByPage,
    lookalike_boxes: Sequence[BoxesByPage],
) -> SymbolScore:
    """Match `detections` to `true_boxes` one to one, greedily by descending score."""
    unmatched_boxes = {page: list(boxes) for page, boxes in true_boxes.items()}
    outcomes = []
    for page, detection in sorted(detections, key=lambda pair: -pair[1].score):
        ious = _compute_detection_ious(detection, unmatched_boxes.get(page, []))
        is_correct = ious.max(initial=0) >= TRUE_POSITIVE_IOU
        if is_correct:
            del unmatched_boxes[page][ious.argmax()]
        elif any(
            (_compute_detection_ious(detection, boxes.get(page, [])) >= LOOKALIKE_IOU).any()
            for boxes in lookalike_boxes
        ):
            continue
        outcomes.append((-detection.score, is_correct, detection.accepted))
    ranked = np.array(sorted(outcomes)).reshape(-1, 3).astype(bool)  # a tie ranks the false positive first
    true_count = sum(map(len, true_boxes.values()))
    return SymbolScore(symbol, true_count, is_correct=ranked[:, 1], accepted=ranked[:, 2])


def _compute_detection_ious(detection: LabeledBox, boxes: Sequence[Box]) -> FloatArray:
    return compute_iou(np.array([detection.box]), np.array(boxes).reshape(-1, 4))[0]

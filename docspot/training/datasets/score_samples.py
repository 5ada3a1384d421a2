"""The score's samples: the features of every candidate in a search of a labeled set, with its truth."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from docspot.archive import Archive
from docspot.errors import BadQuery
from docspot.parallel.threads import map_in_threads
from docspot.search.crop_loader import build_query_symbol
from docspot.search.queries import Cutout, Example, Query
from docspot.spotting.config import DetectorConfig, ScoringConfig
from docspot.spotting.page_detector import find_candidates
from docspot.spotting.scoring.box_nms import compute_nms_mask
from docspot.spotting.template.model import Template
from docspot.storage.page_repository import PageInfo
from docspot.training.datasets.real_pairs import (
    MAX_BACKGROUND_IOU,
    MIN_INSTANCE_IOU,
    LabeledSet,
    load_labeled_set,
)
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.boxes import compute_iou

BOX_MARGINS = 0.02, 0.12  # of a box query's width or height, on each side
PATH_MATCH_PRIORITY = 5.0  # logits, in the choice of one candidate at each location
_CONFIG = DetectorConfig(scoring=ScoringConfig(min_prefilter_logit=-9))  # the fit must see what it may reject

PREFILTER_FEATURE_NAMES = "bias", "simplicity", "missing", "distortion", "scale_change", "size", "ncc_error"
SCORE_FEATURE_NAMES = (
    *PREFILTER_FEATURE_NAMES[:6], "logit", "positive_logit", "simple_positive_logit", "overprinted",
    "absent_part", "shared", "path_match", "path_match_negative_logit", "path_text_mismatch",
)  # fmt: skip
FEATURE_NAMES = tuple(dict.fromkeys(PREFILTER_FEATURE_NAMES + SCORE_FEATURE_NAMES))


class ScoreSamples(NamedTuple):
    features: FloatArray  # (N, feature count)
    labels: BoolArray  # (N,)
    query_indices: IntArray  # (N,)
    instance_counts: IntArray  # for each query, including the instances that have no candidate

    def select_features(self, names: Sequence[str]) -> ScoreSamples:
        return self._replace(features=self.features[:, [FEATURE_NAMES.index(name) for name in names]])

    def select_rows(self, rows: BoolArray) -> ScoreSamples:
        return ScoreSamples(
            self.features[rows], self.labels[rows], self.query_indices[rows], self.instance_counts
        )


class _LabeledQuery(NamedTuple):
    label: str
    template: Template
    page_stem: str | None  # of the only page on which it is scored


def collect_score_samples(directory: Path, archive: Archive, use_boxes: bool) -> ScoreSamples:
    """Search the set in `directory`, whose pages `archive` holds.

    The queries are the set's crops or, with `use_boxes`, a box around a random instance of each label.
    """
    dataset = load_labeled_set(directory)
    queries = []
    for label, example in _generate_boxes(dataset, archive) if use_boxes else _generate_crops(directory):
        try:
            [template] = build_query_symbol(archive.context, Query(label, (example,))).examples
        except BadQuery:
            continue
        page_stem = example.stem if dataset.is_page_scoped and isinstance(example, Path) else None
        queries.append(_LabeledQuery(label, template, page_stem))

    def search_page(page: PageInfo) -> list[ScoreSamples]:
        return list(_search_page(dataset, archive, page, queries))

    parts = [part for parts in map_in_threads(search_page, archive.pages(), archive.jobs) for part in parts]
    features, labels, query_indices, _ = map(np.concatenate, zip(*parts, strict=True))
    stems = np.array([path.stem for path in dataset.page_paths])
    instance_counts = [
        np.count_nonzero((dataset.labels == query.label) & (stems == (query.page_stem or stems)))
        for query in queries
    ]
    return ScoreSamples(features, labels, query_indices, np.array(instance_counts))


def _generate_crops(directory: Path) -> Iterator[tuple[str, Example]]:
    return ((path.parent.name, path) for path in sorted(directory.glob("queries/*/*.png")))


def _generate_boxes(dataset: LabeledSet, archive: Archive) -> Iterator[tuple[str, Example]]:
    rng = Random(0)
    page_widths = {page.document.name: page.page_size[0] for page in archive.pages()}
    for label in np.unique(dataset.labels[dataset.query_weights > 0]).tolist():
        row = rng.choice(np.flatnonzero(dataset.labels == label).tolist())
        path = dataset.page_paths[row]
        box = dataset.boxes[row] * page_widths[path.name] / dataset.page_widths[row]
        margins = np.tile(box[2:] - box[:2], 2) * [rng.uniform(*BOX_MARGINS) for _ in box]
        yield label, Cutout(path, box=tuple((box + margins * (-1, -1, 1, 1)).clip(0).tolist()))


def _search_page(
    dataset: LabeledSet, archive: Archive, page: PageInfo, queries: list[_LabeledQuery]
) -> Iterator[ScoreSamples]:
    """Yield each query's samples: the best candidate at each location, unless it lies on a look-alike."""
    indexed_page = archive.load_indexed_page(page.id)
    assert indexed_page is not None
    indexed_page.dpi = page.dpi
    rows = np.flatnonzero([path.name == page.document.name for path in dataset.page_paths])
    true_boxes = dataset.boxes[rows] * page.pixels[0] / dataset.page_widths[rows, None]
    true_labels = dataset.labels[rows]
    for query_index, (label, template, page_stem) in enumerate(queries):
        if page_stem not in (None, page.document.stem):
            continue
        if (candidates := find_candidates(template, indexed_page, _CONFIG)) is None:
            continue
        priorities = candidates.features["logit"] + PATH_MATCH_PRIORITY * candidates.features["path_match"]
        order = np.argsort(-priorities)
        order = order[compute_nms_mask(np.zeros_like(order), candidates.boxes, priorities)[order]]
        overlaps = compute_iou(candidates.boxes[order], true_boxes)
        is_match = overlaps[:, true_labels == label] >= MIN_INSTANCE_IOU
        is_instance = (is_match & (is_match.cumsum(axis=0) == 1)).any(axis=1)
        lookalike_overlaps = overlaps[:, np.isin(true_labels, dataset.lookalikes[label])]
        is_kept = is_instance | (lookalike_overlaps.max(axis=1, initial=0) < MAX_BACKGROUND_IOU)
        features = np.transpose([candidates.features[name] for name in FEATURE_NAMES])[order][is_kept]
        yield ScoreSamples(
            features, is_instance[is_kept], np.full(len(features), query_index), np.empty(0, int)
        )

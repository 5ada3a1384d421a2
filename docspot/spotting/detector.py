"""The search of one page for a symbol with several templates, and the competition between symbols."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from docspot.spotting.config import ACCEPT_THRESHOLD, DEFAULT_CONFIG, DetectorConfig
from docspot.spotting.detections import Matches
from docspot.spotting.page_detector import detect_on_page
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.scoring.box_nms import compute_nms_mask, find_suppressors
from docspot.spotting.template.builder import build_template
from docspot.spotting.template.model import Template
from docspot.utils.array_types import BoolArray, GrayImage
from docspot.vocabulary.vocabulary import Vocabulary

DEMOTION_FACTOR = 0.9 * ACCEPT_THRESHOLD  # takes any score below the threshold, and keeps the order
_ACCEPTED_NMS_BONUS = 10  # exceeds the range of `nms_score`, so accepted matches rank above near misses


@dataclass(frozen=True)
class Symbol:
    """The templates of what to find, and of similar symbols that must not be counted."""

    examples: tuple[Template, ...]
    counter_examples: tuple[Template, ...]

    @staticmethod
    def from_crops(
        examples: Sequence[GrayImage], counter_examples: Sequence[GrayImage], vocabulary: Vocabulary
    ) -> Symbol:
        """Build a template from each crop. Raises BadQuery if a crop has too little foreground."""
        return Symbol(
            examples=tuple(build_template(crop, vocabulary) for crop in examples),
            counter_examples=tuple(build_template(crop, vocabulary) for crop in counter_examples),
        )


def detect_symbol(symbol: Symbol, page: IndexedPage, config: DetectorConfig = DEFAULT_CONFIG) -> Matches:
    """Return the symbol's hits and near misses on `page`, best first. Their `page` column is 0.

    A hit becomes a near miss where a counter-example matches better.
    """
    matches = Matches.concatenate([detect_on_page(template, page, config) for template in symbol.examples])
    if not len(matches):
        return matches
    matches = matches[compute_nms_mask(matches.page, matches.box, matches.score)]
    for template in symbol.counter_examples:
        is_suppressed = _find_suppressed([matches, detect_on_page(template, page, config)])[0]
        scores = np.where(is_suppressed, DEMOTION_FACTOR * matches.score, matches.score)
        matches = replace(matches, score=scores)
    return matches[np.argsort(-matches.score, kind="stable")]


def suppress_competitors(class_matches: Sequence[Matches]) -> list[Matches]:
    """Apply non-maximum suppression across symbols: where they overlap, keep the best `nms_score`."""
    if not class_matches:
        return []
    masks = _find_suppressed(class_matches)
    return [matches[~is_suppressed] for matches, is_suppressed in zip(class_matches, masks, strict=True)]


def _find_suppressed(class_matches: Sequence[Matches]) -> list[BoolArray]:
    """Return a mask for each class of the matches that an accepted match of another class suppresses."""
    matches = Matches.concatenate(class_matches)
    counts = [len(part) for part in class_matches]
    class_ids = np.repeat(np.arange(len(class_matches)), counts)
    is_accepted = matches.score >= ACCEPT_THRESHOLD
    priorities = matches.nms_score + _ACCEPTED_NMS_BONUS * is_accepted
    suppressors = find_suppressors(matches.page, matches.box, priorities, class_ids)
    is_suppressed = (suppressors != np.arange(len(matches))) & is_accepted[suppressors]
    return np.split(is_suppressed, np.cumsum(counts)[:-1])

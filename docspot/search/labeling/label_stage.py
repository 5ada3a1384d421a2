"""The stage between detection and competition, which compares each match's text with its symbol's label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from docspot.parallel.threads import map_in_threads
from docspot.search.context import SearchContext
from docspot.search.labeling.example_text import ExampleText
from docspot.search.labeling.page_loader import open_page_text
from docspot.search.queries import Query
from docspot.spotting.config import ACCEPT_THRESHOLD
from docspot.spotting.detections import Matches
from docspot.spotting.detector import DEMOTION_FACTOR
from docspot.storage.page_repository import PageInfo
from docspot.text.label_verifier import Candidates, LabelStatus, LabelVerifier
from docspot.text.labels import Label, collect_tokens, select_required_labels
from docspot.text.page_text import PageText
from docspot.text.tag_reader import MapFunction
from docspot.utils.array_types import BoolArray, IntArray
from docspot.utils.progress import Progress, ProgressCallback

# The factor on a match's odds if it bears the label: the graphic alone is a weaker sign than both together.
LABEL_LIKELIHOOD_RATIO = 4.0
MIN_VERIFIED_SCORE = 1 / (1 + LABEL_LIKELIHOOD_RATIO)  # no label lifts a lower score to the threshold
LABEL_NMS_BONUS = 3.0  # exceeds the range of `nms_score`, so that symbols compete by label first


@dataclass(frozen=True)
class LabelRule:
    """What a symbol's instances must bear."""

    alternatives: tuple[tuple[Label, ...], ...]  # all the labels of one of these; if there is none, nothing
    competitor_labels: tuple[Label, ...]  # those beside other library symbols with the same graphic
    tag: str  # the first example's text that is taken for a tag

    @property
    def tokens(self) -> set[str]:
        """Return the normalized words of all alternatives."""
        return collect_tokens([label for labels in self.alternatives for label in labels])


def build_label_rules(
    queries: Sequence[Query], example_texts: Sequence[Sequence[ExampleText]], is_competitor: BoolArray
) -> list[LabelRule]:
    """Decide which text is part of each of N symbols.

    Args:
        queries: The symbols.
        example_texts: For each symbol, that of each example. The first decides if there is a label.
        is_competitor: Shape (N, N). Which pairs of symbols compete and have the same graphic.
    """
    labels = [_list_labels(query, examples) for query, examples in zip(queries, example_texts, strict=True)]
    competitor_indices = [np.flatnonzero(row).tolist() for row in is_competitor]
    alternatives = []
    for query, example_labels, competitors in zip(queries, labels, competitor_indices, strict=True):
        competitor_labels = [labels[competitor][0] for competitor in competitors]
        required = [select_required_labels(item, query.text, competitor_labels) for item in example_labels]
        distinct = {frozenset(collect_tokens(item)): item for item in reversed(required) if item}
        alternatives.append(tuple(distinct.values()) if required[0] else ())

    rules = []
    for index, competitors in enumerate(competitor_indices):
        own_tokens = collect_tokens([label for item in alternatives[index] for label in item])
        others = [label for competitor in competitors for item in alternatives[competitor] for label in item]
        others = [label for label in others if not (label.is_inner or collect_tokens([label]) <= own_tokens)]
        # A lone digit is mostly a pin's number, which no user means to match.
        words = [word for label in labels[index][0] for word in label.words]
        is_tag = (
            queries[index].text == "auto" and not alternatives[index] and any(len(word) > 1 for word in words)
        )
        tag = " ".join(words) if is_tag else ""
        rules.append(LabelRule(alternatives[index], tuple(others), tag))
    return rules


def apply_label_rules(
    context: SearchContext,
    rules: Sequence[LabelRule],
    matches: Sequence[Matches],
    pages: Sequence[PageInfo],
    progress: ProgressCallback | None = None,
) -> list[Matches]:
    """Return each symbol's `matches`, whose `page` is an index into `pages`, after comparing their text.

    A match with other text is removed, and one without the label becomes a near miss.
    """
    labeled = [index for index, rule in enumerate(rules) if rule.alternatives]
    statuses = {index: np.full(len(matches[index]), LabelStatus.ABSENT, np.intp) for index in labeled}
    is_verified = {index: matches[index].score >= MIN_VERIFIED_SCORE for index in labeled}
    page_indices = sorted(
        {page for index in labeled for page in matches[index].page[is_verified[index]].tolist()}
    )
    map_function = partial(map_in_threads, jobs=context.jobs)
    for done_count, page_index in enumerate(page_indices, 1):
        with open_page_text(context.repository, pages[page_index]) as page:
            for index in labeled:
                rows = np.flatnonzero(is_verified[index] & (matches[index].page == page_index))
                if len(rows):
                    statuses[index][rows] = _verify_rule(
                        page, rules[index], matches[index][rows], map_function
                    )
        if progress:
            progress(Progress(done_count, len(page_indices), "reading"))
    return [
        _rescore_matches(symbol_matches, statuses[index], rules[index])
        if index in statuses
        else symbol_matches
        for index, symbol_matches in enumerate(matches)
    ]


def _list_labels(query: Query, examples: Sequence[ExampleText]) -> list[tuple[Label, ...]]:
    """Return the labels of each example, or the one that `query` states."""
    if query.label is None:
        return [example.labels for example in examples] or [()]
    stated = Label(tuple(query.label.split()), is_inner=False)
    if examples and collect_tokens(examples[0].labels) == collect_tokens([stated]):
        return [examples[0].labels]  # these also have their pixels
    return [(stated,) if collect_tokens([stated]) else ()]


def _verify_rule(page: PageText, rule: LabelRule, matches: Matches, map_function: MapFunction) -> IntArray:
    boxes = matches.box / np.tile(np.divide(page.pixel_size, page.size), 2)
    hits = Candidates(boxes, matches.scale, matches.angle, matches.score >= ACCEPT_THRESHOLD)
    best_statuses = np.full(len(matches), LabelStatus.DIFFERENT, np.intp)
    for labels in rule.alternatives:
        statuses = np.full(len(matches), LabelStatus.MATCHED, np.intp)
        for label in sorted(labels, key=lambda label: not label.is_inner):
            rows = np.flatnonzero(statuses >= LabelStatus.SIMILAR)
            verifier = LabelVerifier(page, hits.select(rows), label, map_function)
            statuses[rows] = np.minimum(statuses[rows], verifier.verify(rule.competitor_labels))
        np.maximum(best_statuses, statuses, out=best_statuses)
    return best_statuses


def _rescore_matches(matches: Matches, statuses: IntArray, rule: LabelRule) -> Matches:
    scores = matches.score
    is_matched, is_similar = statuses == LabelStatus.MATCHED, statuses == LabelStatus.SIMILAR
    raised_scores = LABEL_LIKELIHOOD_RATIO * scores / (1 + (LABEL_LIKELIHOOD_RATIO - 1) * scores)
    scores = np.select([is_matched, is_similar], [raised_scores, scores], DEMOTION_FACTOR * scores)
    # S with WP beside it wins over S, and that over a look-alike of S.
    bonus = LABEL_NMS_BONUS * (is_matched * (1 + min(len(rule.alternatives[0]), 2)) + is_similar)
    matches = replace(matches, score=scores, nms_score=matches.nms_score + bonus, needs_review=is_similar)
    rows = np.flatnonzero(statuses != LabelStatus.DIFFERENT)
    return matches[rows[np.argsort(-scores[rows], kind="stable")]]

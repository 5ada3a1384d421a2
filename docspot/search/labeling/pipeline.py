"""Applies labels and colors to the matches of all symbols, before they compete."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from docspot.search.context import SearchContext
from docspot.search.labeling.color_stage import apply_colors
from docspot.search.labeling.example_text import ExampleText, find_equal_graphics
from docspot.search.labeling.label_stage import apply_label_rules, build_label_rules
from docspot.search.queries import Query
from docspot.spotting.detections import Matches
from docspot.storage.page_repository import PageInfo
from docspot.utils.progress import ProgressCallback


class LabelingResult(NamedTuple):
    matches: list[Matches]  # for each symbol
    crop_tags: dict[str, str]  # see `Spotted.crop_tags`


def apply_labels_and_colors(
    context: SearchContext,
    queries: Sequence[Query],
    example_texts: Sequence[Sequence[ExampleText]],
    matches: Sequence[Matches],
    pages: Sequence[PageInfo],
    progress: ProgressCallback | None,
) -> LabelingResult:
    """Return the `matches` of each of `queries`, less those that bear another label or color.

    `example_texts` has that of each query's examples, and `Matches.page` is an index into `pages`.
    """
    is_competitor = np.zeros((len(queries), len(queries)), bool)
    competing = [index for index, query in enumerate(queries) if query.competes and example_texts[index]]
    if len(competing) > 1:
        is_competitor[np.ix_(competing, competing)] = find_equal_graphics(
            [example_texts[index][0] for index in competing]
        )
    rules = build_label_rules(queries, example_texts, is_competitor)
    results = apply_label_rules(context, rules, matches, pages, progress)

    for first, second in np.argwhere(is_competitor).tolist():
        is_competitor[first, second] = rules[first].tokens == rules[second].tokens
    if is_competitor.any():
        results = apply_colors(context, queries, results, pages, is_competitor)
    return LabelingResult(
        results, {query.name: rule.tag for query, rule in zip(queries, rules, strict=True) if rule.tag}
    )

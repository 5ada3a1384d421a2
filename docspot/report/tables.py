"""A search result as rows of counts, and as JSON Lines."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from docspot.report.page_labels import build_sheet_labels
from docspot.search.results import CountBy, Hits, Spotted

TOTAL_LABEL = "total"
_EMPTY_GROUP_LABEL = "(none)"
_JSON_LINE_FORMAT = (
    '{%s, %s, "box": [%.2f, %.2f, %.2f, %.2f], "score": %.6f, "accepted": %s, "angle": %.1f, '
    '"scale": %.3f, "mirrored": %s, "tone": %.2f, "tag": %s, "area": %s, "needs_review": %s}'
)


class CountRow(NamedTuple):
    """One symbol's counts in one group, or its total."""

    symbol: str
    group: str
    hit_count: int
    near_miss_count: int


def build_count_rows(spotted: Spotted, grouping: CountBy = "sheet") -> list[CountRow]:
    """Return, for each symbol, a row per group that has a hit or near miss, and then a total row."""
    hit_counts = spotted.count_by(grouping)
    near_miss_counts = spotted.count_by(grouping, near_misses=True)
    groups_by_symbol = defaultdict(list)
    for symbol, group in hit_counts.keys() | near_miss_counts.keys():
        groups_by_symbol[symbol].append(group)
    pages = spotted.hits.pages
    page_labels = build_sheet_labels(pages.values()) if grouping == "sheet" else {}
    page_order = {page_id: index for index, page_id in enumerate(pages)}
    rows = []
    for symbol, total in spotted.counts.items():
        groups = sorted(
            groups_by_symbol[symbol], key=lambda group: page_order[group] if page_labels else group
        )
        for group in groups:
            label = page_labels.get(group, group) or _EMPTY_GROUP_LABEL
            rows.append(CountRow(symbol, label, hit_counts[symbol, group], near_miss_counts[symbol, group]))
        near_miss_total = sum(near_miss_counts[symbol, group] for group in groups)
        rows.append(CountRow(symbol, TOTAL_LABEL, total, near_miss_total))
    return rows


def format_json_lines(hits: Hits) -> Iterator[str]:
    """Yield one JSON object per hit. Values that hits share are encoded only once."""
    encode_string = cache(json.dumps)
    query_members = [
        f'"query": {encode_string(query.source)}, "symbol": {encode_string(query.name)}'
        for query in hits.queries
    ]

    @cache
    def encode_page_members(page_id: int) -> str:
        page = hits.pages[page_id]
        record = {"document": str(page.document), "page": page.page, "page_size": page.page_size}
        return json.dumps(record)[1:-1]  # without the braces

    json_booleans = np.array(["false", "true"], object)
    rows = zip(
        map(query_members.__getitem__, hits.query.tolist()),
        map(encode_page_members, hits.page_id.tolist()),
        *hits.box.T.tolist(),
        hits.score.tolist(),
        json_booleans[hits.accepted.astype(int)],
        (hits.angle.round(1) % 360).tolist(),
        hits.scale.tolist(),
        json_booleans[hits.mirrored.astype(int)],
        hits.tone.tolist(),
        map(encode_string, hits.tag),
        map(encode_string, hits.area),
        json_booleans[hits.needs_review.astype(int)],
        strict=True,
    )
    return (_JSON_LINE_FORMAT % row for row in rows)

"""`Archive.review`. Every edit is on disk when its method returns, and `undo` reverts it."""

import io
import math
import re
import threading
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache
from PIL import Image

from docspot.archive.notices import (
    describe_identical_documents,
    describe_incomplete_documents,
    describe_outdated_pages,
)
from docspot.archive.review.history import StepHistory
from docspot.archive.review.hit_matching import find_superseded_decisions, has_ambiguous_overlap
from docspot.archive.review.hit_selection import find_demoted_hits, plan_merge
from docspot.archive.review.page_matching import PageLookup, rescale_decision_box
from docspot.archive.review.search_cache import (
    PageProgressCallback,
    PagesById,
    SearchCache,
    SearchCacheState,
    build_search_key,
)
from docspot.archive.review.snapshot import ReviewSnapshot, build_snapshot
from docspot.errors import BadQuery, UsageError
from docspot.readers.page import compute_pixel_window
from docspot.search.context import SearchContext
from docspot.search.crop_loader import MAX_CROP_SIDE, build_query_symbol, read_example, read_indexed_example
from docspot.search.legends.manifest import LegendOrigin
from docspot.search.queries import Example, Query
from docspot.search.results import SkippedQuery, Spotted
from docspot.search.symbol_search import build_result, search_symbols
from docspot.spotting.template.example import SymbolExample
from docspot.storage.page_repository import PageInfo
from docspot.storage.review_repository import Decision, ReviewRepository, ReviewStep, SavedSymbol, Verdict
from docspot.text.labels import TextMode
from docspot.utils.array_types import Box, IntArray
from docspot.utils.boxes import contains_box_centers
from docspot.utils.naming import make_unique_name

if TYPE_CHECKING:
    from docspot.legend.rows import LegendRow

# The default colors of saved symbols. Each is dark enough as the background of a white number.
SYMBOL_COLORS = (
    "#d81b45",
    "#0061e0",
    "#0a8435",
    "#a020d0",
    "#007f86",
    "#c8188f",
    "#7a4a10",
    "#1a1a8c",
    "#667500",
)
MAX_NAME_LENGTH = 200  # characters
NAME_SUFFIX_LENGTH = 10  # characters reserved for the number that makes a name unique
EXAMPLE_MARGIN = 0.08  # fraction of a hit's longer side, added around it when it becomes an example
MAX_EXAMPLES_PER_SELECTION = 8  # each example slows every later search for its symbol


@dataclass(frozen=True)
class Place:
    """The subject of a decision: a saved symbol's id, and a box on a page in page units."""

    symbol: int
    page_id: int
    box: Box


class Review:
    """The saved symbols and decisions of one index."""

    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self._repository = ReviewRepository(context.path)
        self._search_cache = SearchCache(context, self._repository)
        self._history = StepHistory(self._repository)
        self._snapshot_lock = threading.Lock()
        self._snapshot_cache: LRUCache[Hashable, ReviewSnapshot] = LRUCache(maxsize=1)
        self._page_list: Sequence[PageInfo] = []
        self._pages_by_id: PagesById = {}
        self.path = self._repository.path

    def result(self, *, text: TextMode = "auto") -> Spotted:
        """Count the saved symbols on every page, with the decisions and exclusions applied.

        `text` says which of a symbol's text its instances must bear, as `Query.text` does.
        """
        snapshot = self._get_complete_snapshot()
        if not snapshot.symbols:
            raise BadQuery(f"No symbol is saved for {self._context.path}. Save one in `docspot serve`.")
        if text != "auto":
            state = self._build_cache_state(text)
            snapshot = build_snapshot(
                self._context.repository, snapshot.pages, self._repository.read_contents(), state
            )
        skipped = tuple(
            SkippedQuery(symbol.name, symbol.name, snapshot.symbol_errors[symbol.id])
            for symbol in snapshot.symbols
            if symbol.id in snapshot.symbol_errors
        )
        notices = describe_incomplete_documents(self._context.repository)
        notices += describe_identical_documents(snapshot.pages.values())
        notices += describe_outdated_pages(snapshot.pages.values())
        excluded_areas = {
            page.id: [area.box for area in snapshot.decisions.get_excluded_areas(page)]
            for page in snapshot.pages.values()
        }
        result = snapshot.reviewed_hits.to_result()
        return replace(result, skipped=skipped, notices=tuple(notices), excluded_areas=excluded_areas)

    def notices(self) -> list[str]:
        """Describe what `result` leaves out: unfinished files, and decisions on changed or absent pages."""
        return describe_incomplete_documents(self._context.repository) + self.get_snapshot().notices

    def update_hits(
        self, first_page_id: int | None = None, progress: PageProgressCallback | None = None
    ) -> None:
        """Search for the pending symbols, starting at `first_page_id`.

        With `progress`, `get_snapshot` includes partial hits during the search. If `progress` raises, the
        next call resumes the search.
        """
        snapshot = self.get_snapshot()
        self._search_cache.update(snapshot.symbols, snapshot.pages, first_page_id, progress)

    def get_snapshot(self) -> ReviewSnapshot:
        """Return the current state without searching. It is the same object until something changes."""
        with self._snapshot_lock:
            page_list = self._context.repository.list_pages()
            if page_list != self._page_list:
                self._page_list = page_list
                self._pages_by_id = {page.id: page for page in page_list}
                self._snapshot_cache.clear()
            contents = self._repository.read_contents()
            cache_state = self._search_cache.state
            cache_key = contents, cache_state
            try:
                return self._snapshot_cache[cache_key]
            except KeyError:
                snapshot = build_snapshot(self._context.repository, self._pages_by_id, contents, cache_state)
                self._snapshot_cache[cache_key] = snapshot
                return snapshot

    def add_symbol(self, picture: Example, name: str = "") -> int:
        """Save a symbol from a crop or a box, and return its id. A duplicate `name` gets a number."""
        symbols = self._repository.read_contents().symbols
        name = _choose_symbol_name(name, [symbol.name for symbol in symbols])
        if isinstance(picture, np.ndarray):
            _check_crop_side(max(picture.shape))
        example = read_example(self._context, picture)
        self._validate_example(example)
        color = _choose_color([symbol.color for symbol in symbols])
        with self._repository.begin_step(f"new symbol {name}") as step:
            symbol_id = step.add_symbol(name, color)
            _save_example(step, symbol_id, example)
        return symbol_id

    def add_legend(self, rows: Sequence[LegendRow]) -> list[int]:
        """Save rows of `Archive.legend` as symbols in one step, and return the symbol id of each.

        A row with the name of a saved symbol or of an earlier row becomes a further example of that symbol.
        The legend is excluded from the count.
        """
        snapshot = self.get_snapshot()
        names = [_normalize_name(row.name)[:MAX_NAME_LENGTH] for row in rows]
        if not all(names):
            raise UsageError("Each row that is counted needs a name.")
        ids_by_name = {symbol.name: symbol.id for symbol in snapshot.symbols}
        colors = [symbol.color for symbol in snapshot.symbols]
        legend_areas = {(row.digest, row.page, row.legend_box) for row in rows}
        lookup = self._create_page_lookup()
        with self._repository.begin_step("count a legend") as step:
            for name, row in zip(names, rows, strict=True):
                if name not in ids_by_name:
                    colors.append(_choose_color(colors))
                    origin = LegendOrigin(row.digest, row.page, row.box, row.legend_box)
                    ids_by_name[name] = step.add_symbol(name, colors[-1], origin.to_text())
                for example in row.examples:
                    _save_example(step, ids_by_name[name], example)
            for page in snapshot.pages.values():
                excluded_boxes = {area.box for area in snapshot.decisions.get_excluded_areas(page)}
                boxes = {
                    _clip_to_page(area[2], page)
                    for area in legend_areas
                    if area[:2] == (page.digest, page.page)
                }
                for box in sorted(boxes - excluded_boxes):
                    step.add_decision(Decision("exclude", None, lookup.build_key(page), box))
        return [ids_by_name[name] for name in names]

    def update_symbol(
        self, symbol_id: int, name: str | None = None, color: str | None = None, hidden: bool | None = None
    ) -> None:
        """Set a symbol's name, color ("#rrggbb") or visibility. None leaves a value unchanged."""
        symbol = self._get_symbol(symbol_id)
        name = symbol.name if name is None else _normalize_name(name)
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise UsageError(f"A symbol's name must have 1 to {MAX_NAME_LENGTH} characters, got {len(name)}.")
        symbols = self._repository.read_contents().symbols
        if any(other.name == name and other.id != symbol_id for other in symbols):
            raise UsageError(f"Another symbol is named {name}. Choose another name.")
        if color is not None and not re.fullmatch("#[0-9a-fA-F]{6}", color):
            raise UsageError(f"color must have the form #rrggbb, got {color}.")
        if hidden is not None:
            self._repository.set_symbol_hidden(symbol_id, hidden)
        if (name, color or symbol.color) != (symbol.name, symbol.color):
            label = f"recolour {name}" if name == symbol.name else f"rename {symbol.name} to {name}"
            with self._repository.begin_step(label) as step:
                step.edit_symbol(symbol_id, name, color or symbol.color)

    def merge_symbols(self, source_id: int, target_id: int) -> None:
        """Move the examples and decisions of the symbol `source_id` to `target_id`, and delete it."""
        source, target = self._get_symbol(source_id), self._get_symbol(target_id)
        if source == target:
            raise UsageError(f"{source.name} cannot be merged into itself. Choose another symbol.")
        changes = list(plan_merge(self._get_complete_snapshot(), source_id, target_id))
        with self._repository.begin_step(f"merge {source.name} into {target.name}") as step:
            step.copy_examples(source_id, target_id)
            step.delete_symbol(source_id)
            for decision, replacement in changes:
                step.delete_decision(decision.id)
                if replacement:
                    step.add_decision(replacement)

    def delete_all(self) -> None:
        """Delete every symbol and decision, in one step."""
        contents = self._repository.read_contents()
        if contents.symbols or contents.decisions:
            with self._repository.begin_step("delete all symbols") as step:
                for symbol in contents.symbols:
                    step.delete_symbol(symbol.id)
                for decision in contents.decisions:
                    step.delete_decision(decision.id)

    def delete_symbol(self, symbol_id: int) -> None:
        """Delete a symbol with its examples and decisions."""
        with self._repository.begin_step(f"delete {self._get_symbol(symbol_id).name}") as step:
            step.delete_symbol(symbol_id)

    def add_examples(self, locations: Sequence[Place], *, is_counter_example: bool) -> None:
        """Save the crops at `locations` as examples or counter-examples. A long list is sampled evenly."""
        examples = self._crop_examples(locations)
        label = "drop similar hits" if is_counter_example else "find similar hits"
        with self._repository.begin_step(label) as step:
            for symbol_id, example in examples:
                _save_example(step, symbol_id, example, is_counter_example)

    def find_similar_hits(self, locations: Sequence[Place]) -> tuple[ReviewSnapshot, IntArray]:
        """Search with the crops at `locations` as counter-examples, without saving them.

        Returns:
            The current snapshot, and the rows of its undecided hits that the counter-examples demote.
        """
        examples = self._crop_examples(locations)
        snapshot = self._get_complete_snapshot()
        rows: list[IntArray] = [np.empty(0, np.int64)]
        for symbol in snapshot.symbols:
            if new_examples := [example for symbol_id, example in examples if symbol_id == symbol.id]:
                query = self._search_cache.load_query(build_search_key(symbol), symbol.name)
                query = replace(query, counter_examples=(*query.counter_examples, *new_examples))
                new_hits = search_symbols(self._context, query, None, None).candidates
                rows.append(find_demoted_hits(snapshot, symbol.id, new_hits))
        return snapshot, np.concatenate(rows)

    def reject_similar_hits(
        self, locations: Sequence[Place], rejected: Sequence[Place], accepted: Sequence[Place] = ()
    ) -> None:
        """In one step, save counter-examples at `locations`, and decide on the hits that they demote."""
        verdicts: list[tuple[Verdict, Place]] = [("reject", location) for location in rejected]
        verdicts += [("accept", location) for location in accepted]
        self._save_verdicts("reject", verdicts, len(rejected), self._crop_examples(locations))

    def delete_example(self, example_id: int) -> None:
        """Delete an example or counter-example, unless it is its symbol's only example."""
        if any(symbol.example_ids == (example_id,) for symbol in self._repository.read_contents().symbols):
            raise UsageError("A symbol needs one example. Delete the symbol instead.")
        with self._repository.begin_step("remove an example") as step:
            step.delete_example(example_id)

    def read_example_png(self, example_id: int) -> bytes:
        """Read an example or counter-example as a PNG file."""
        return self._repository.read_example(example_id)

    def crop_page(self, page_id: int, box: Box) -> SymbolExample:
        """Return `box`, in page units, of an indexed page, with the pixels and paths around it."""
        page = self._get_page(page_id)
        box = _clip_to_page(box, page)
        x0, y0, x1, y1 = compute_pixel_window(box, page.page_size, page.pixels)
        _check_crop_side(max(x1 - x0, y1 - y0))
        return read_indexed_example(self._context, page, box)

    def accept(self, locations: Sequence[Place]) -> None:
        """Count an instance at each location, whether or not the detector found one there."""
        self._save_verdicts("accept", [("accept", location) for location in locations], len(locations))

    def reject(self, locations: Sequence[Place]) -> None:
        """Exclude the hit at each `Place` from its symbol's count."""
        self._save_verdicts("reject", [("reject", location) for location in locations], len(locations))

    def reassign_hits(self, locations: Sequence[Place], symbol_id: int) -> None:
        """Count the instance at each location as the symbol `symbol_id`."""
        verdicts: list[tuple[Verdict, Place]] = [
            ("reject", location) for location in locations if location.symbol != symbol_id
        ]
        verdicts += [("accept", replace(location, symbol=symbol_id)) for location in locations]
        self._save_verdicts("move", verdicts, len(locations))

    def add_exclusion(self, page_id: int, box: Box, *, all_pages: bool = False) -> None:
        """Exclude the hits centered in `box` on this page or, with `all_pages`, on all pages of its size."""
        page = self._get_page(page_id)
        verdict: Verdict = "exclude-all" if all_pages else "exclude"
        exclusion = Decision(
            verdict, None, self._create_page_lookup().build_key(page), _clip_to_page(box, page)
        )
        with self._repository.begin_step("exclude an area") as step:
            step.add_decision(exclusion)

    def delete_exclusion(self, decision_id: int) -> None:
        """Delete an exclusion, so that the hits in its area count again."""
        with self._repository.begin_step("count in an excluded area again") as step:
            step.delete_decision(decision_id)

    def resolve_stale_decisions(self, page_id: int, *, keep: bool) -> None:
        """Transfer the stale decisions of a changed page to its new version if `keep`, else discard them."""
        page = self._get_page(page_id)
        snapshot = self.get_snapshot()
        decisions = snapshot.decisions
        page_key = self._create_page_lookup().build_key(page)
        stale_decisions = decisions.stale.get(page_id, [])
        label = f"{'keep' if keep else 'discard'} decisions on a changed sheet"
        with self._repository.begin_step(label) as step:
            for decision in stale_decisions:
                step.delete_decision(decision.id)
            if not keep:
                return
            transferred = [
                replace(decision, page_key=page_key, box=rescale_decision_box(decision, page))
                for decision in stale_decisions
            ]
            superseded_mask = find_superseded_decisions(
                transferred, decisions.current.get(page_id, []), snapshot.get_hit_boxes(page_id)
            )
            for decision, is_superseded in zip(transferred, superseded_mask, strict=True):
                if not is_superseded:
                    step.add_decision(decision)

    def undo(self, step_id: int | None = None) -> str | None:
        """Revert a step of `get_snapshot().steps`, by default the last. Return its label, or None if absent.

        Raises:
            UsageError: A later step depends on the step.
        """
        return self._history.undo_step(step_id)

    def redo(self) -> str | None:
        """Apply the last undone step again, and return its label. Return None after any other change."""
        return self._history.redo_step()

    def get_redo_label(self) -> str | None:
        """Return the label of the step that `redo` would apply, or None."""
        return self._history.get_redo_label()

    def _build_cache_state(self, text: TextMode) -> SearchCacheState:
        """Return the cache's state with its hits under another text mode, which needs no new search."""
        state = self._search_cache.state
        matches = [
            replace(item, query=replace(item.query, text=text)) for item in state.matches.values() if item
        ]
        return (
            replace(state, final_hits=build_result(self._context, matches).candidates) if matches else state
        )

    def _get_complete_snapshot(self) -> ReviewSnapshot:
        while (snapshot := self.get_snapshot()).pending_symbol_ids:
            self.update_hits()
        return snapshot

    def _crop_examples(self, locations: Sequence[Place]) -> list[tuple[int, SymbolExample]]:
        """Return the symbol id and the crop of an even sample of `locations`."""
        stride = max(math.ceil(len(locations) / MAX_EXAMPLES_PER_SELECTION), 1)
        examples = []
        for location in locations[::stride]:
            x0, y0, x1, y1 = location.box
            margin = EXAMPLE_MARGIN * max(x1 - x0, y1 - y0)
            example = self.crop_page(location.page_id, (x0 - margin, y0 - margin, x1 + margin, y1 + margin))
            self._validate_example(example)
            examples.append((self._get_symbol(location.symbol).id, example))
        return examples

    def _save_verdicts(
        self,
        action: str,
        verdicts: Sequence[tuple[Verdict, Place]],
        hit_count: int,
        counter_examples: Sequence[tuple[int, SymbolExample]] = (),
    ) -> None:
        """Validate `verdicts`, and save them as one step whose label names `action` and `hit_count`."""
        snapshot = self.get_snapshot()
        for symbol_id in {location.symbol for _, location in verdicts}:
            self._get_symbol(symbol_id)  # raises UsageError for an unknown id
        decisions_by_page = defaultdict(list)
        build_key = cache(self._create_page_lookup().build_key)
        for verdict, location in verdicts:
            page = snapshot.pages.get(location.page_id) or self._get_page(location.page_id)
            box = _clip_to_page(location.box, page)
            exclusions = snapshot.decisions.get_excluded_areas(page) if verdict == "accept" else ()
            if any(contains_box_centers(area.box, np.array([box]))[0] for area in exclusions):
                raise UsageError("Nothing counts in an excluded area. Click the area to count in it again.")
            decisions_by_page[page.id].append(Decision(verdict, location.symbol, build_key(page), box))
        if snapshot.pending_symbol_ids and any(
            has_ambiguous_overlap(
                snapshot.decisions.current.get(page_id, []), decisions, snapshot.get_hit_boxes(page_id)
            )
            for page_id, decisions in decisions_by_page.items()
        ):
            self.update_hits()  # only the hits show whether two overlapping boxes mark one instance
            snapshot = self.get_snapshot()
        label = f"{action} {hit_count:,} {'hit' if hit_count == 1 else 'hits'}"
        with self._repository.begin_step(label) as step:
            for page_id, decisions in decisions_by_page.items():
                _replace_decisions(step, snapshot, page_id, decisions)
            for symbol_id, example in counter_examples:
                _save_example(step, symbol_id, example, is_counter_example=True)

    def _create_page_lookup(self) -> PageLookup:
        return PageLookup(self.get_snapshot().pages.values())

    def _get_symbol(self, symbol_id: int) -> SavedSymbol:
        for symbol in self._repository.read_contents().symbols:
            if symbol.id == symbol_id:
                return symbol
        raise UsageError(f"No saved symbol has the id {symbol_id}. It may have been deleted.")

    def _get_page(self, page_id: int) -> PageInfo:
        pages = self.get_snapshot().pages
        if page_id not in pages:
            raise UsageError(f"No indexed page has the id {page_id}. The index may have changed.")
        return pages[page_id]

    def _validate_example(self, example: SymbolExample) -> None:
        """Raise BadQuery unless a template can be built from `example`."""
        build_query_symbol(self._context, Query("The crop", (example,)))


def _replace_decisions(
    step: ReviewStep, snapshot: ReviewSnapshot, page_id: int, later: Sequence[Decision]
) -> None:
    """Add the `later` decisions of a page, and delete those in `snapshot` that they supersede."""
    earlier = snapshot.decisions.current.get(page_id, [])
    superseded_mask = find_superseded_decisions(earlier, later, snapshot.get_hit_boxes(page_id))
    for decision, is_superseded in zip(earlier, superseded_mask, strict=True):
        if is_superseded:
            step.delete_decision(decision.id)
    for decision in later:
        step.add_decision(decision)


def _clip_to_page(box: Box, page: PageInfo) -> Box:
    x0, y0, x1, y1 = np.clip(box, 0, page.page_size * 2).tolist()
    if not (x0 < x1 and y0 < y1):
        raise UsageError("The box lies outside the sheet. Draw it on the sheet.")
    return x0, y0, x1, y1


def _choose_symbol_name(requested_name: str, used_names: Collection[str]) -> str:
    """Return a unique name: "valve", then "valve 2"; or "Symbol N" if `requested_name` is empty."""
    name = _normalize_name(requested_name)[: MAX_NAME_LENGTH - NAME_SUFFIX_LENGTH]
    if name:
        return make_unique_name(name, used_names.__contains__, pattern="{name} {number}")
    symbol_number = len(used_names) + 1
    return make_unique_name(
        f"Symbol {symbol_number}",
        used_names.__contains__,
        pattern="Symbol {number}",
        first_number=symbol_number,
    )


def _choose_color(used_colors: list[str]) -> str:
    return min(SYMBOL_COLORS, key=used_colors.count)


def _normalize_name(name: str) -> str:
    """Collapse each run of whitespace and unprintable characters to one space."""
    printable_name = "".join(character if character.isprintable() else " " for character in name)
    return " ".join(printable_name.split())


def _check_crop_side(longer_side: int) -> None:
    if longer_side > MAX_CROP_SIDE:
        raise BadQuery("The crop is too large for a symbol. Zoom in, and draw a box around one symbol.")


def _save_example(
    step: ReviewStep, symbol_id: int, example: SymbolExample, is_counter_example: bool = False
) -> None:
    """Store the crop as a PNG, and with it the whole example if that was cut from a page."""
    buffer = io.BytesIO()
    Image.fromarray(example.crop).save(buffer, "PNG")
    context = None if example.page_offset is None else example.to_bytes()
    step.add_example(symbol_id, buffer.getvalue(), is_counter_example, context)

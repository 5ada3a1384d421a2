"""Labels: the text in or beside a query's graphic, and the rules for when an instance must bear it."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, get_args

from docspot.utils.array_types import GrayImage

type TextMode = Literal["auto", "match", "ignore"]
TEXT_MODES = get_args(TextMode.__value__)

WORD_CACHE_SIZE = 65_536  # comparisons; the sheets of a set repeat most of their words

_SEPARATOR_PATTERN = re.compile(r"[\s/,;()]+")
_PLACEHOLDER_PATTERN = re.compile(r"n+|.*(?:[Xx]{2}|[-#?][Xx#?]|#|\?)[Xx#?.-]*")
_OCR_CONFUSIONS = str.maketrans("oil", "011")  # of case-folded text; many fonts draw these alike


@dataclass(frozen=True, eq=False)
class Label:
    """Words that stand together in a crop."""

    words: tuple[str, ...]
    is_inner: bool  # whether the graphic encloses them
    is_exact: bool = True  # False if they were read by OCR
    text_height: float | None = None  # in px of the crop
    image: GrayImage | None = None  # their ink alone, as the crop shows it
    offset: float = 0.0  # from the graphic's center to theirs, in px of the crop

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def is_letters_only(self) -> bool:
        return all(map(_is_letters_only, self.words))

    def is_in(self, words: Sequence[str], *, is_exact: bool) -> bool:
        """Return whether `words` include this label's, ignoring case, punctuation and spacing.

        `is_exact` is False if `words` were read by OCR.
        """
        return _contains_words(tuple(words), self.words, is_exact and self.is_exact)

    def is_started_by(self, word: str, *, is_exact: bool) -> bool:
        """Return whether `word` is the first of this label's several words."""
        return len(self.words) > 1 and _contains_words((word,), self.words[:1], is_exact and self.is_exact)


def tokenize(words: Sequence[str], is_exact: bool = True) -> list[str]:
    """Split `words` at separators, and keep their case-folded letters and digits."""
    text = unicodedata.normalize("NFKC", " ".join(words)).casefold()
    parts = _SEPARATOR_PATTERN.split(text if is_exact else text.translate(_OCR_CONFUSIONS))
    return [token for part in parts if (token := "".join(filter(str.isalnum, part)))]


@lru_cache(maxsize=WORD_CACHE_SIZE)
def _contains_words(words: tuple[str, ...], expected_words: tuple[str, ...], is_exact: bool) -> bool:
    expected, actual = tokenize(expected_words, is_exact), tokenize(words, is_exact)
    runs = {"".join(actual[start:stop]) for stop in range(len(actual) + 1) for start in range(stop)}
    return "".join(expected) in runs or (len(expected) > 1 and runs.issuperset(expected))


def select_required_labels(
    labels: Sequence[Label], mode: TextMode, competitor_labels: Sequence[Sequence[Label]] = ()
) -> tuple[Label, ...]:
    """Return the part of a crop's `labels` that every instance must bear. The rest is a tag.

    Args:
        labels: The crop's whole text.
        mode: "match" requires all of it, "ignore" none, and "auto" what the rules in docs/text.md say.
        competitor_labels: The text of each other library symbol that has the same graphic.
    """
    if mode == "ignore":
        return ()
    literal = _filter_words(labels, lambda word: not _PLACEHOLDER_PATTERN.fullmatch(word))
    if mode == "match" or all(label.is_letters_only for label in labels):
        return literal
    inner = tuple(label for label in labels if label.is_inner)
    required = inner if all(label.is_letters_only for label in inner) else ()
    # A competitor with letters alone takes its own instances, so no number is needed to tell it apart.
    competitors = [
        competitor
        for competitor in competitor_labels
        if not (competitor and all(label.is_letters_only for label in competitor))
    ]
    competitors = [
        competitor for competitor in competitors if collect_tokens(competitor) != collect_tokens(labels)
    ]
    if not competitors:
        return required
    # The least text that tells the symbol from its competitors: FT 471 and PT 102 differ by their letters.
    letters = _filter_words(labels, _is_letters_only)
    for candidate in (required, letters):
        tokens = collect_tokens(candidate)
        if tokens and not any(tokens <= collect_tokens(competitor) for competitor in competitors):
            return candidate
    return literal


def collect_tokens(labels: Sequence[Label]) -> set[str]:
    """Return the normalized words of all `labels`."""
    return set(tokenize([word for label in labels for word in label.words]))


def _is_letters_only(word: str) -> bool:
    return not any(map(str.isdigit, word)) and not _PLACEHOLDER_PATTERN.fullmatch(word)


def _filter_words(labels: Sequence[Label], predicate: Callable[[str], bool]) -> tuple[Label, ...]:
    """Keep the words that satisfy `predicate`. A label that loses any loses its image, which shows them."""
    filtered = []
    for label in labels:
        words = tuple(filter(predicate, label.words))
        if tokenize(words):
            filtered.append(label if words == label.words else replace(label, words=words, image=None))
    return tuple(filtered)

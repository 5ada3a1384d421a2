"""Unique and encodable names for files and symbols."""

from collections.abc import Callable
from itertools import chain, count


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which stand for undecodable bytes of a path, so that `text` is valid UTF-8."""
    return text.encode(errors="replace").decode()


def make_unique_name(
    name: str, is_taken: Callable[[str], bool], *, pattern: str = "{name} ({number})", first_number: int = 2
) -> str:
    """Return `name`, or else its first numbered variant, such as "name (2)", that is not taken.

    Args:
        name: The preferred name.
        is_taken: Returns True for a candidate that is in use.
        pattern: The format of a numbered variant, with the fields `name` and `number`.
        first_number: The number of the first variant.
    """
    variants = (pattern.format(name=name, number=number) for number in count(first_number))
    return next(candidate for candidate in chain([name], variants) if not is_taken(candidate))

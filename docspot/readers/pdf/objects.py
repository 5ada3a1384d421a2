"""Access to qpdf's objects. Files hold values of any type where the format specifies one."""

from collections.abc import Iterator

import pikepdf
from pikepdf import Array, Dictionary, Stream


def get_dictionary(owner: pikepdf.Object, *keys: str) -> pikepdf.Object:
    """Return the dictionary at the path `keys` under `owner`, or an empty one."""
    for key in keys:
        value = owner.get(key)
        if not isinstance(value, Dictionary):
            return Dictionary()
        owner = value
    return owner


def get_items(owner: pikepdf.Object, key: str) -> list[pikepdf.Object]:
    """Return the dictionaries and streams at `key`, whose value is an array of them, or a single one."""
    value = owner.get(key)
    values = list(value) if isinstance(value, Array) else [value]
    return [item for item in values if isinstance(item, Dictionary | Stream)]


def get_streams(resources: pikepdf.Object) -> dict[str, pikepdf.Object]:
    """Return the images and forms in `resources`, by name."""
    entries = get_dictionary(resources, "/XObject").items()
    return {name: value for name, value in entries if isinstance(value, Stream)}


def iter_resources(page: pikepdf.Object) -> Iterator[pikepdf.Object]:
    """Yield the resource dictionaries of `page` and of its forms, at any depth."""
    pending = [get_dictionary(page, "/Resources")]
    visited_ids = set()
    while pending:
        resources = pending.pop()
        yield resources
        for stream in get_streams(resources).values():
            if stream.objgen not in visited_ids and "/Resources" in stream:
                visited_ids.add(stream.objgen)
                pending.append(get_dictionary(stream, "/Resources"))

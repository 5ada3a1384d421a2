"""Sets the `tag` of each hit. Competing symbols share a page's text; other symbols are tagged separately."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from docspot.parallel.threads import map_in_threads
from docspot.search.context import SearchContext
from docspot.search.results import Hits, Spotted
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import TEXT_BLOB
from docspot.storage.text_codec import decode_text
from docspot.text.blocks import TextLayout
from docspot.text.tags import assign_tags
from docspot.utils.array_types import IntArray
from docspot.utils.progress import Progress, ProgressCallback


def add_layer_tags(repository: PageRepository, hits: Hits) -> Hits:
    """Tag `hits` from the text layers alone, which loads no image and no network."""
    tags = np.full(len(hits), "", object)
    rows_by_page = dict(hits.group_rows_by_page())
    for page_id, blob in repository.iter_blobs(list(rows_by_page), TEXT_BLOB):
        page = hits.pages[page_id]
        layout = TextLayout.from_words(*decode_text(blob), page.pixels[0] / page.page_size[0])
        for rows in _split_into_groups(hits, rows_by_page[page_id]):
            tags[rows] = assign_tags(hits.box[rows], hits.query[rows], hits.accepted[rows], layout)
    return replace(hits, tag=tags)


def add_ocr_tags(context: SearchContext, hits: Hits, progress: ProgressCallback | None = None) -> Hits:
    """Tag `hits` on any kind of file: OCR reads around each accepted hit that has no tag in a text layer."""
    from docspot.search.labeling.page_loader import open_page_text
    from docspot.text.tag_reader import read_tags

    tags = np.full(len(hits), "", object)
    rows_by_page = dict(hits.group_rows_by_page())
    map_function = partial(map_in_threads, jobs=context.jobs)
    for done_count, (page_id, page_rows) in enumerate(rows_by_page.items(), 1):
        with open_page_text(context.repository, hits.pages[page_id]) as page:
            for rows in _split_into_groups(hits, page_rows):
                tags[rows] = read_tags(
                    page, hits.box[rows], hits.query[rows], hits.accepted[rows], map_function
                )
        if progress:
            progress(Progress(done_count, len(rows_by_page), "reading"))
    return replace(hits, tag=tags)


def add_result_tags(context: SearchContext, result: Spotted, progress: ProgressCallback | None) -> Spotted:
    """Apply `add_ocr_tags` to the hits and near misses of `result`."""
    hits = add_ocr_tags(context, result.candidates, progress)
    return replace(result, hits=hits.select(hits.accepted), near_misses=hits.select(~hits.accepted))


def _split_into_groups(hits: Hits, rows: IntArray) -> Iterator[IntArray]:
    """Yield the `rows` of all competing symbols together, and those of each other symbol."""
    query_groups = np.array([-1 if query.competes else index for index, query in enumerate(hits.queries)])
    group_ids = query_groups[hits.query[rows]]
    return (rows[group_ids == group_id] for group_id in set(group_ids.tolist()))

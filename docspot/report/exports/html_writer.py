"""One HTML file with the totals, the gallery and the overlays. It has no script and loads no resource."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from PIL import Image

from docspot.archive.archive import Archive
from docspot.report.exports.rows import build_page_rows, build_total_rows
from docspot.report.page_labels import build_sheet_labels
from docspot.report.rendering.contact_sheet import render_thumbnails
from docspot.report.rendering.overlay import compute_overlay_side, render_overlay
from docspot.report.rendering.palette import assign_symbol_colors
from docspot.search.results import Hit, Hits, Spotted
from docspot.utils.array_types import RgbImage

# These limits keep the file small enough for a browser and for email. The report states what it omits.
MAX_THUMBNAILS_PER_SYMBOL = 500
MAX_OVERLAYS = 100
MAX_OVERLAY_SIDE = 2400  # pixels
WEBP_QUALITY = 85
WEBP_METHOD = 2  # from 0 (fastest) to 6 (smallest)


class _GallerySection(NamedTuple):
    hit_count: int
    thumbnails: list[tuple[Hit, RgbImage]]


class _Overlay(NamedTuple):
    page_id: int
    image: RgbImage
    symbol_counts: list[int]


def write_html(path: Path, spotted: Spotted, archive: Archive) -> list[str]:
    """Stream the report to `path`, so that only one overlay is in memory at a time."""
    hits = spotted.hits
    page_labels = build_sheet_labels(hits.pages.values())
    hits_by_page = {page.id: page_hits for page, page_hits in hits.group_by_page()}
    shown_page_ids = set(sorted(hits_by_page, key=lambda page_id: -len(hits_by_page[page_id]))[:MAX_OVERLAYS])
    chunks = _load_template().generate(
        hits=hits,
        notices=spotted.notices,
        colors=assign_symbol_colors(hits.queries),
        page_labels=page_labels,
        total_rows=build_total_rows(spotted),
        page_rows=[row for row in build_page_rows(spotted) if any(row[1:])],
        gallery=_build_gallery(archive, hits),
        overlays=_iter_overlays(archive, hits_by_page, filter(shown_page_ids.__contains__, page_labels)),
        hit_page_count=len(hits_by_page),
        overlay_count=len(shown_page_ids),
    )
    # A path or a tag may contain lone surrogates, which UTF-8 cannot encode.
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(chunks)
    return []


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("docspot.report.exports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["data_url"] = _encode_data_url
    return environment.get_template("report.html.jinja")


def _build_gallery(archive: Archive, hits: Hits) -> list[_GallerySection]:
    """Return a section per symbol, with its lowest-scoring hits first."""
    hits_by_symbol = [hits.of(query.name) for query in hits.queries]
    shown_by_symbol = [
        list(symbol_hits.select(np.argsort(symbol_hits.score, kind="stable")[:MAX_THUMBNAILS_PER_SYMBOL]))
        for symbol_hits in hits_by_symbol
    ]
    thumbnails = iter(
        render_thumbnails(archive, [hit for shown_hits in shown_by_symbol for hit in shown_hits])
    )
    return [
        _GallerySection(len(symbol_hits), [(hit, next(thumbnails)) for hit in shown_hits])
        for symbol_hits, shown_hits in zip(hits_by_symbol, shown_by_symbol, strict=True)
    ]


def _iter_overlays(
    archive: Archive, hits_by_page: Mapping[int, Hits], page_ids: Iterable[int]
) -> Iterator[_Overlay]:
    for page_id in page_ids:
        hits = hits_by_page[page_id]
        page_size = hits.pages[page_id].page_size
        page_image = archive.render_page(page_id, None, compute_overlay_side(page_size, MAX_OVERLAY_SIDE))
        overlay = render_overlay(page_image, page_size, hits)
        yield _Overlay(page_id, overlay, np.bincount(hits.query, minlength=len(hits.queries)).tolist())


def _encode_data_url(image: RgbImage) -> str:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "WEBP", quality=WEBP_QUALITY, method=WEBP_METHOD)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"

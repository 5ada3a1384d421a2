"""Writes the contact sheet and the overlays of a search to an output directory."""

import os
from pathlib import Path

from docspot.archive.archive import Archive
from docspot.parallel.threads import map_in_threads
from docspot.report.output_directory import allocate_image_paths
from docspot.report.page_labels import build_page_labels
from docspot.report.png_writer import write_png
from docspot.report.rendering.contact_sheet import render_contact_sheet
from docspot.report.rendering.overlay import append_legend, compute_overlay_side, render_overlay
from docspot.search.results import Hits, Spotted
from docspot.storage.page_repository import PageInfo
from docspot.utils.progress import Progress, ProgressCallback

MAX_OVERLAY_SIDE = 6000  # pixels; A3 keeps 300 dpi, and A0 still opens in any viewer


def write_pictures(
    archive: Archive,
    spotted: Spotted,
    output_directory: str | os.PathLike[str],
    progress: ProgressCallback | None = None,
    max_pages: int | None = None,
) -> list[Path]:
    """Write the contact sheet, and an overlay of each page that has a hit or near miss.

    Args:
        archive: The index that was searched.
        spotted: The search result.
        output_directory: The images replace those of the previous search in it, so that none is stale.
        progress: Called after each overlay.
        max_pages: Limits the overlays to the pages with the most hits.

    Returns:
        The paths of the images, with the contact sheet first.
    """
    page_groups = list(spotted.candidates.group_by_page())
    if max_pages is not None and len(page_groups) > max_pages:
        page_groups = sorted(page_groups, key=lambda group: -group[1].accepted.sum())[:max_pages]
    if not page_groups:
        return allocate_image_paths(output_directory, []) if os.path.exists(output_directory) else []
    page_labels = build_page_labels(spotted.hits.pages.values())
    titles = ["contact-sheet", *(page_labels[page.id] for page, _ in page_groups)]
    paths = allocate_image_paths(output_directory, titles)
    write_png(paths[0], render_contact_sheet(archive, spotted))

    def write_overlay(task: tuple[Path, tuple[PageInfo, Hits]]) -> None:
        path, (page, hits) = task
        image = archive.render_page(page.id, max_side=compute_overlay_side(page.page_size, MAX_OVERLAY_SIDE))
        overlay = render_overlay(image, page.page_size, hits)
        write_png(path, append_legend(overlay, page_labels[page.id], hits))

    tasks = zip(paths[1:], page_groups, strict=True)
    for done_count, _ in enumerate(map_in_threads(write_overlay, tasks, archive.jobs), 1):
        if progress:
            progress(Progress(done_count, len(page_groups), "drawing"))
    return paths

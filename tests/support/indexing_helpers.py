"""Small drawings, index comparison, and subprocess commands for the indexing tests."""

import os
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from docspot.storage.schema import LAYOUT_GRAPH_BLOB, POSTINGS_BLOB, STROKES_BLOB, TEXT_BLOB, TILES_BLOB

PROJECT_ROOT = Path(__file__).parents[2]


def draw_valve(image, x, y):
    corners = np.array([(0, 0), (60, 36), (60, 0), (0, 36)], np.int32) + np.int32((x, y))
    cv2.polylines(image, [corners], True, 0, 2, cv2.LINE_AA)
    cv2.line(image, (x + 30, y + 18), (x + 30, y - 14), 0, 2)
    cv2.line(image, (x + 18, y - 14), (x + 42, y - 14), 0, 2)


def draw_valve_crop():
    image = np.full((70, 80), 255, np.uint8)
    draw_valve(image, 10, 24)
    return image


def draw_valve_page(seed):
    """Return a Pillow image with two valves. `seed` sets the position of the first."""
    image = np.full((240, 320), 255, np.uint8)
    draw_valve(image, 20 + seed % 50, 40 + seed // 50)
    draw_valve(image, 200, 150)
    return Image.fromarray(image)


def write_drawing(path, *seeds):
    """Write a drawing with one page per seed, and return `path`."""
    first_page, *other_pages = map(draw_valve_page, seeds)
    save_options = {"save_all": True, "append_images": other_pages} if other_pages else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    first_page.save(path, **save_options)
    return path


def interrupt_indexing(archive, path):
    """Index `path` with `InProcessExecutor`, and stop after the first batch of three pages."""

    def interrupt_run(progress):
        if progress.stage == "indexing" and progress.done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        archive.add(path, progress=interrupt_run)


def list_page_names(archive, directory):
    """Return `FILE#PAGE` for each page, with `FILE` relative to `directory`."""
    return [f"{page.document.relative_to(directory).as_posix()}#{page.page}" for page in archive.pages()]


def read_index_contents(archive):
    """Return all the stored data that a search reads, for comparing two indexes."""
    blob_names = (POSTINGS_BLOB, TILES_BLOB, STROKES_BLOB, TEXT_BLOB, LAYOUT_GRAPH_BLOB)
    return [
        (page.document, page.page, page.page_size, archive.repository.read_blobs(page.id, *blob_names))
        for page in archive.pages()
    ]


def find_valve_hits(archive):
    return [(hit.document, hit.page, hit.box, hit.score) for hit in archive.spot(draw_valve_crop()).hits]


def start_command(*arguments, module="docspot", **popen_options):
    """Start `python -m MODULE ARGUMENTS` with this checkout on the import path."""
    default_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(PROJECT_ROOT)},
        **(default_options | popen_options),
    )


class InProcessExecutor:
    """A synchronous substitute for `ProcessPool`, for tests that do not depend on worker processes."""

    capacity = 1

    def __init__(self, *pool_arguments):
        pass

    def share_file(self, path):
        return None

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self):
        pass

"""The baseline: Multi-Template-Matching from PyPI, with a realistic configuration.

It matches three scales, four rotations and both reflections, on pages downsampled so that the longer side
of the query is 64 pixels. Only the matching is timed, not startup, reading or downsampling.
"""

import time
from collections.abc import Sequence
from pathlib import Path

TEMPLATE_SCALES = (0.63, 0.8, 1.0)
MAX_QUERY_SIDE = 64  # pixels


def time_template_matching(
    query_paths: Sequence[Path], page_paths: Sequence[Path], trial_count: int
) -> float:
    """Return the mean CPU seconds per (query, page) pair.

    The `trial_count` pairs are spread evenly over the queries and the first page of each file.
    """
    import cv2
    import MTM
    import numpy as np

    from docspot.readers.loader import read_page

    def downsample_image(image: np.ndarray, scale: float) -> np.ndarray:
        size = [max(2, round(side * scale)) for side in image.shape[::-1]]
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

    cv2.setNumThreads(1)
    total_seconds = 0.0
    for trial in range(trial_count):
        query = read_page(query_paths[trial * len(query_paths) // trial_count]).image
        page_scale = min(1, MAX_QUERY_SIDE / max(query.shape))
        page = downsample_image(read_page(page_paths[trial % len(page_paths)]).image, page_scale)
        templates = [
            (
                "symbol",
                np.ascontiguousarray(np.rot90(downsample_image(variant, page_scale * scale), rotation)),
            )
            for scale in TEMPLATE_SCALES
            for variant in (query, np.fliplr(query))
            for rotation in range(4)
        ]
        # CPU time, not wall time, because MTM matches the templates on a thread pool.
        start_time = time.process_time()
        MTM.matchTemplates(templates, page, score_threshold=0.5, maxOverlap=0.25)
        total_seconds += time.process_time() - start_time
    return total_seconds / trial_count

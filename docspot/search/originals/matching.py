"""Shortlists pages by the votes of local features, then registers and verifies them in that order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest

import cv2
import numpy as np

from docspot.difference.sheet_matching import match_sheets
from docspot.registration.correlation import CORRELATION_SIDE, CellCorrelations, correlate_cells
from docspot.registration.estimation import register_features
from docspot.registration.features import LocalFeatures, extract_features
from docspot.registration.homography import (
    compute_enclosing_box,
    compute_jacobians,
    list_box_corners,
    make_scale_matrix,
    make_translation_matrix,
    project_points,
)
from docspot.registration.stroke_image import normalize_stroke_polarity
from docspot.search.originals.feature_cache import FEATURE_IMAGE_SIDE, FeatureCache
from docspot.search.originals.page_image import read_reduced_image
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.utils.array_types import Box, FloatArray, GrayImage
from docspot.utils.image import downsample_to_fit

# A part shows its sheet magnified. At this size, a ninth has the features that its sheet has in the index.
_COARSE_DETECTION_SIDE = 440  # px
_MIN_SUPPORT = 6  # grid cells with an inlier; low, because the pixels verify each registration
_MAX_FAILURES_WITHOUT_MATCH = 16  # consecutive candidates; each takes about 40 ms
_MAX_FAILURES_AFTER_MATCH = 4
_MIN_MATCH_LIMIT = 16  # matches that are compared, also for a smaller k; many sheets can share a part
_MIN_QUERY_FRACTION = 0.15  # of the query's area that lies on the page; a smaller page is no original of it
_MIN_CELL_COUNT = 16  # fewer cells with strokes do not identify a drawing
# Mean correlation of the cells. Other plans of one building reach 0.5; a heavy watermark leaves 0.6.
_MIN_AGREEMENT = 0.55
_MIN_REVISION_SIMILARITY = 0.4  # of `match_sheets`, by which revisions reach 0.5
_FRAME_MARGIN = 0.06  # fraction of the page's side; holds the border and its zone labels
_TITLE_STRIP_WIDTH = 0.25  # fraction of the page's side; holds a title block, a legend or a key plan


@dataclass(frozen=True)
class OriginalMatch:
    """A page that shows the query's drawing."""

    page_index: int  # in the `pages` of the feature cache
    similarity: float  # from 0 to 1
    box: Box  # where the query lies on the page, in page units
    angle: float  # degrees clockwise by which the query is rotated, after mirroring
    mirrored: bool


def find_originals(
    repository: PageRepository, cache: FeatureCache, query: GrayImage | int, match_limit: int
) -> list[OriginalMatch]:
    """Return the verified matches of `query`, most similar first.

    Args:
        repository: The index.
        cache: The features of its pages.
        query: An image, or an index into `cache.pages`. That page is left out of the result.
        match_limit: The number of matches that the caller needs. More may be returned.
    """
    own_index = query if isinstance(query, int) else None
    image, features = _prepare_query(repository, cache, query)
    coarse_features = extract_features(image, features.page_size, detection_side=_COARSE_DETECTION_SIDE)
    candidates = _iterate_candidates(cache, [coarse_features, features], own_index)
    matches: dict[int, OriginalMatch] = {}
    failure_count = 0
    may_have_moved_views = True
    for page_index, query_features in candidates:
        if page_index in matches:
            continue
        page_features = cache.load_features(page_index)
        registration = register_features(query_features, page_features, min_support=_MIN_SUPPORT)
        match = registration and _locate_query(page_index, features, page_features, registration.matrix)
        if registration and match:
            to_query = make_scale_matrix(*np.divide(features.page_size, image.shape[::-1]))
            page = cache.pages[page_index]
            agreement = _measure_agreement(repository, page, image, registration.matrix @ to_query, match.box)
            if not agreement and may_have_moved_views and query_features is features:
                may_have_moved_views = False  # the check is slow, and a revision has the most votes
                agreement = _measure_revision_similarity(features, page_features, match.box)
            if agreement:
                matches[page_index] = replace(match, similarity=agreement * match.similarity)
        failure_count = 0 if page_index in matches else failure_count + 1
        has_match = matches or own_index is not None
        max_failures = _MAX_FAILURES_AFTER_MATCH if has_match else _MAX_FAILURES_WITHOUT_MATCH
        if failure_count >= max_failures or len(matches) >= max(match_limit, _MIN_MATCH_LIMIT):
            break
    return sorted(matches.values(), key=lambda match: (-match.similarity, match.page_index))


def _prepare_query(
    repository: PageRepository, cache: FeatureCache, query: GrayImage | int
) -> tuple[GrayImage, LocalFeatures]:
    """Return the query's image, reduced and with dark strokes, and its features."""
    if isinstance(query, int):
        image, _ = read_reduced_image(repository, cache.pages[query].id, 2 * CORRELATION_SIDE)
        return image, cache.load_features(query)
    image = normalize_stroke_polarity(downsample_to_fit(query, FEATURE_IMAGE_SIDE))
    return image, extract_features(image)


def _iterate_candidates(
    cache: FeatureCache, feature_sets: Sequence[LocalFeatures], excluded_index: int | None
) -> Iterator[tuple[int, LocalFeatures]]:
    """Yield the index of the page with the most votes from each of `feature_sets`, then the second, etc."""
    shortlists = []
    for features in feature_sets:
        scores = cache.score_pages(features)
        page_indices = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()
        shortlists.append([(index, features) for index in page_indices if index != excluded_index])
    return filter(None, chain.from_iterable(zip_longest(*shortlists)))


def _locate_query(
    page_index: int, query: LocalFeatures, page: LocalFeatures, matrix: FloatArray
) -> OriginalMatch | None:
    """Describe `matrix`, from the query to the page. The similarity reflects only how much they overlap."""
    query_corners, overlap = (list_box_corners((0, 0, *features.page_size)) for features in (query, page))
    depths = query_corners @ matrix[2, :2] + matrix[2, 2]
    if depths.min() * depths.max() > 0:  # else a photo shows the horizon, and its outline is unbounded
        outline = cv2.convexHull(project_points(matrix, query_corners).astype(np.float32))
        area, polygon = cv2.intersectConvexConvex(outline, overlap.astype(np.float32))
        if area <= 0:
            return None
        overlap = np.reshape(polygon, (-1, 2)).astype(float).clip(0, page.page_size)
    query_overlap = project_points(np.linalg.inv(matrix), overlap)
    query_fraction = cv2.contourArea(query_overlap.astype(np.float32)) / math.prod(query.page_size)
    if query_fraction < _MIN_QUERY_FRACTION:
        return None
    (a, b), (c, d) = compute_jacobians(matrix, query_overlap.mean(axis=0, keepdims=True))[0].tolist()
    mirrored = a * d < b * c
    if mirrored:
        a, c = -a, -c
    angle = math.degrees(math.atan2(c - b, a + d)) % 360
    # A root, so that the table around a photographed sheet costs little, but a crop ranks below its sheet.
    similarity = min(query_fraction, 1) ** 0.25
    return OriginalMatch(page_index, similarity, compute_enclosing_box(overlap), angle, mirrored)


def _measure_agreement(
    repository: PageRepository, page: PageInfo, image: GrayImage, matrix: FloatArray, box: Box
) -> float:
    """Return how well `image` correlates with `box` of the page, or 0 if they show different drawings.

    `matrix` maps the pixels of `image` to page units.
    """
    x0, y0, x1, y1 = np.divide(box, page.page_size * 2).tolist()
    window, region = read_reduced_image(repository, page.id, CORRELATION_SIDE, (x0, y0, x1, y1))
    low, high = np.reshape(region, (2, 2))
    to_window = make_scale_matrix(*window.shape[::-1] / ((high - low) * page.page_size))
    to_window @= make_translation_matrix(*-low * page.page_size)
    cells = correlate_cells(image, window, to_window @ matrix)
    if len(cells.values) < _MIN_CELL_COUNT:
        return 0
    agreement = float(cells.values.mean())
    page_cells = cells._replace(centers=low + cells.centers * (high - low))
    return agreement if min(agreement, _compute_content_agreement(page_cells)) >= _MIN_AGREEMENT else 0


def _compute_content_agreement(cells: CellCorrelations) -> float:
    """Return the lowest mean correlation without the border and wherever the title block may be.

    The centers are fractions of the page. The result is 1 if the query shows little else.
    """
    bounds = (
        (_FRAME_MARGIN, 1 - _FRAME_MARGIN),
        (_TITLE_STRIP_WIDTH, 1 - _FRAME_MARGIN),
        (_FRAME_MARGIN, 1 - _TITLE_STRIP_WIDTH),
    )
    agreement = 1.0
    for (x0, x1), (y0, y1) in product(bounds, repeat=2):
        is_inside = ((cells.centers > (x0, y0)) & (cells.centers < (x1, y1))).all(axis=1)
        if is_inside.sum() >= _MIN_CELL_COUNT:
            agreement = min(agreement, float(cells.values[is_inside].mean()))
    return agreement


def _measure_revision_similarity(query: LocalFeatures, page: LocalFeatures, box: Box) -> float:
    """Return the similarity of two whole sheets whose views may have moved independently, or else 0."""
    x0, y0, x1, y1 = box
    if 2 * (x1 - x0) * (y1 - y0) < math.prod(page.page_size):
        return 0
    match = match_sheets(query, page)
    # The factor ranks such a revision below every page on which one transform fits.
    return _MIN_AGREEMENT * match.similarity if match and match.similarity >= _MIN_REVISION_SIMILARITY else 0

"""Generalized Hough voting: each posting that has the word of a query term votes for one pose."""

import math
from typing import NamedTuple

import numpy as np

from docspot.jit.array_ops import take_rows
from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import LANE_COUNT, load, make_ramp, sqrt, store, to_bitmask
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.page_index.orientation_maps import OrientationMaps, rasterize_levels
from docspot.spotting.page_index.postings import Postings, fill_posting_frames
from docspot.spotting.proposal.orientation_score import score_orientation_match
from docspot.spotting.proposal.pose_nms import LOCATION_RADIUS, MAX_POSES_PER_LOCATION, suppress_poses
from docspot.spotting.template.model import Template
from docspot.spotting.template.query_terms import FRAME_STRETCH, QueryTerms
from docspot.spotting.verification.edge_search import to_int64
from docspot.utils.array_types import FloatArray, IntArray
from docspot.vectorization.pair_features import FRAME_COS, FRAME_HANDEDNESS, FRAME_SIN, FRAME_X, FRAME_Y

# Thresholds on the orientation score.
MIN_SCORE = 0.72  # at a likely size, and at larger ones, whose votes err if the line width is the crop's
MIN_CLEAN_SCORE = 0.86  # at smaller sizes and in text, where only clean instances are searched for
TEXT_SCORE_INCREMENT = 0.04  # added in text
SMALL_SYMBOL_SIZE = 36.0  # pixels; below this effective size the score discriminates poorly
SMALL_SYMBOL_SCORE_INCREMENT = 0.12  # added at size 0, falling linearly to 0 at SMALL_SYMBOL_SIZE
MAX_SCORE_THRESHOLD = 0.97

TEXT_PENALTY = 0.4  # how far a point counts as missing if it lies on text, as a tag in the crop does
CLEAN_TERM_COUNT = 64  # a clean instance's best pairs are intact, so this many query terms find it
SNAP_TOLERANCE = 0.35  # a pose this close to an axis-aligned one at the crop's scale is also tried as that
MAX_SNAP_SCORE = 0.99  # unless it has this score
TERM_RANK_COST = 0.03  # added to the cost for the last query term; better terms give more accurate poses


class PoseCandidates(NamedTuple):
    """The proposed poses, best first."""

    poses: FloatArray  # shape (N, 6), in page pixels
    scores: FloatArray  # shape (N,): the orientation score, less the query term's rank cost
    vote_counts: IntArray  # shape (N,)
    location_ids: IntArray  # shape (N,): poses with one id are alternatives for the same page foreground


class _VotingParameters(NamedTuple):
    """The scalar inputs of the kernels. The first two are in template pixels, other sizes in page pixels."""

    template_size: float
    effective_size: float
    crop_size: float
    min_likely_size: float
    max_likely_size: float
    min_possible_size: float
    max_possible_size: float
    threshold_relaxation: float


def propose_poses(
    template: Template,
    page: IndexedPage,
    likely_sizes: tuple[float, float],
    possible_sizes: tuple[float, float],
    threshold_relaxation: float = 0.0,
) -> PoseCandidates:
    """Return the distinct poses at which the page's line orientations match the template's.

    Cluttered instances are searched for within `likely_sizes`, and clean ones also within `possible_sizes`.
    Each is a range of the symbol's longer side in page pixels. An instance that was classified as text is
    isolated, so it counts as clean. `threshold_relaxation` lowers every threshold on the orientation score.
    """
    sizes = template.size, template.effective_size, template.crop_size, *likely_sizes, *possible_sizes
    parameters = _VotingParameters._make([*map(float, sizes), threshold_relaxation])
    return _accumulate_votes(
        template.query_terms,
        template.orientation_points,
        template.symmetries,
        page.postings,
        page.orientation_maps,
        parameters,
    )


@compile_kernel
def _accumulate_votes(
    terms: QueryTerms,
    orientation_points: FloatArray,
    symmetries: FloatArray,
    postings: Postings,
    maps: OrientationMaps,
    parameters: _VotingParameters,
) -> PoseCandidates:
    """Score the pose of every correspondence, and merge the duplicates among those that pass."""
    words, term_frames = terms
    posting_frames = postings.frames
    fill_posting_frames(postings, words)
    correspondences, sizes = _find_correspondences(terms, postings, parameters)

    template_size, effective_size = parameters.template_size, parameters.effective_size
    min_size, max_size = np.inf, 0.0
    for size in sizes:
        min_size, max_size = min(min_size, size), max(max_size, size)
    rasterize_levels(
        maps,
        0.999 * effective_size / template_size * min_size,
        1.001 * effective_size / template_size * max_size,
    )

    poses = np.empty((len(correspondences) + 1, 6), np.float32)  # with a scratch row
    costs = np.empty(len(correspondences), np.float32)
    pose_count = 0
    for n in range(len(correspondences)):
        term_index, posting_index, is_text = (
            correspondences[n, 0],
            correspondences[n, 1],
            correspondences[n, 2],
        )
        score = _compute_pose_hypothesis(
            term_frames[term_index],
            posting_frames[:, posting_index],
            is_text,
            sizes[n],
            orientation_points,
            maps,
            parameters,
            poses[pose_count:],
        )
        costs[pose_count] = TERM_RANK_COST * term_index / len(words) - score
        pose_count += score > 0

    clusters = suppress_poses(
        poses[:pose_count],
        costs[:pose_count],
        symmetries,
        LOCATION_RADIUS * template_size,
        to_int64(MAX_POSES_PER_LOCATION),
    )
    scores = take_rows(costs, clusters.indices)
    for n in range(len(scores)):
        scores[n] = -scores[n]
    kept_poses = take_rows(poses, clusters.indices)
    return PoseCandidates(kept_poses, scores, clusters.support_counts, clusters.location_ids)


@compile_kernel
def _find_correspondences(
    terms: QueryTerms, postings: Postings, parameters: _VotingParameters
) -> tuple[IntArray, FloatArray]:
    """Match each query term with the postings that have its word and imply a symbol size in range.

    Returns:
        Shape (C, 3): the term's index, the posting's index, and 1 if the posting is text.
        Shape (C,): the implied size of the symbol in page pixels.
    """
    words, term_frames = terms
    key_offsets, frames = postings.key_offsets, postings.frames
    capacity = LANE_COUNT
    for word in words:
        capacity += key_offsets[2 * word + 2] - key_offsets[2 * word]
    correspondences = np.empty((capacity, 3), np.int32)
    sizes = np.empty(capacity, np.float32)
    lane_sizes = np.empty(LANE_COUNT, np.float32)
    count = 0
    for term_index, word in enumerate(words):
        is_top_term = term_index < CLEAN_TERM_COUNT
        term_span = math.hypot(term_frames[term_index, FRAME_COS], term_frames[term_index, FRAME_SIN])
        size_per_span = parameters.template_size / term_span
        min_size, max_size = parameters.min_likely_size, parameters.max_likely_size
        if is_top_term:
            min_size = min(parameters.min_possible_size, min_size)
            max_size = max(parameters.max_possible_size, max_size)
        text_start = key_offsets[2 * word + 1]
        stop = key_offsets[2 * word + 1 + is_top_term]  # only the top terms are matched with text
        for start in range(key_offsets[2 * word], stop, LANE_COUNT):
            cos = load(frames, FRAME_COS * frames.shape[1] + start)
            sin = load(frames, FRAME_SIN * frames.shape[1] + start)
            size = sqrt(cos * cos + sin * sin) * size_per_span
            store(lane_sizes, 0, size)
            in_range = to_bitmask((size > min_size) & (size < max_size) & (make_ramp(start) < stop))
            for lane in range(LANE_COUNT):  # branchless, because the branch would be unpredictable
                sizes[np.uint64(count)] = lane_sizes[lane]
                row = correspondences[np.uint64(count)]
                row[0], row[1], row[2] = term_index, start + lane, start + lane >= text_start
                count += in_range >> lane & 1
    return correspondences[:count], sizes[:count]


@compile_inline_kernel
def _compute_pose_hypothesis(
    term_frame: FloatArray,
    posting_frame: FloatArray,
    is_text: int,
    size: float,
    orientation_points: FloatArray,
    maps: OrientationMaps,
    parameters: _VotingParameters,
    poses: FloatArray,
) -> float:
    """Write the pose of one correspondence to `poses[0]`, and return its score, or 0 if it is rejected.

    `size` is the implied symbol size in page pixels, and `poses[1]` is scratch space. A similarity transform
    is a complex number, whose angle is the rotation and whose magnitude is the scale.
    """
    template_size, crop_size = parameters.template_size, parameters.crop_size
    is_likely = size > parameters.min_likely_size
    effective_size = size * parameters.effective_size / template_size
    text_penalty = 0.0 if is_text else TEXT_PENALTY
    min_score = (MIN_SCORE if is_likely and not is_text else MIN_CLEAN_SCORE) + TEXT_SCORE_INCREMENT * is_text
    min_score += SMALL_SYMBOL_SCORE_INCREMENT * max(1 - effective_size / SMALL_SYMBOL_SIZE, 0.0)
    min_score = min(min_score, MAX_SCORE_THRESHOLD) - parameters.threshold_relaxation

    handedness = np.float64(term_frame[FRAME_HANDEDNESS] * posting_frame[FRAME_HANDEDNESS])
    squared_span = np.float64(term_frame[FRAME_COS] ** 2 + term_frame[FRAME_SIN] ** 2)
    similarity = complex(posting_frame[FRAME_COS], posting_frame[FRAME_SIN])
    similarity *= complex(
        term_frame[FRAME_COS] / squared_span, -handedness * term_frame[FRAME_SIN] / squared_span
    )
    _write_pose(poses[0], similarity, handedness, term_frame, posting_frame)
    score = score_orientation_match(
        poses[0], effective_size, orientation_points, maps, text_penalty, min_score
    )

    # A small pair gives an inaccurate pose, and most instances are axis-aligned and have the crop's size.
    is_horizontal = abs(similarity.real) > abs(similarity.imag)
    snapped = complex(np.sign(similarity.real), 0) if is_horizontal else complex(0, np.sign(similarity.imag))
    snapped *= crop_size / template_size
    squared_distance = (similarity.real - snapped.real) ** 2 + (similarity.imag - snapped.imag) ** 2
    if score < MAX_SNAP_SCORE and squared_distance < (SNAP_TOLERANCE * crop_size / template_size) ** 2:
        _write_pose(poses[1], snapped, handedness, term_frame, posting_frame)
        snapped_score = score_orientation_match(
            poses[1], effective_size, orientation_points, maps, text_penalty, min_score
        )
        if snapped_score > score:
            score = snapped_score
            _write_pose(poses[0], snapped, handedness, term_frame, posting_frame)
    return score


@compile_inline_kernel
def _write_pose(
    pose: FloatArray,
    similarity: complex,
    handedness: float,
    term_frame: FloatArray,
    posting_frame: FloatArray,
) -> None:
    """Write the pose with this similarity and handedness that maps the term's origin to the posting's."""
    a, b = similarity.real, -handedness * similarity.imag
    c, d = similarity.imag, handedness * similarity.real
    stretch = term_frame[FRAME_STRETCH]
    pose[0], pose[1], pose[2] = (
        a * stretch,
        b / stretch,
        posting_frame[FRAME_X] - a * term_frame[FRAME_X] - b * term_frame[FRAME_Y],
    )
    pose[3], pose[4], pose[5] = (
        c * stretch,
        d / stretch,
        posting_frame[FRAME_Y] - c * term_frame[FRAME_X] - d * term_frame[FRAME_Y],
    )

"""Turns the pairs of a crop into query terms: a word, and the local frame that turns a match into a pose.

An instance is never vectorized exactly as the crop is, so the query is expanded. The crop is vectorized at
several scales, its nodes are jittered, and the vocabulary gives the likely words of each resulting pair. The
terms that are kept occur most often, come from large pairs with a high weight, and cover the symbol.
"""

import math
from typing import NamedTuple

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.spotting.template.foreground import LEAD_WEIGHT
from docspot.spotting.template.preprocessing import (
    PreprocessedCrop,
    compute_vectorization_scale,
    find_border_endpoints,
    vectorize_crop,
)
from docspot.utils.array_types import FloatArray, IntArray
from docspot.utils.image import sample_at_points
from docspot.vectorization.neighbors import link_neighbors
from docspot.vectorization.node_table import (
    ANGLE,
    COLUMN_COUNT,
    KIND,
    LENGTH,
    SEGMENT,
    WIDTH,
    compute_directions,
    scale_nodes,
)
from docspot.vectorization.pair_features import FRAME_COS, FRAME_HANDEDNESS, FRAME_SIN, describe_pairs
from docspot.vocabulary.vocabulary import Vocabulary

FRAME_STRETCH = 5  # the column of `QueryTerms.frames` that follows those of `describe_pairs`

# For each vectorization: the crop's stroke width in pixels, and the assumed page's as a fraction of it.
VECTORIZATION_SETTINGS = (2.2, 1.0), (3.2, 1.0), (3.2, 0.5), (4.5, 0.8)
SMALL_CROP_SIZE = 64  # pixels of the user's image; a smaller crop's nodes depend much on the pixel grid
# Further vectorizations of a small crop: the scale, and the assumed page's stroke width in pixels at it.
SMALL_CROP_SETTINGS = (1.0, 2.0), (2.0, 2.5), (2.0, 4.0)
# For each jittered variant, x is multiplied and y divided by this factor, since drafters stretch symbols.
STRETCH_FACTORS = np.array((1.0,) * 8 + (1.11, 1 / 1.11) * 2 + (1.25, 1 / 1.25))
ENDPOINT_JITTER = 0.3  # stroke widths; the standard deviation of a segment's endpoint
NEIGHBOR_COUNT = 6  # more than on a page, where clutter may hide a nearer neighbour
WORDS_PER_PAIR = 2
MAX_PAIRS_PER_VECTORIZATION = 70
MAX_QUERY_TERMS = 300
MIN_RELATIVE_WEIGHT = 0.01  # of a query term, relative to the best one
MERGE_POSITION_TOLERANCE = 0.07  # fraction of the symbol's size
MERGE_AXIS_TOLERANCE = 0.14  # fraction of the pair's span
DIVERSITY_RADIUS = 0.15  # fraction of the symbol's size
DIVERSITY_DISCOUNT = 0.9  # multiplies a term's weight for each selected term within that radius


class QueryTerms(NamedTuple):
    """The terms that are looked up in a page's postings, best first."""

    words: IntArray  # shape (Q,)
    frames: FloatArray  # shape (Q, 6): the frame in pixels of the stretched template, then the stretch factor


def build_query_terms(
    crop: PreprocessedCrop,
    foreground_weights: FloatArray,
    vocabulary: Vocabulary,
    center: FloatArray,
    scale: float,
    size: float,
) -> QueryTerms:
    """Return the query terms of a crop.

    The symbol's `center` and `size` are in crop pixels, and `scale` is template pixels per crop pixel.
    """
    nodes, pairs, pair_weights = _select_pairs(crop, foreground_weights, size)
    variant_count = len(STRETCH_FACTORS)
    jittered_nodes = _jitter_nodes(crop, nodes, center, size).reshape(-1, COLUMN_COUNT)
    jittered_pairs = (pairs + len(nodes) * np.arange(variant_count)[:, None, None]).reshape(-1, 2)
    features, frames = describe_pairs(jittered_nodes, jittered_pairs)
    frames = np.column_stack([frames, np.repeat(STRETCH_FACTORS, len(pairs))])
    words, probabilities = vocabulary.rank_words(features, WORDS_PER_PAIR)
    weights = (np.tile(pair_weights, variant_count)[:, None] * probabilities).ravel()

    order = np.lexsort((-weights, words.ravel()))
    words = words.ravel()[order].astype(np.int64)
    frames = frames[order // WORDS_PER_PAIR]
    weights = weights[order]
    _merge_duplicate_terms(words, frames, weights, size)
    eligible = np.flatnonzero(weights > MIN_RELATIVE_WEIGHT * weights.max(initial=0))
    selected = eligible[_select_diverse_terms(frames[eligible], weights[eligible], size)]
    template_frames = frames[selected] * [scale, scale, scale, scale, 1, 1]
    return QueryTerms(words[selected], template_frames.astype(np.float32))


def _list_vectorizations(crop: PreprocessedCrop) -> list[tuple[float, float]]:
    """Return the `scale` and `page_stroke_width` of each call of `vectorize_crop`."""
    settings = []
    for target_width, page_fraction in VECTORIZATION_SETTINGS:
        scale = compute_vectorization_scale(crop.foreground, crop.stroke_width, target_width)
        settings.append((scale, scale * crop.stroke_width * page_fraction))
    if crop.size < SMALL_CROP_SIZE * crop.scale:
        settings += [(scale / crop.scale, stroke_width) for scale, stroke_width in SMALL_CROP_SETTINGS]
    return settings


def _select_pairs(
    crop: PreprocessedCrop, foreground_weights: FloatArray, size: float
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Select the large pairs with a high foreground weight from every vectorization.

    Returns:
        The nodes that they use; the pairs, with shape (P, 2); and the pairs' weights, with shape (P,).
    """
    all_nodes, all_pairs, all_weights = [], [], []
    node_count = 0
    for scale, page_stroke_width in _list_vectorizations(crop):
        nodes = vectorize_crop(
            crop.foreground, crop.stroke_width, scale, page_stroke_width, detect_text=False
        )
        pairs = link_neighbors(scale_nodes(nodes, scale), NEIGHBOR_COUNT)
        _, frames = describe_pairs(nodes, pairs)
        spans = np.hypot(frames[:, FRAME_COS], frames[:, FRAME_SIN])
        node_weights = _compute_node_weights(foreground_weights, nodes)
        weights = np.minimum(spans / (0.7 * size), 1) ** 1.5 * node_weights[pairs].prod(axis=1)
        best = np.argsort(-weights, kind="stable")[:MAX_PAIRS_PER_VECTORIZATION]
        all_nodes.append(nodes)
        all_pairs.append(pairs[best] + node_count)
        all_weights.append(weights[best])
        node_count += len(nodes)
    used_nodes, pairs = np.unique(np.concatenate(all_pairs), return_inverse=True)
    return np.concatenate(all_nodes)[used_nodes], pairs.reshape(-1, 2), np.concatenate(all_weights)


def _compute_node_weights(foreground_weights: FloatArray, nodes: FloatArray) -> FloatArray:
    """Return the mean foreground weight along each segment, and around the outline of each other node."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)[:, None]
    directions = compute_directions(nodes)
    is_segment = nodes[:, KIND] == SEGMENT
    major_axes = directions * nodes[:, LENGTH, None] * np.where(is_segment, 0.35, 0.47)[:, None]
    minor_axes = directions[:, ::-1] * [-1, 1] * np.where(is_segment, 0, 0.47 * nodes[:, WIDTH])[:, None]
    outlines = (
        nodes[:, None, :2] + major_axes[:, None] * np.cos(angles) + minor_axes[:, None] * np.sin(angles)
    )
    means = sample_at_points(foreground_weights, outlines).mean(axis=1)
    is_reliable = is_segment & (means > 0.7 * LEAD_WEIGHT)  # which includes leads
    return np.where(is_reliable, np.maximum(means, 0.7), means)


def _jitter_nodes(crop: PreprocessedCrop, nodes: FloatArray, center: FloatArray, size: float) -> FloatArray:
    """Return a jittered variant of `nodes` for each of `STRETCH_FACTORS`, relative to `center`.

    In three of four variants, segments that cross the crop's border are extended. Positions and axes are
    complex numbers here. The result has shape (variants, N, COLUMN_COUNT).
    """
    generator = np.random.default_rng(0)
    shape = len(STRETCH_FACTORS), len(nodes)
    sigma = min(ENDPOINT_JITTER * crop.stroke_width, 0.02 * size) + 0.004 * size
    is_segment = nodes[:, KIND] == SEGMENT
    directions = np.exp(1j * nodes[:, ANGLE])

    # These arrays have shape (2, variants, N), with the first axis for the two endpoints.
    axial_noise, lateral_noise = generator.normal(0, sigma, (2, 2, *shape))
    is_on_border = (find_border_endpoints(nodes, crop.mask) & is_segment[:, None]).T[:, None]
    is_extended = is_on_border * (np.arange(shape[0]) % 4 > 0)[:, None]
    half_lengths = nodes[:, LENGTH] / 2 + 1.15 * axial_noise + is_extended * 2 * size

    rotations = np.exp(0.6j * (lateral_noise[1] - lateral_noise[0]) / nodes[:, LENGTH])
    shifts = directions * (half_lengths[1] - half_lengths[0] + 0.6j * lateral_noise.sum(axis=0)) / 2
    centers = _stretch_vectors((nodes[:, :2] - center) @ [1, 1j] + shifts)
    lengths = np.maximum(half_lengths.sum(axis=0), 0.5)
    widths = np.clip(nodes[:, WIDTH] + generator.normal(0, sigma, shape), 0, lengths) * ~is_segment

    # The axes of a stretched ellipse follow from its new second moments.
    major_axes = _stretch_vectors(directions * rotations * lengths)
    minor_axes = _stretch_vectors(1j * directions * rotations * widths)
    anisotropy = major_axes**2 + minor_axes**2
    moment_sum = abs(major_axes) ** 2 + abs(minor_axes) ** 2
    lengths, widths = np.sqrt(np.abs([moment_sum + abs(anisotropy), moment_sum - abs(anisotropy)]) / 2)
    kinds = np.broadcast_to(nodes[:, KIND], shape)
    columns = [centers.real, centers.imag, np.angle(anisotropy) / 2, lengths, widths, kinds, 0 * kinds]
    return np.stack(columns, -1).astype(np.float32)


def _stretch_vectors(vectors: FloatArray) -> FloatArray:
    """Apply each of `STRETCH_FACTORS` to its row of complex `vectors`."""
    return vectors.real * STRETCH_FACTORS[:, None] + 1j * vectors.imag / STRETCH_FACTORS[:, None]


@compile_kernel
def _merge_duplicate_terms(words: IntArray, frames: FloatArray, weights: FloatArray, size: float) -> None:
    """Merge, in place, the terms that have the same word and nearly the same frame.

    The terms are sorted by word. The first of each group gets the total weight and the weighted mean frame,
    and the others get the weight 0.
    """
    for i in range(len(words)):
        span = math.hypot(frames[i, FRAME_COS], frames[i, FRAME_SIN])
        for j in range(i + 1, len(words)):
            if words[j] != words[i] or weights[i] == 0:
                break
            is_duplicate = (
                frames[j, FRAME_HANDEDNESS] == frames[i, FRAME_HANDEDNESS]
                and frames[j, FRAME_STRETCH] == frames[i, FRAME_STRETCH]
            )
            for k in range(FRAME_HANDEDNESS):
                tolerance = MERGE_POSITION_TOLERANCE * size if k < FRAME_COS else MERGE_AXIS_TOLERANCE * span
                is_duplicate = is_duplicate and abs(frames[j, k] - frames[i, k]) < tolerance
            if is_duplicate:
                weights[i] += weights[j]
                for k in range(FRAME_HANDEDNESS):
                    frames[i, k] += (frames[j, k] - frames[i, k]) * weights[j] / weights[i]
                weights[j] = 0


@compile_kernel
def _select_diverse_terms(frames: FloatArray, weights: FloatArray, size: float) -> IntArray:
    """Return the indices of the best terms, and overwrite `weights`.

    Each selected term discounts those near it, because clutter corrupts all the pairs in a neighbourhood.
    """
    selected = np.empty(min(MAX_QUERY_TERMS, len(weights)), np.int64)
    for n in range(len(selected)):
        selected[n] = best = np.argmax(weights)
        for j in range(len(weights)):
            squared_distance = (frames[j, 0] - frames[best, 0]) ** 2 + (frames[j, 1] - frames[best, 1]) ** 2
            is_near = squared_distance < (DIVERSITY_RADIUS * size) ** 2
            if is_near and frames[j, FRAME_STRETCH] == frames[best, FRAME_STRETCH]:
                weights[j] *= DIVERSITY_DISCOUNT
        weights[best] = -1
    return selected

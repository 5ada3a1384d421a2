"""An inverted index of local features, which shortlists the pages that may register with a query.

A feature's word is the signs of 20 low-frequency coefficients of its descriptor, so no vocabulary is
trained. Its signature, one bit per descriptor bin, rejects the chance matches of a word (Hamming embedding,
Jegou et al., 2008). Stored words and signatures are a format: do not change the constants that define them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from docspot.registration.features import DESCRIPTOR_SHAPE, LocalFeatures
from docspot.utils.array_types import Array, FloatArray, IntArray

# Row frequency, column frequency and orientation harmonic; a negative harmonic is a sine. These coefficients
# have zero mean on drawings, and vary least between two images of one drawing.
_WORD_COEFFICIENTS = (
    (0, 3, 1), (1, 0, 2), (0, 0, -1), (0, 1, 2), (1, 0, 0), (2, 0, -1), (3, 0, -1), (2, 3, 1), (3, 2, -1),
    (0, 0, -2), (1, 0, -2), (1, 1, 1), (1, 1, -2), (0, 1, -2), (1, 2, 1), (1, 0, 1), (0, 1, -1), (1, 1, 0),
    (0, 2, -1), (2, 2, -1),
)  # fmt: skip
_FLIPPED_BIT_COUNT = 4  # a query also probes every combination of this many least certain bits
MAX_POSTINGS_PER_WORD = 256  # a more frequent word is boilerplate; skipping it keeps a query's time constant
_MAX_HAMMING_DISTANCE = 24  # of 128 bits; two images of one feature rarely differ by more
_HAMMING_SCALE = 14  # bits; a match at this distance has the weight 1 / e
_SIZE_OCTAVE_COUNT = 12  # the smallest encoded keypoint size is the page's side over 2 ** 12


class HashedFeatures(NamedTuple):
    """What an index stores of N features."""

    words: Array  # shape (N,), uint32 below 2 ** 20
    signatures: Array  # shape (N, 2), uint64
    poses: Array  # shape (N, 4), uint8; see `encode_poses`


class QueryWords(NamedTuple):
    """The words that the N features of a query look up, as W probes in ascending order."""

    words: Array  # shape (W,), uint32
    feature_indices: IntArray  # shape (W,)
    signatures: Array  # shape (N, 2), uint64


class WordMatches(NamedTuple):
    """M pairs of a query feature and an indexed feature with a similar descriptor."""

    feature_indices: IntArray  # shape (M,); in the query
    page_indices: IntArray  # shape (M,)
    poses: Array  # shape (M, 4), uint8; of the indexed feature
    weights: FloatArray  # shape (M,); 1 for equal signatures


def hash_features(features: LocalFeatures) -> HashedFeatures:
    """Return the word, the signature and the quantized pose of each feature."""
    words = _pack_signs(_project_descriptors(features))
    return HashedFeatures(words, _compute_signatures(features), encode_poses(features))


def compute_query_words(features: LocalFeatures) -> QueryWords:
    """Return each feature's word and its variants."""
    probes = _list_probed_words(features)
    order = np.argsort(probes, axis=None)
    return QueryWords(probes.ravel()[order], order // probes.shape[1], _compute_signatures(features))


@dataclass(frozen=True, eq=False)
class FeatureIndex:
    """P postings, sorted by word. The arrays may be memory-mapped: a query reads only its words' ranges."""

    words: Array  # shape (P,), uint32
    signatures: Array  # shape (P, 2), uint64
    poses: Array  # shape (P, 4), uint8
    page_indices: Array  # shape (P,), uint32
    page_count: int

    @classmethod
    def build(cls, pages: Iterable[HashedFeatures]) -> Self:
        """Index `pages`, which are then identified by their position."""
        pages = list(pages)
        words = np.concatenate([np.empty(0, np.uint32), *(page.words for page in pages)])
        signatures = np.concatenate([np.empty((0, 2), np.uint64), *(page.signatures for page in pages)])
        poses = np.concatenate([np.empty((0, 4), np.uint8), *(page.poses for page in pages)])
        page_indices = np.repeat(np.arange(len(pages), dtype=np.uint32), [len(page.words) for page in pages])
        order = np.argsort(words, kind="stable")
        return cls(words[order], signatures[order], poses[order], page_indices[order], len(pages))

    def score_pages(self, query: LocalFeatures, *, allow_mirror: bool = True) -> FloatArray:
        """Return each page's similarity to `query`, shape (page_count,). Only the order is meaningful."""
        scores = self._sum_votes(query)
        return np.maximum(scores, self._sum_votes(query.mirror())) if allow_mirror else scores

    def find_matches(self, query: QueryWords) -> WordMatches:
        """Return the postings that share a word with a feature of `query`, and have a similar signature."""
        starts = np.searchsorted(self.words, query.words)
        lengths = np.searchsorted(self.words, query.words, side="right") - starts
        lengths[lengths > MAX_POSTINGS_PER_WORD] = 0
        postings = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        feature_indices = np.repeat(query.feature_indices, lengths)
        differences = self.signatures.take(postings, axis=0) ^ query.signatures.take(feature_indices, axis=0)
        distances = np.bitwise_count(differences[:, 0]) + np.bitwise_count(differences[:, 1])
        rows = np.flatnonzero(distances <= _MAX_HAMMING_DISTANCE)
        postings = postings[rows]
        return WordMatches(
            feature_indices[rows],
            self.page_indices[postings].astype(int),
            self.poses.take(postings, axis=0),
            np.exp(-np.square(distances[rows] / _HAMMING_SCALE)),
        )

    def _sum_votes(self, query: LocalFeatures) -> FloatArray:
        feature_indices, page_indices, _, weights = self.find_matches(compute_query_words(query))
        rows = np.argsort(-weights, kind="stable")
        # A query feature votes once for a page, and a feature that many pages share counts less for each.
        keys = feature_indices[rows] * self.page_count + page_indices[rows]
        rows = rows[np.unique(keys, return_index=True)[1]]
        feature_totals = np.bincount(feature_indices[rows], weights[rows])
        votes = weights[rows] ** 2 / feature_totals[feature_indices[rows]]
        return np.bincount(page_indices[rows], votes, self.page_count).astype(float)


def encode_poses(features: LocalFeatures) -> Array:
    """Return x, y, the logarithm of the size and the angle in 8 bits each, shape (N, 4)."""
    side = max(features.page_size)
    size_fractions = -np.log2(features.sizes.clip(1e-9) / side) / _SIZE_OCTAVE_COUNT
    fractions = np.column_stack([features.points / side, size_fractions, features.angles / (2 * np.pi) % 1])
    return np.asarray((256 * fractions).clip(0, 255), np.uint8)


def decode_poses(poses: Array) -> tuple[Array, Array]:
    """Return complex positions, and complex logarithms of size and angle. The page's longer side is 1."""
    xs, ys, size_fractions, turns = ((poses + np.float32(0.5)) / 256).T
    return xs + 1j * ys, -size_fractions * math.log(2**_SIZE_OCTAVE_COUNT) + 2j * math.pi * turns


@cache
def _build_projection() -> FloatArray:
    """Return the unit basis vectors of _WORD_COEFFICIENTS, shape (128, 20)."""
    rows, columns, orientations = np.indices(DESCRIPTOR_SHAPE).reshape(3, -1)
    basis = np.array(
        [
            np.cos(np.pi * row_frequency * (rows + 0.5) / 4)
            * np.cos(np.pi * column_frequency * (columns + 0.5) / 4)
            * (np.sin if harmonic < 0 else np.cos)(np.pi * abs(harmonic) * orientations / 4)
            for row_frequency, column_frequency, harmonic in _WORD_COEFFICIENTS
        ]
    ).T
    # Integer weights make each sign exact, and so equal on every machine.
    return np.asarray(np.round(1024 * basis / np.linalg.norm(basis, axis=0)), np.float32)


def _project_descriptors(features: LocalFeatures) -> FloatArray:
    return features.descriptors.astype(np.float32) @ _build_projection()


def _pack_signs(coefficients: FloatArray) -> Array:
    return np.asarray((coefficients > 0) @ (1 << np.arange(len(_WORD_COEFFICIENTS))), np.uint32)


def _compute_signatures(features: LocalFeatures) -> Array:
    return np.ascontiguousarray(np.packbits(features.descriptors >= 2, axis=1)).view("<u8")


def _list_probed_words(features: LocalFeatures) -> IntArray:
    """Return each feature's word and its variants, shape (N, 16)."""
    coefficients = _project_descriptors(features)
    uncertain_bits = np.argsort(np.abs(coefficients), axis=1)[:, :_FLIPPED_BIT_COUNT]
    flip_masks = (1 << uncertain_bits) @ np.array(list(product((0, 1), repeat=_FLIPPED_BIT_COUNT))).T
    return np.asarray(_pack_signs(coefficients)[:, None] ^ flip_masks, np.uint32)

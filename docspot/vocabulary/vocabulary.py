"""A vocabulary: learned once, saved as a small model file, and applied to every pair."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from docspot.errors import BadIndex, DocspotError
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.serialization import pack_arrays, unpack_arrays
from docspot.vocabulary.naive_bayes import COST_UNITS_PER_NAT, MAX_FEATURES, MAX_WORDS, NaiveBayesModel

_MAGIC = b"docspot vocabulary\n"
_FORMAT_VERSION = 1

# The names of the arrays in a model file. Users' files and indexes contain them, so they must not change.
_BIN_EDGES_KEY = "borders"
_IS_SYMBOLIC_KEY = "symbolic"
_CATEGORIES_KEY = "kinds"
_CATEGORY_STARTS_KEY = "starts"
_PRIOR_COSTS_KEY = "prior"
_LIKELIHOOD_COSTS_KEY = "costs"

_MIN_POSTERIOR_WORDS = 8  # posteriors are normalized over at least this many words; the rest are negligible
_INVALID_MODEL_HINT = "Make one with `docspot learn`."


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Assigns words to 2-node subgraphs, each described by one row of features. NaN is a missing feature."""

    model: NaiveBayesModel

    @staticmethod
    def learn(
        features: FloatArray, symbolic: BoolArray, *, max_words: int = 2048, seed: int = 0
    ) -> Vocabulary:
        """Learn a vocabulary from unlabeled `features`, of shape (N, D).

        `symbolic`, of shape (D,), is True for the columns that hold small integer codes.
        """
        from docspot.vocabulary.training import train_model  # slow to import, and never needed by a search

        if not (len(features) and 0 < features.shape[1] <= MAX_FEATURES and 0 < max_words <= MAX_WORDS):
            raise ValueError(
                f"expected rows of 1 to {MAX_FEATURES} features and max_words from 1 to {MAX_WORDS}, "
                f"got shape {features.shape} and max_words={max_words}"
            )
        model = train_model(features, np.asarray(symbolic, bool), max_words, seed)
        # The round trip gives the arrays the same layout and flags as those of a loaded model.
        return Vocabulary.from_bytes(Vocabulary(model).to_bytes())

    @property
    def size(self) -> int:
        """The number of words."""
        return len(self.model.prior_costs)

    @property
    def feature_count(self) -> int:
        """The number of features in a row."""
        return len(self.model.is_symbolic)

    def assign_words(self, features: FloatArray) -> IntArray:
        """Return the most probable word for each row of `features`, shape (N,)."""
        return self.model.rank_words(features, 1)[0][:, 0]

    def rank_words(self, features: FloatArray, k: int) -> tuple[IntArray, FloatArray]:
        """Return the `k` most probable words for each row, best first, and their posteriors, each (N, k).

        A row with fewer than `k` possible words is padded with other words, at posterior 0.
        """
        words, costs = self.model.rank_words(features, max(k, _MIN_POSTERIOR_WORDS))
        weights = np.exp((costs[:, :1] - costs) / COST_UNITS_PER_NAT)
        return words[:, :k], (weights / weights.sum(axis=1, keepdims=True))[:, :k]

    def to_bytes(self) -> bytes:
        """Serialize to the contents of a model file."""
        arrays = {
            _BIN_EDGES_KEY: self.model.bin_edges,
            _IS_SYMBOLIC_KEY: self.model.is_symbolic,
            _CATEGORIES_KEY: self.model.categories,
            _CATEGORY_STARTS_KEY: self.model.category_starts,
            _PRIOR_COSTS_KEY: self.model.prior_costs,
            _LIKELIHOOD_COSTS_KEY: self.model.likelihood_costs,
        }
        return _MAGIC + bytes([_FORMAT_VERSION]) + zlib.compress(pack_arrays(arrays))

    @staticmethod
    def from_bytes(blob: bytes, name: str = "The model") -> Vocabulary:
        """Deserialize the result of `to_bytes`. Error messages refer to `blob` as `name`."""
        if not blob.startswith(_MAGIC) or len(blob) == len(_MAGIC):
            raise BadIndex(f"{name} is not a docspot model. {_INVALID_MODEL_HINT}")
        if (version := blob[len(_MAGIC)]) != _FORMAT_VERSION:
            raise BadIndex(
                f"{name} has model format {version}, and this docspot reads {_FORMAT_VERSION}. "
                f"{_INVALID_MODEL_HINT}"
            )
        try:
            arrays = unpack_arrays(zlib.decompress(blob[len(_MAGIC) + 1 :]))
            model = NaiveBayesModel(
                bin_edges=arrays[_BIN_EDGES_KEY],
                is_symbolic=arrays[_IS_SYMBOLIC_KEY],
                categories=arrays[_CATEGORIES_KEY],
                category_starts=arrays[_CATEGORY_STARTS_KEY],
                prior_costs=arrays[_PRIOR_COSTS_KEY],
                likelihood_costs=arrays[_LIKELIHOOD_COSTS_KEY],
            )
        except zlib.error, KeyError, ValueError, TypeError:
            raise BadIndex(f"{name} is damaged. {_INVALID_MODEL_HINT}") from None
        return Vocabulary(model)

    def save(self, path: str | Path) -> None:
        """Write a model file."""
        try:
            Path(path).write_bytes(self.to_bytes())
        except OSError as error:
            raise DocspotError(f"{path} cannot be written ({error.strerror}). Choose another path.") from None

    @staticmethod
    def load(path: str | Path) -> Vocabulary:
        """Read a model file."""
        try:
            return Vocabulary.from_bytes(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise BadIndex(f"{path} cannot be opened ({error.strerror}). Check the path.") from None


def is_model_file(path: Path) -> bool:
    """Return whether `path` starts with the magic bytes of a model file of any version."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC

import subprocess
import sys
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from docspot.errors import BadIndex
from docspot.resources import DEFAULT_MODEL_PATH
from docspot.utils.serialization import pack_arrays, unpack_arrays
from docspot.vocabulary.naive_bayes import assign_bins
from docspot.vocabulary.vocabulary import Vocabulary

SYMBOLIC = np.array([True, False, False, False, False])


def make_pair_features(count, seed):
    """Return rows of one of three categories, and four values: each near 0.5 or 1, or uniformly random."""
    rng = np.random.default_rng(seed)
    peaks = rng.choice([0.5, 1], (count, 4)) + rng.normal(0, 0.005, (count, 4))
    numeric_values = np.where(rng.random((count, 4)) < 0.4, peaks, rng.random((count, 4)))
    return np.column_stack([rng.integers(3, size=count), numeric_values])


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.learn(make_pair_features(20_000, 0), SYMBOLIC, max_words=200)


def test_learn_creates_balanced_compact_words_of_one_category(vocabulary):
    features = make_pair_features(20_000, 1)
    words = vocabulary.assign_words(features)
    counts = np.bincount(words)
    assert vocabulary.size == 200 and counts.max() < 5 * counts.mean()
    deviations = np.array([features[words == word].std(axis=0) for word in np.unique(words)])
    assert deviations[:, 0].max() == 0 and deviations[:, 1:].mean() < 0.13


def test_rank_words_includes_word_of_noisy_instance(vocabulary):
    features = make_pair_features(5000, 2)
    noisy = features + np.random.default_rng(3).normal(0, 0.04, features.shape) * ~SYMBOLIC
    top_words, posteriors = vocabulary.rank_words(features, 3)
    assert (top_words == vocabulary.assign_words(noisy)[:, None]).any(axis=1).mean() > 0.97
    assert (np.diff(posteriors) <= 0).all() and 0.9 < posteriors.sum(axis=1).mean() <= 1


def test_assign_words_gives_one_word_to_all_values_of_a_peak(vocabulary):
    jitter = np.random.default_rng(4).uniform(-0.03, 0.03, (500, 5)) * ~SYMBOLIC
    assert len(set(vocabulary.assign_words(jitter + np.array([1, 0.5, 1, 0.5, 0.5])))) == 1


def test_learn_finds_number_of_separated_clusters():
    rng = np.random.default_rng(5)
    labels = rng.integers(5, size=3000)
    features = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [0.4, 0.6]])[labels] + rng.normal(
        0, 0.008, (3000, 2)
    )
    learned = Vocabulary.learn(features, np.zeros(2, bool))
    assert learned.size == len(set(zip(labels, learned.assign_words(features), strict=True))) == 5


def test_rank_words_matches_reference_with_missing_values(vocabulary):
    model = vocabulary.model
    features = make_pair_features(300, 6)
    features[np.random.default_rng(7).random(features.shape) < 0.1] = np.nan
    columns = zip(model.bin_edges, features.T, strict=True)
    bins = np.column_stack(
        [
            np.where(np.isnan(x), np.isfinite(edges).sum() + 1, np.searchsorted(edges, x))
            for edges, x in columns
        ]
    )
    assert_array_equal(assign_bins(features, model.bin_edges), bins)
    total_costs = model.likelihood_costs[np.arange(5), bins].sum(axis=1) + model.prior_costs
    word_categories = np.repeat(np.arange(3), np.diff(model.category_starts))
    total_costs[(word_categories != features[:, :1]) & ~np.isnan(features[:, :1])] = 10**6
    assert_array_equal(
        model.rank_words(features, 4)[0], np.argsort(total_costs, axis=1, kind="stable")[:, :4]
    )


def test_learn_handles_constant_features_and_more_categories_than_words():
    features = np.column_stack([np.arange(40) % 20, np.ones(40), np.full(40, np.nan)])
    learned = Vocabulary.learn(features, np.array([True, False, False]), max_words=8)
    words, posteriors = learned.rank_words(features, 3)
    assert learned.size == 8 and set(words.ravel()) == set(range(8))
    assert posteriors[0].tolist() == [1, 0, 0]


def test_learn_is_deterministic(vocabulary):
    assert (
        Vocabulary.learn(make_pair_features(20_000, 0), SYMBOLIC, max_words=200).to_bytes()
        == vocabulary.to_bytes()
    )


def test_load_assigns_same_words_without_training_libraries(vocabulary, tmp_path):
    vocabulary.save(tmp_path / "model")
    script = (
        "import sys, numpy; from docspot.vocabulary.vocabulary import Vocabulary;"
        "print(Vocabulary.load(sys.argv[1]).assign_words(numpy.full((1, 5), 1.0))[0],"
        "{'pgmpy', 'sklearn', 'pandas', 'scipy.cluster', 'networkx'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True)
    assert output.strip() == f"{vocabulary.assign_words(np.ones((1, 5)))[0]} set()"


def unpack_model_arrays(blob):
    return unpack_arrays(zlib.decompress(blob.removeprefix(b"docspot vocabulary\n\x01")))


def test_to_bytes_uses_released_array_names(vocabulary):
    arrays = unpack_model_arrays(vocabulary.to_bytes())
    assert list(arrays) == ["borders", "symbolic", "kinds", "starts", "prior", "costs"]
    released_blob = DEFAULT_MODEL_PATH.read_bytes()
    rewritten_arrays = unpack_model_arrays(Vocabulary.from_bytes(released_blob).to_bytes())
    assert pack_arrays(rewritten_arrays) == pack_arrays(unpack_model_arrays(released_blob))


def test_load_rejects_invalid_newer_and_damaged_files(vocabulary, tmp_path):
    blob = vocabulary.to_bytes()
    version_offset = blob.index(b"\n") + 1
    arrays = unpack_model_arrays(blob)
    inconsistent_tables = pack_arrays(arrays | {"prior": arrays["prior"][1:]})
    incomplete_tables = pack_arrays({"prior": arrays["prior"]})
    for content, expected_message in [
        (b"%PDF", "not a docspot model"),
        (blob[:version_offset] + b"\x09" + blob[version_offset + 1 :], "model format 9"),
        (blob[:-9], "damaged"),
        (blob[: version_offset + 1] + zlib.compress(inconsistent_tables), "damaged"),
        (blob[: version_offset + 1] + zlib.compress(incomplete_tables), "damaged"),
    ]:
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(BadIndex, match=expected_message):
            Vocabulary.load(tmp_path / "model")

"""Fits the score's weights to labeled sets, and reports each family of sets left out of the fit in turn."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from docspot.archive import Archive
from docspot.spotting.config import DEFAULT_CONFIG
from docspot.spotting.scoring.score_model import PREFILTER_KEY, SCORE_KEY
from docspot.training.datasets.score_samples import (
    FEATURE_NAMES,
    PREFILTER_FEATURE_NAMES,
    SCORE_FEATURE_NAMES,
    ScoreSamples,
    collect_score_samples,
)
from docspot.utils.array_types import FloatArray

F1_WEIGHT = 10.0  # of the smooth F1 in the score's objective, against 1 for the log loss
F1_SHARPNESS = 2.0  # the smooth F1 counts a candidate by the logistic function of this times its logit
CANDIDATE_WEIGHT = 0.2  # against 1 for an instance; bounds the log loss of a query with many false candidates
L2_PENALTY = 3e-4  # on the weights of the standardized features
CALIBRATION_BIN_COUNT = 10


def fit_weights(sample_sets: Sequence[ScoreSamples], f1_weight: float) -> FloatArray:
    """Minimize the log loss less a smooth F1. Sets have equal weights, and so have the queries of a set."""
    features = np.concatenate([samples.features for samples in sample_sets])
    labels = np.concatenate([samples.labels for samples in sample_sets])
    instance_counts = np.concatenate([samples.instance_counts for samples in sample_sets])
    query_counts = [len(samples.instance_counts) for samples in sample_sets]
    offsets = np.cumsum(query_counts) - query_counts
    queries = np.concatenate(
        [s.query_indices + offset for s, offset in zip(sample_sets, offsets, strict=True)]
    )
    query_weights = np.repeat(1 / np.array(query_counts) / len(sample_sets), query_counts)
    candidate_counts = np.bincount(queries, minlength=len(instance_counts))
    sample_weights = (query_weights / (instance_counts + 3 + CANDIDATE_WEIGHT * candidate_counts))[queries]
    deviations = features.std(axis=0)
    scales = np.where(deviations > 0, deviations, 1)
    standardized = features / scales
    penalties = L2_PENALTY * (deviations > 0)

    def compute_objective(weights: FloatArray) -> tuple[float, FloatArray]:
        logits = standardized @ weights
        log_loss = sample_weights @ (np.logaddexp(0, logits) - labels * logits)
        gradients = sample_weights * (expit(logits) - labels)
        soft_hits = expit(F1_SHARPNESS * logits)
        denominators = np.bincount(queries, soft_hits, len(instance_counts)) + instance_counts
        half_f1 = np.bincount(queries, soft_hits * labels, len(instance_counts)) / denominators
        f1_gradients = (2 * query_weights / denominators)[queries] * (labels - half_f1[queries])
        gradients -= f1_weight * f1_gradients * F1_SHARPNESS * soft_hits * (1 - soft_hits)
        value = log_loss - f1_weight * query_weights @ (2 * half_f1) + penalties @ weights**2
        return value, standardized.T @ gradients + 2 * penalties * weights

    return minimize(compute_objective, np.zeros(len(scales)), jac=True, method="L-BFGS-B").x / scales


def evaluate_weights(weights: FloatArray, samples: ScoreSamples) -> dict[str, float]:
    """Return the mean F1 over queries, and the calibration and near misses of the reported candidates."""
    scores = expit(samples.features @ weights)
    labels = samples.labels
    is_hit = scores >= 0.5
    query_count = len(samples.instance_counts)
    true_counts = np.bincount(samples.query_indices, is_hit & labels, query_count)
    hit_counts = np.bincount(samples.query_indices, is_hit, query_count)
    is_reported = scores >= DEFAULT_CONFIG.scoring.min_reported_score
    bins = (scores[is_reported] * CALIBRATION_BIN_COUNT).astype(int)
    is_near_miss = is_reported & ~is_hit
    missed_count = samples.instance_counts.sum() - true_counts.sum()
    metrics = {
        "F1": np.mean(2 * true_counts / (hit_counts + samples.instance_counts)),
        "calibration_error": abs(np.bincount(bins, (scores - labels)[is_reported])).sum() / len(bins),
        "near_misses_per_hit": is_near_miss.sum() / is_hit.sum(),
        "missed_among_near_misses": (is_near_miss & labels).sum() / max(missed_count, 1),
    }
    return {name: round(float(value), 3) for name, value in metrics.items()}


def fit_models(sample_sets: Sequence[ScoreSamples]) -> tuple[FloatArray, FloatArray]:
    """Return the prefilter's weights, and the score's, which is fitted to the candidates that pass it."""
    prefilter = fit_weights([samples.select_features(PREFILTER_FEATURE_NAMES) for samples in sample_sets], 0)
    return prefilter, fit_weights([apply_prefilter(prefilter, samples) for samples in sample_sets], F1_WEIGHT)


def apply_prefilter(prefilter: FloatArray, samples: ScoreSamples) -> ScoreSamples:
    """Return the score's features of the candidates that a search would classify."""
    logits = samples.select_features(PREFILTER_FEATURE_NAMES).features @ prefilter
    has_path_match = samples.features[:, FEATURE_NAMES.index("path_match")] > 0
    is_classified = (logits > DEFAULT_CONFIG.scoring.min_prefilter_logit) | has_path_match
    return samples.select_rows(is_classified).select_features(SCORE_FEATURE_NAMES)


def load_sample_sets(directory: Path, work_directory: Path) -> dict[str, ScoreSamples]:
    """Return the samples of a set's crops and, if its pages are PDFs, of boxes. They are cached as files."""
    sample_sets = {}
    for suffix in ("", "-boxes") if any(directory.glob("pages/*.pdf")) else ("",):
        path = work_directory / f"{directory.name}{suffix}.npz"
        if not path.exists():
            with Archive.open(work_directory / f"{directory.name}.docspot") as archive:
                archive.add(directory / "pages")
                np.savez(path, *collect_score_samples(directory, archive, use_boxes=bool(suffix)))
        with np.load(path) as arrays:
            sample_sets[path.stem] = ScoreSamples(*arrays.values())
    return sample_sets


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", help="a set's directory, or several joined by commas")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--work", type=Path, required=True, help="a directory for indexes and samples")
    options = parser.parse_args()
    families = [
        {
            name: samples
            for directory in family.split(",")
            for name, samples in load_sample_sets(Path(directory), options.work).items()
        }
        for family in options.families
    ]
    prefilter, weights = fit_models([samples for family in families for samples in family.values()])
    report = {}
    for family in families:
        other_sets = [samples for other in families if other is not family for samples in other.values()]
        other_prefilter, other_weights = fit_models(other_sets)
        for name, samples in family.items():
            report[name] = {
                "fitted": evaluate_weights(weights, apply_prefilter(prefilter, samples)),
                "left_out": evaluate_weights(other_weights, apply_prefilter(other_prefilter, samples)),
            }
            print(name, report[name])
    model = {
        PREFILTER_KEY: dict(zip(PREFILTER_FEATURE_NAMES, prefilter.round(4).tolist(), strict=True)),
        SCORE_KEY: dict(zip(SCORE_FEATURE_NAMES, weights.round(4).tolist(), strict=True)),
        "sets": report,
    }
    options.out.write_text(json.dumps(model, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()

"""Two logistic models of a detection's features, which `docspot.training.fit_score` fits."""

import json
from functools import cache

import numpy as np

from docspot.resources import MODEL_DIRECTORY
from docspot.spotting.scoring.features import Features
from docspot.utils.array_types import FloatArray

SCORE_MODEL_NAME = "score.json"
PREFILTER_KEY = "prefilter"
SCORE_KEY = "score"


def compute_prefilter_logits(geometric_features: Features) -> FloatArray:
    """Return each detection's logit of being an instance, before the classifier has run. Shape (N,)."""
    return _apply_weights(PREFILTER_KEY, geometric_features)


def compute_scores(features: Features) -> FloatArray:
    """Return the probability that each detection is an instance of the symbol, shape (N,)."""
    return (1 + np.tanh(_apply_weights(SCORE_KEY, features) / 2)) / 2


def _apply_weights(model_key: str, features: Features) -> FloatArray:
    terms = [weight * features[name] for name, weight in _load_models()[model_key].items()]
    return np.sum(terms, axis=0)


@cache
def _load_models() -> dict[str, dict[str, float]]:
    return json.loads((MODEL_DIRECTORY / SCORE_MODEL_NAME).read_bytes())

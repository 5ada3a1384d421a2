"""Paths of the bundled models and samples: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent
_ROOT = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "models").is_dir() else _PACKAGE_DIRECTORY.parent

MODEL_DIRECTORY = _ROOT / "models"
DEFAULT_MODEL_PATH = MODEL_DIRECTORY / "default.model"
SAMPLE_DIRECTORY = _ROOT / "samples"

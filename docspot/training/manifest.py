"""What the manifest beside the networks needs to be checked without PyTorch."""

import numpy as np

from docspot.nn.runtime import MATCH_CLASSIFIER
from docspot.spotting.classification.patches import CHANNEL_COUNT, PATCH_SIZE
from docspot.utils.array_types import FloatArray, UInt8Array

MANIFEST_NAME = "manifest.json"


def build_reference_input(file_name: str) -> UInt8Array:
    """Return eight images for the network in `file_name`: rings, whose size differs among the channels."""
    channel_count, size = (CHANNEL_COUNT, PATCH_SIZE) if file_name == MATCH_CLASSIFIER else (3, 64)
    rows, columns = np.indices((size, size)) - size / 2
    radii = 6 + np.outer(np.arange(8), np.linspace(0.5, 1.5, channel_count))[..., None, None]
    return (200 * (abs(np.hypot(rows, columns) - radii) < 1.5)).astype(np.uint8)


def select_reference_outputs(outputs: FloatArray) -> list[float]:
    """Return the mean of a network's `outputs` for each of the reference images."""
    return outputs.reshape(len(outputs), -1).mean(axis=1).tolist()

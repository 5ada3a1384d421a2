"""Runs the ONNX networks that `docspot.training` writes."""

import os
from functools import cache
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this when it is imported

import onnxruntime

from docspot.resources import MODEL_DIRECTORY
from docspot.utils.array_types import FloatArray, UInt8Array

FOREGROUND_NETWORK = "foreground.onnx"
MATCH_CLASSIFIER = "classifier.onnx"
INPUT_NAME = "images"

type Session = onnxruntime.InferenceSession

_network_directory = MODEL_DIRECTORY


def set_network_directory(directory: Path) -> None:
    """Use the networks in `directory` in this process. Training searches with those that it has written."""
    global _network_directory
    _network_directory = directory


def run_network(file_name: str, images: UInt8Array) -> FloatArray:
    """Return a network's logits for `images` of shape (N, channels, height, width)."""
    [logits] = load_session(_network_directory / file_name).run(None, {INPUT_NAME: images})
    return logits


@cache
def load_session(path: Path) -> Session:
    """Load a network for any thread to run. Pages are searched in parallel, so a run uses one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a memory plan for each batch size
    return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])

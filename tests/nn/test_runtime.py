"""The shipped networks are those that the manifest describes, and give the outputs that PyTorch gave."""

import hashlib
import json

import pytest

from docspot.nn.runtime import FOREGROUND_NETWORK, MATCH_CLASSIFIER, run_network
from docspot.resources import MODEL_DIRECTORY
from docspot.training.manifest import MANIFEST_NAME, build_reference_input, select_reference_outputs


@pytest.mark.parametrize(
    ("stage", "file_name"), [("foreground", FOREGROUND_NETWORK), ("classifier", MATCH_CLASSIFIER)]
)
def test_run_network_reproduces_the_manifest(stage, file_name):
    expected = json.loads((MODEL_DIRECTORY / MANIFEST_NAME).read_bytes())[stage]
    outputs = run_network(file_name, build_reference_input(file_name))
    assert hashlib.sha256((MODEL_DIRECTORY / file_name).read_bytes()).hexdigest() == expected["sha256"]
    assert select_reference_outputs(outputs) == pytest.approx(expected["reference_outputs"], abs=1e-3)

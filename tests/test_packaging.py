"""The wheel contains everything that docspot needs outside its checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if "__pycache__" not in path.parts}


def test_wheel_contains_and_locates_models_samples_and_static_files(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    [wheel_path] = tmp_path.glob("*.whl")
    site_directory = tmp_path / "site"
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(site_directory)
    script = "from docspot.resources import *; print(DEFAULT_MODEL_PATH, SAMPLE_DIRECTORY, sep='\\n')"
    environment = {**os.environ, "PYTHONPATH": str(site_directory), "PYTHONUTF8": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, encoding="utf-8"
    )
    model_path, sample_directory = map(Path, output.splitlines())

    assert model_path.is_relative_to(site_directory)
    assert model_path.read_bytes() == (ROOT / "models" / "default.model").read_bytes()
    assert list_files(model_path.parent) == list_files(ROOT / "models")
    assert list_files(sample_directory) == list_files(ROOT / "samples")
    assert list_files(site_directory / "docspot") >= list_files(ROOT / "docspot")
    assert [path.name for path in site_directory.iterdir() if path.suffix != ".dist-info"] == ["docspot"]

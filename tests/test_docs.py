"""The manual stays true: its reference lists the commands' options, and its examples run."""

import doctest
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from docspot import Archive
from docspot.cli.main import app
from docspot.indexing import pipeline
from docspot.resources import SAMPLE_DIRECTORY
from tests.support.indexing_helpers import InProcessExecutor

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
TRUE_COUNTS = {"door": 20, "npn": 3, "gate-valve": 14, "instrument": 7}  # in the examples of counting.md
COMMANDS = typer.main.get_command(app).commands
REFERENCE_SECTIONS = dict(
    re.findall(
        r"^## (.*?)\n(.*?)(?=^## |\Z)", (DOCS_DIRECTORY / "commands.md").read_text("utf-8"), re.M | re.S
    )
)


def find_documented_options(text):
    """Return the options in a usage line, or in the first column of a table."""
    fragments = re.findall(r"^docspot .*|^\| `.*?` \|", text, re.M)
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(fragments)))


@pytest.fixture
def in_sample_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "samples"))
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)


def test_reference_has_a_section_for_each_command():
    assert REFERENCE_SECTIONS.keys() - {"Shared options"} == COMMANDS.keys()


@pytest.mark.parametrize("name", COMMANDS)
def test_reference_lists_exactly_the_options_of_a_command(name):
    flags = (
        flag for parameter in COMMANDS[name].params for flag in parameter.opts + parameter.secondary_opts
    )
    actual_options = {flag for flag in flags if flag.startswith("-")}
    documented_options = find_documented_options(REFERENCE_SECTIONS[name])
    shared_options = find_documented_options(REFERENCE_SECTIONS["Shared options"])
    assert documented_options <= actual_options
    assert actual_options - documented_options <= {s for s in shared_options if not s.startswith("--")}


def test_api_examples_print_the_documented_output(in_sample_directory):
    result = doctest.testfile(str(DOCS_DIRECTORY / "api.md"), module_relative=False, encoding="utf-8")
    assert result.attempted > 20
    assert not result.failed


@pytest.mark.parametrize("symbol", TRUE_COUNTS)
def test_counting_example_gives_the_true_count(in_sample_directory, docspot, symbol):
    with Archive.open("index.docspot") as archive:
        archive.add("pages")
    text = (DOCS_DIRECTORY / "counting.md").read_text("utf-8")
    [command] = re.findall(rf"^\$ docspot spot (queries/{symbol}\b.*)", text, re.M)
    result = docspot("spot", *shlex.split(command), "--no-overlays", "--format", "json")
    assert result.status == 0
    assert len(json.loads(result.output)) == TRUE_COUNTS[symbol]


def test_eval_example_scores_the_samples(in_sample_directory, docspot):
    with Archive.open("index.docspot") as archive:
        archive.add("pages")
    [command] = re.findall(
        r"^\$ docspot (eval .*)", (DOCS_DIRECTORY / "counting.md").read_text("utf-8"), re.M
    )
    result = docspot(*shlex.split(command), "--format", "json")
    assert result.status == 0
    true_counts = {row["symbol"]: row["found"] for row in json.loads(result.output)["symbols"]}
    assert (true_counts["instrument"], true_counts["outlet"], true_counts["resistor"]) == (16, 39, 18)

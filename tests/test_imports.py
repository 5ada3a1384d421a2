"""Imports run one way, and commands load only the libraries that they need."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from docspot.resources import SAMPLE_DIRECTORY

ROOT = Path(__file__).parents[1]
LAYERS = [  # a package may import only from earlier layers
    {"errors", "file_types", "resources"},
    {"jit"},
    {"utils"},
    {"parallel", "graphs", "nn"},
    {"readers"},
    {"synthetic", "vectorization", "text", "registration"},
    {"page_graphs", "difference", "vocabulary", "sheets"},
    {"spotting", "subgraphs", "retrieval"},
    {"storage", "legend"},
    {"indexing"},
    {"search"},
    {"comparison"},
    {"archive"},
    {"report", "training"},
    {"web"},
    {"cli"},
]
LAYER_INDEX = {name: index for index, layer in enumerate(LAYERS) for name in layer}
MAX_MODULES_PER_PACKAGE = 14
NUMERICAL_LIBRARIES = {
    "numpy", "scipy", "numba", "cv2", "PIL", "skimage", "sklearn", "pgmpy", "networkx", "matplotlib",
}  # fmt: skip


class Import(NamedTuple):
    file_name: str
    package: str  # the top-level package or module of docspot that holds the statement
    target: list[str]  # the parts of the imported dotted name


def iterate_imports():
    """Yield every import statement of the source, also those inside functions."""
    for path in sorted((ROOT / "docspot").rglob("*.py")):
        package = path.relative_to(ROOT / "docspot").parts[0].removesuffix(".py")
        if package.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (Import(path.name, package, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                for alias in node.names:
                    yield Import(path.name, package, [*node.module.split("."), alias.name])


def list_loaded_modules(*arguments):
    """Run a command, which must succeed, and return the modules that it has imported at exit."""
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    script += "from docspot.cli import main; main()"
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=ROOT, capture_output=True, check=True
    )
    return set(process.stdout.splitlines()[-1].decode().split())


def test_packages_import_only_from_earlier_layers():
    internal_imports = [statement for statement in iterate_imports() if statement.target[0] == "docspot"]
    violations = [
        statement
        for statement in internal_imports
        if statement.target[1] not in (statement.package, "__version__")
        and LAYER_INDEX[statement.target[1]] >= LAYER_INDEX[statement.package]
    ]
    assert len(internal_imports) > 100
    assert violations == []


def test_packages_stay_within_the_module_limit():
    module_paths = (path for path in (ROOT / "docspot").rglob("*.py") if path.name != "__init__.py")
    [(package, module_count)] = Counter(path.parent for path in module_paths).most_common(1)
    assert module_count <= MAX_MODULES_PER_PACKAGE, package


@pytest.mark.parametrize(
    ("libraries", "expected_package"),
    [
        ({"sqlite3"}, "storage"),
        ({"dask", "distributed", "multiprocessing", "subprocess", "pickle"}, "parallel"),
        ({"numba", "llvmlite"}, "jit"),
        ({"onnxruntime"}, "nn"),
    ],
)
def test_library_is_imported_by_one_package(libraries, expected_package):
    packages = {statement.package for statement in iterate_imports() if statement.target[0] in libraries}
    assert packages == {expected_package}


def test_help_loads_no_numerical_library():
    loaded_modules = list_loaded_modules("--help")
    assert "typer" in loaded_modules
    assert not loaded_modules & NUMERICAL_LIBRARIES


def test_unchanged_index_loads_no_numerical_library_and_spot_no_training_library(tmp_path):
    options = "--index", tmp_path / "index", "--jobs", "1"
    index_command = "index", SAMPLE_DIRECTORY / "pages" / "circuit.jpg", *options
    list_loaded_modules(*index_command)
    assert not list_loaded_modules(*index_command) & NUMERICAL_LIBRARIES
    query_path = SAMPLE_DIRECTORY / "queries" / "npn" / "npn.png"
    loaded_modules = list_loaded_modules("spot", query_path, *options, "--no-overlays")
    assert "numba" in loaded_modules
    assert not loaded_modules & {"pgmpy", "sklearn", "skimage", "networkx", "matplotlib", "scipy.linalg"}

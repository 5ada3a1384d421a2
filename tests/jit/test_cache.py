import os
import subprocess
import sys

import pytest

PACKAGE_SOURCES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "inner.py": """
from docspot.jit.decorators import compile_inline_kernel
from example.constants import STEP

@compile_inline_kernel
def add_step(x):
    return x + STEP
""",
    "outer.py": """
from docspot.jit.decorators import compile_kernel
from example.inner import add_step

@compile_kernel
def add_twice(x):
    return add_step(add_step(x))
""",
}
SCRIPT = "from example.outer import add_twice; print(add_twice(0), sum(add_twice.stats.cache_hits.values()))"


def test_cached_kernel_is_recompiled_only_when_an_imported_file_changes(tmp_path, pytestconfig):
    package_directory = tmp_path / "example"
    package_directory.mkdir()
    for name, source in PACKAGE_SOURCES.items():
        (package_directory / name).write_text(source, "utf-8")

    def get_result_and_cache_hits():
        code = f"import sys; sys.path.append({str(tmp_path)!r}); {SCRIPT}"
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True).split()

    assert get_result_and_cache_hits() == ["2", "0"]
    (package_directory / "unrelated.py").write_text("STEP = 7\n", "utf-8")
    assert get_result_and_cache_hits() == ["2", "1"]
    (package_directory / "constants.py").write_text("STEP = 5\n", "utf-8")
    assert get_result_and_cache_hits() == ["10", "0"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no variable for the user's cache directory")
def test_kernel_is_cached_by_simd_width_in_temporary_directory_if_no_other_is_writable(
    tmp_path, pytestconfig
):
    (tmp_path / "example").mkdir()
    for name, source in (
        PACKAGE_SOURCES | {"__pycache__": ""}
    ).items():  # even root cannot write under a file
        (tmp_path / "example" / name).write_text(source, "utf-8")
    variables = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "example/inner.py")
    )
    environment = {"TMPDIR": str(tmp_path), "PYTHONPATH": str(tmp_path), **variables}

    def get_result_and_cache_hits(lane_count):
        code = f"from docspot.jit import simd; simd.LANE_COUNT = {lane_count}; {SCRIPT}"
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(
            command, cwd=pytestconfig.rootpath, env=os.environ | environment
        ).split()

    assert list(map(get_result_and_cache_hits, (8, 16, 8))) == [[b"2", b"0"], [b"2", b"0"], [b"2", b"1"]]

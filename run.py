"""Runs docspot from this checkout. uv supplies the interpreter of .python-version and the .venv.

python run.py demo            the demo; any other docspot command works the same way
python run.py test [ARGS]     the tests; ARGS go to pytest
python run.py lint            ruff on all Python code, mypy on the source
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
UV_ENVIRONMENT = ROOT / ".uv"
UV_SCRIPTS = UV_ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def run_command(*command: str | Path, cwd: Path | None = None) -> None:
    """Run `command`, and exit with its status if that is not zero."""
    status = subprocess.call(command, cwd=cwd)
    if status:
        sys.exit(status)


def ensure_uv() -> str | Path:
    """Return the path of uv. If PATH has none, install it from PyPI into `UV_ENVIRONMENT`."""
    if uv := shutil.which("uv") or shutil.which("uv", path=UV_SCRIPTS):
        return uv
    print(f"Installing uv in {UV_ENVIRONMENT}.", file=sys.stderr, flush=True)
    run_command(sys.executable, "-m", "venv", "--clear", UV_ENVIRONMENT)
    run_command(UV_SCRIPTS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    return UV_SCRIPTS / "uv"


def main(arguments: list[str]) -> None:
    uv_run = [ensure_uv(), "run", "--project", ROOT]
    dev_module = [*uv_run, "--extra", "dev", "python", "-m"]
    match arguments:
        case ["test", *pytest_arguments]:
            run_command(*dev_module, "pytest", *pytest_arguments, cwd=ROOT)
        case ["lint"]:
            for tool in (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]):
                run_command(*dev_module, *tool, cwd=ROOT)
        case _:
            run_command(*uv_run, "python", "-m", "docspot", *arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)

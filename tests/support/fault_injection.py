"""Worker faults that a drawing's file name selects. As a script, it runs docspot with the faults enabled."""

import os
import time
from pathlib import Path

from docspot.cli import main
from docspot.indexing import page_analysis

_POLL_INTERVAL_SECONDS = 0.05
_original_analyze_file_page = page_analysis.analyze_file_page


def analyze_file_page(path, content, password, page_number, model):
    """Analyze a page, unless its file name contains `crash`, `oom`, `bug` or `stall`.

    A `stall` file blocks while a file `hold` exists next to its directory, and creates `stalled-PID` there.
    """
    path = Path(path)
    if "crash" in path.name and page_number == 1:
        os._exit(70)
    if "oom" in path.name:
        raise MemoryError
    if "bug" in path.name:
        raise ZeroDivisionError("division by zero")
    hold_file = path.parent.with_name("hold")
    if "stall" in path.name and hold_file.exists():
        hold_file.with_name(f"stalled-{os.getpid()}").touch()
        while hold_file.exists():
            time.sleep(_POLL_INTERVAL_SECONDS)
    return _original_analyze_file_page(path, content, password, page_number, model)


def wait_until(condition, timeout=300):
    """Return the first true value of `condition()`. `timeout`, in seconds, only ends a broken test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} seconds"
        time.sleep(_POLL_INTERVAL_SECONDS)
    return value


def wait_for_stalled_worker(directory):
    """Return the pid of the first worker that stalls."""
    marker_files = wait_until(lambda: list(directory.glob("stalled-*")))
    return int(marker_files[0].name.removeprefix("stalled-"))


if __name__ == "__main__":
    # Workers unpickle the function by module name, which must not be `__main__`.
    from tests.support import fault_injection

    page_analysis.analyze_file_page = fault_injection.analyze_file_page
    main()

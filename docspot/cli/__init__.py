"""The command line. A command only parses its arguments, calls the API and prints the result.

`main` registers the functions in `commands` and maps errors to exit statuses. `options` and `search_options`
hold shared options, and `output` writes tables, JSON, messages and progress bars.
"""

from docspot.cli.main import main

__all__ = ["main"]

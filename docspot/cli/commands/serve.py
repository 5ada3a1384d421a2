"""`docspot serve`."""

import threading
from contextlib import suppress
from typing import Annotated

import typer

from docspot.archive import Archive
from docspot.cli.options import DEFAULT_INDEX_PATH, IndexOption, JobsOption, PasswordOption
from docspot.cli.output import format_path, print_message
from docspot.errors import BadIndex


def run_serve(
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="N", help="The port; 0 selects a free one.")
    ] = 0,
    open_browser: Annotated[
        bool, typer.Option("--browser/--no-browser", help="Open the page in the default browser.")
    ] = True,
    jobs: JobsOption = None,
    password: PasswordOption = None,
) -> None:
    """Count, review and export in the browser. The server listens on the loopback interface only."""
    import webbrowser

    from docspot.web.server import Server

    with Archive.open(index_path, jobs=jobs, password=password) as archive:
        if archive.repository.kind == "graphs":
            raise BadIndex(
                f"{index_path} holds graphs, and `serve` shows drawings. Use `spot` and `similar`."
            )
        archive.review.get_snapshot()  # reports an unreadable review file here and not in the browser
        server = Server(archive, port)
        print(server.credentials.login_url, flush=True)
        review_path = format_path(archive.review.path)
        print_message(
            f"Symbols and decisions are saved immediately in {review_path}. Ctrl-C stops the server."
        )
        if open_browser:
            url = server.credentials.create_one_time_url()
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with suppress(KeyboardInterrupt):  # Ctrl-C is the normal shutdown
            server.run()

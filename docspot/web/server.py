"""Builds the application and serves it on the loopback interface."""

import mimetypes
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles

from docspot.archive import Archive
from docspot.errors import DocspotError
from docspot.web.auth import HOST, AuthMiddleware, Credentials
from docspot.web.routes import files, images, legend, review, similar, state
from docspot.web.session import Session

STATIC_DIRECTORY = Path(__file__).parent / "static"
SHUTDOWN_TIMEOUT_SECONDS = 2  # for requests that are in progress


class Server:
    """An HTTP server that listens from construction, so that its URL works as soon as it is printed."""

    def __init__(self, archive: Archive, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise DocspotError(f"Port {port} is in use or not allowed. Pass another with --port.") from error
        self.credentials = Credentials(self._socket.getsockname()[1])
        self._session = Session(archive)
        config = uvicorn.Config(
            AuthMiddleware(_create_application(self._session), self.credentials),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve requests until Ctrl-C or a call of `stop`."""
        with self._socket, self._session.worker:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _create_application(session: Session) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.session = session
    for module in (state, review, images, similar, files, legend):
        app.include_router(module.router, prefix="/api")

    @app.exception_handler(DocspotError)
    def handle_error(request: Request, error: DocspotError) -> PlainTextResponse:
        return PlainTextResponse(str(error).encode(errors="replace"), 400)

    # The Windows registry may map these extensions to text/plain, which browsers reject.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True))
    return app

"""Token authentication. Drawings are confidential, and other users of the machine can reach its ports."""

import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_COOKIE_NAME = "docspot"
_TOKEN_BYTES = 24
_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        b"worker-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Credentials:
    """The secrets of one server process."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.token = secrets.token_urlsafe(_TOKEN_BYTES)
        # Browsers send a cookie to every port of a host. A random path keeps it from other servers.
        self.root_path = f"/{secrets.token_hex(8)}/"
        self._one_time_tokens: list[str] = []

    @property
    def login_url(self) -> str:
        return self._format_login_url(self.token)

    def create_one_time_url(self) -> str:
        """Return a login URL that works once, for a browser's command line, which other users can read."""
        one_time_token = secrets.token_urlsafe(_TOKEN_BYTES)
        self._one_time_tokens.append(one_time_token)
        return self._format_login_url(one_time_token)

    def redeem_token(self, token: str) -> bool:
        """Return whether `token` is valid, and invalidate it if it is a one-time token."""
        for one_time_token in self._one_time_tokens:
            if _compare_tokens(token, one_time_token):
                self._one_time_tokens.remove(one_time_token)
                return True
        return _compare_tokens(token, self.token)

    def _format_login_url(self, token: str) -> str:
        return f"http://{HOST}:{self.port}/?token={token}"


class AuthMiddleware:
    """ASGI middleware: `/?token=` exchanges a token for a cookie, which every other request requires."""

    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app = app
        self._credentials = credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        handler = self._intercept_request(Request(scope)) or self._app
        root_path = self._credentials.root_path.removesuffix("/")
        await handler({**scope, "root_path": root_path}, receive, send_with_headers)

    def _intercept_request(self, request: Request) -> Response | None:
        """Return the login redirect or a 403 response, or None if the request is authenticated."""
        credentials = self._credentials
        host = request.headers.get("host", "")
        if host not in (f"{HOST}:{credentials.port}", f"localhost:{credentials.port}"):
            return PlainTextResponse(f"The Host header must be {HOST}:{credentials.port}.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("docspot does not accept cross-origin requests.", 403)
        path = request.scope["path"]
        if path == "/" and credentials.redeem_token(request.query_params.get("token", "")):
            redirect = RedirectResponse(credentials.root_path, 303)
            redirect.set_cookie(
                _COOKIE_NAME, credentials.token, path=credentials.root_path, httponly=True, samesite="lax"
            )
            return redirect
        cookie = request.cookies.get(_COOKIE_NAME, "")
        if path.startswith(credentials.root_path) and _compare_tokens(cookie, credentials.token):
            return None
        return PlainTextResponse("Open the URL that docspot serve printed, with its token.", 403)


def _compare_tokens(received: str, expected: str) -> bool:
    """Test two tokens for equality in constant time."""
    return secrets.compare_digest(received.encode(errors="replace"), expected.encode())

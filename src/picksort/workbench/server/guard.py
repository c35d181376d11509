"""Who may talk to the server: only a page on this machine that knows the token.

The token is the first part of every path. A cookie would not do: browsers send the cookies of ``localhost`` to
all its ports, which on a shared machine belong to other people.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""Any port will do, since an SSH tunnel may use another one at its near end."""
MOST_BYTES = 400 << 20
"""In one request. Files are sent as base64, so this allows 300 MiB of them."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Refuses every other request, and serves the application below ``/TOKEN``."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if refusal := self._refusal(scope):
            await PlainTextResponse(refusal, 403)(scope, receive, with_headers)
        elif int(Headers(scope=scope).get("content-length", 0)) > MOST_BYTES:
            error = "That is too large to send. Name the file when you start the workbench: see its help."
            await JSONResponse({"error": error}, 413)(scope, receive, with_headers)
        else:
            await self._app({**scope, "root_path": f"/{self._token}"}, receive, with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "The workbench answers only at 127.0.0.1 or localhost. From another machine, use an SSH tunnel."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The workbench answers only its own page."
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(errors="replace"), self._token.encode()):
            return "Open the whole address that `picksort open` printed. It changes each time."
        return None

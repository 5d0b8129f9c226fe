"""Who gets in. The token is in this process and in the address, never on disk or in a cookie.

A cookie would be sent to every other server on this host, whatever its port.
"""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from looop.model.frozen import frozen

HOST = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@frozen
class Guard:
    app: ASGIApp
    port: int
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self.app
        if why_not := self._refusal(HTTPConnection(scope)):
            answer = PlainTextResponse(why_not, 403) if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str:
        """Another site can make a browser send requests here, and can give its own name this address."""
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if host not in (f"{HOST}:{self.port}", f"localhost:{self.port}"):
            return "This page is served only as 127.0.0.1 or localhost."
        if origin != f"http://{host}" and (origin or request.scope.get("method") != "GET"):
            return "The request did not come from this page."
        is_public = request.scope["path"].startswith("/static/")
        has_token = secrets.compare_digest(request.query_params.get("token", "").encode(), self.token.encode())
        return "" if is_public or has_token else "Open the address that `looop ui` printed, with its token."

"""Serving the page, on loopback only. Its token is in this process and in the address, never on disk or in a cookie.

A cookie would be sent to every other server on this host, whatever its port.
"""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from looop.model.errors import BadInput, LooopError, cause_of
from looop.model.requests import Respond
from looop.pulse.requests import submit
from looop.store.profile import Profile
from looop.web.page import Page

HOST = "127.0.0.1"
MAX_REPLY_BYTES = 32_000

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(profile: Profile, port: int, announce: Callable[[str], None]) -> None:
    with socket.create_server((HOST, port)) as listener, suppress(KeyboardInterrupt):
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        config = uvicorn.Config(_app(profile, port, token), log_level="error", access_log=False, server_header=False)
        announce(f"http://{HOST}:{port}/?token={token}")
        uvicorn.Server(config).run([listener])


def _app(profile: Profile, port: int, token: str) -> Starlette:
    page = Page(profile)

    async def guard(request: Request, handle: RequestResponseEndpoint) -> Response:
        why_not = _refusal(request, port, token)
        response = PlainTextResponse(why_not, 403) if why_not else await handle(request)
        response.headers.update(_HEADERS)
        return response

    def explain_error(_request: Request, error: Exception) -> Response:
        return PlainTextResponse(profile.secrets.mask(cause_of(error)), 409)

    async def reply(request: Request) -> Response:
        words = await _words(request)
        if (kind := request.path_params["kind"]) not in ("approve", "deny", "answer") or (
            kind == "answer" and not words
        ):
            raise BadInput("an answer needs some words")
        return PlainTextResponse(
            await run_in_threadpool(submit, profile, Respond(kind, request.path_params["id"], words))
        )

    return Starlette(
        routes=[
            Route("/", lambda _: HTMLResponse(page.whole(token))),
            Route("/why/{id}", lambda request: HTMLResponse(page.why(request.path_params["id"]))),
            Route("/log/{id}", lambda request: HTMLResponse(page.log(request.path_params["id"]))),
            Route("/asks/{id}/{kind}", reply, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={LooopError: explain_error, OSError: explain_error},
    )


def _refusal(request: Request, port: int, token: str) -> str:
    """Another site can make a browser send requests here, and can give its own name this address."""
    host, origin = request.headers.get("host"), request.headers.get("origin")
    if host not in (f"{HOST}:{port}", f"localhost:{port}"):
        return "This page is served only as 127.0.0.1 or localhost."
    if origin != f"http://{host}" and (origin or request.method != "GET"):
        return "The request did not come from this page."
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return "Open the address that `looop ui` printed, with its token."
    return ""


async def _words(request: Request) -> str:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_REPLY_BYTES:
            raise BadInput(f"the text is longer than {MAX_REPLY_BYTES:,} bytes")
    return body.decode(errors="replace").strip()

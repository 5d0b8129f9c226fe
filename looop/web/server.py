"""Serving the page, on loopback only: each view, the socket that keeps it current, its parts, and its commands."""

import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from looop.model.errors import BadInput, LooopError, cause_of
from looop.store.profile import Profile
from looop.web import commands, live
from looop.web.guard import HOST, Guard
from looop.web.site import Site, View
from looop.web.views import goals, history, inbox, loops, spend, task, task_list

MAX_FORM_BYTES = 2 * 1024 * 1024

VIEWS: dict[str, View] = {
    "/": inbox.view,
    "/tasks": task_list.view,
    "/tasks/{task}": task.view,
    "/history": history.view,
    "/goals": goals.view,
    "/loops": loops.view,
    "/spend": spend.view,
}
PARTS: dict[str, Callable[[Site, Request], Response]] = {
    "/tasks/{task}/diff/{commit}": task.diff,
    "/tasks/{task}/diff/{commit}/{file:int}/{block:int}": task.highlighted_block,
    "/tasks/{task}/log": task.log,
    "/tasks/{task}/reports/{name:path}": task.report,
    "/history/{snapshot}": history.why,
}
"""What is large or slow, and so is fetched only when it is looked at."""


def serve(profile: Profile, port: int, announce: Callable[[str], None]) -> None:
    site = Site(profile, token=secrets.token_urlsafe(24))
    with socket.create_server((HOST, port)) as listener, closing(live.Changes(profile)) as changes:
        port = listener.getsockname()[1]
        explain = partial(_explain, site)
        app = Starlette(routes=list(_routes(site, changes)), exception_handlers={LooopError: explain, OSError: explain})
        config = uvicorn.Config(
            Guard(app, port, site.token),
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=MAX_FORM_BYTES,
            log_level="error",
            access_log=False,
            server_header=False,
        )
        announce(f"http://{HOST}:{port}/?token={site.token}")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _routes(site: Site, changes: live.Changes) -> Iterator[BaseRoute]:
    for path, view in VIEWS.items():
        yield Route(path, partial(_show, site, view))
        yield WebSocketRoute(path, partial(_follow, site, changes, view))
    for path, part in PARTS.items():
        yield Route(path, partial(part, site))
    yield Route("/do/{command}", partial(_do, site), methods=["POST"])
    yield Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))


def _show(site: Site, view: View, request: Request) -> Response:
    return HTMLResponse(site.page(view, request))


async def _follow(site: Site, changes: live.Changes, view: View, tab: WebSocket) -> None:
    await live.follow(tab, changes, partial(site.page, view, tab), site.drafts)


async def _do(site: Site, request: Request) -> Response:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            raise BadInput(f"the text is longer than {MAX_FORM_BYTES // 1024**2} MiB")
    said = await run_in_threadpool(commands.run, site, request.path_params["command"], body)
    return HTMLResponse(site.in_words(said))


def _explain(site: Site, _request: Request, error: Exception) -> Response:
    return HTMLResponse(site.in_words(cause_of(error)), 409)

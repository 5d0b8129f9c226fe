"""The commands that need an extra. Each is a process of its own, beside the pulse."""

import importlib.util
from typing import Annotated

import typer

from looop.cli.console import profile_of, say, show
from looop.model.errors import LooopError


def ui(
    ctx: typer.Context, port: Annotated[int, typer.Option(min=0, max=65_535, help="0 picks a free one.")] = 0
) -> None:
    require_extra("ui", "starlette", "uvicorn", "jinja2", "websockets")
    from looop.web.server import serve

    def announce(url: str) -> None:
        show(url)
        say("open that address. Its token lets anyone approve, so keep it to yourself; Ctrl-C stops")

    serve(profile_of(ctx).require(), port, announce)


def mcp(ctx: typer.Context) -> None:
    require_extra("mcp", "mcp")
    from looop.mcp.server import server_for

    server_for(profile_of(ctx).require()).run()


def node(ctx: typer.Context) -> None:
    require_extra("temporal", "temporalio")
    from looop.cluster.node import run_node

    run_node(profile_of(ctx).require(), say)


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise LooopError(f"this needs looop's {extra} extra; in its clone, run: pip install '.[{extra}]'")

"""One live screen."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from looop.cli.console import profile_of
from looop.model.text import one_line
from looop.status.health import Health
from looop.status.summary import money_in_words, pulse_in_words, tasks_in_words
from looop.store import journal
from looop.store.profile import Profile

REFRESH_S = 1
BAR_WIDTH = 20
MOST_IN_A_PANEL = 6

Line = Sequence[tuple[str, str]]
"""Pieces of text, each with its style."""

_STYLES = {
    "queued": "yellow",
    "running": "cyan",
    "waiting": "yellow",
    "done": "green",
    "failed": "red",
    "killed": "dim",
}


def watch(
    ctx: typer.Context, once: Annotated[bool, typer.Option("--once", help="Print it once, and exit.")] = False
) -> None:
    profile, console = profile_of(ctx).require(), Console()
    if once or not sys.stdout.isatty():
        return console.print(_screen(profile, console.height))
    with suppress(KeyboardInterrupt), Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(_screen(profile, console.height), refresh=True)
            time.sleep(REFRESH_S)
    return None


def _screen(profile: Profile, height: int) -> Group:
    health, now = Health.of(profile), profile.clock()
    budget, waiting = health.budget, health.unanswered_asks
    filled = min(round(BAR_WIDTH * budget.spent_usd / budget.cap_usd), BAR_WIDTH) if budget.cap_usd else 0
    bar = [("█" * filled, "cyan"), ("░" * (BAR_WIDTH - filled) + " ", "dim")] if budget.cap_usd else []
    state = ("● healthy  ", "bold green") if health.healthy else ("● in trouble  ", "bold red")
    workers = (each for each in health.workers if each.is_current(now))
    parts: dict[str, list[Line]] = {
        "looop": [[state, (pulse_in_words(health, now), "")], [*bar, (money_in_words(health), "")]],
        "Trouble": [[(each.message, "red"), (f"  {each.fix}", "dim")] for each in health.troubles],
        "Waiting for you": [[(f"{ask.id}  ", "yellow"), (ask.summary, "")] for ask in waiting],
        "Tasks": [[(summary, "")]] if (summary := tasks_in_words(health)) else [],
        "Workers": [
            [(f"{w.task.id}  ", "bold"), (f"{w.state}  ", _STYLES[w.state]), (w.in_words, "")] for w in workers
        ],
        "Loop runs": [[(run, "bold"), ("  under way", "cyan")] for run in health.runs],
    }
    shown = {title: lines[-MOST_IN_A_PANEL:] for title, lines in parts.items() if lines}
    panels = [_panel(profile, title, lines, len(parts[title])) for title, lines in shown.items()]
    room = max(height - sum(len(lines) + 2 for lines in shown.values()) - 2, 3)
    moves = [journal.fields_of(line) for line in journal.tail(profile, room)]
    lines: list[Line] = [[(f"{(each['time'] or '')[5:]}  ", "dim"), (each["text"] or "", "")] for each in moves]
    return Group(*panels, _panel(profile, "Latest moves", lines or [[("none yet", "dim")]], 0))


def _panel(profile: Profile, title: str, lines: list[Line], count: int) -> Panel:
    def piece(text: str) -> str:
        return profile.secrets.mask(text if text.isprintable() else one_line(text))

    texts = [
        Text.assemble(*((piece(text), style) for text, style in line), no_wrap=True, overflow="ellipsis")
        for line in lines
    ]
    more = f" ({count})" if count > len(lines) else ""
    return Panel(Group(*texts), title=title + more, title_align="left", border_style="dim")

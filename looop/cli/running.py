"""Starting, stopping and steering the pulse."""

import gc
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from looop.cli.console import AsJson, profile_of, safe, say, show, show_json
from looop.cli.sending import send
from looop.model import fixes
from looop.model.requests import Fleet, Steer
from looop.model.text import usd
from looop.store import seed
from looop.store.holder import Role, running_pulse
from looop.store.profile import Profile
from looop.store.settings import read_settings

if TYPE_CHECKING:
    from looop.pulse.session import Session

_COLORS = {"warning": "yellow", "error": "red"}


def say_what_decides(profile: Profile) -> None:
    settings = read_settings(profile)
    if not settings.decider:
        fix = fixes.to_set("runner", next(iter(seed.installed_agents(profile)), "claude"))
        say(f"the runner is none, so only rules.yaml decides; {fix} uses a model")
    elif settings.max_daily_usd is None:
        say(f"{settings.runner} decides, with no daily cap")
    else:
        say(f"{settings.runner} decides, for at most {usd(settings.max_daily_usd)} a day")


def _set_up_if_empty(profile: Profile) -> None:
    if seed.is_empty(profile):
        say(f"made {', '.join(seed.set_up(profile))} in {profile.root}")
        say_what_decides(profile)
    profile.require()


def pulse(
    ctx: typer.Context, quiet: Annotated[bool, typer.Option("--quiet", help="Log only to events.jsonl.")] = False
) -> None:
    from looop.pulse.pulse import Pulse

    profile = profile_of(ctx)
    _set_up_if_empty(profile)
    with _session(profile, "pulse", quiet=quiet) as session:
        gc.collect()  # The first collection was put off, and garbage must not pile up here.
        gc.freeze()
        Pulse(session).run()


def tick(
    ctx: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Decide even if nothing changed, or during backoff.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the prompt; no lock, call or write.")] = False,
    as_json: AsJson = False,
) -> None:
    profile = profile_of(ctx).require()
    if dry_run:
        return _dry_run(profile, as_json)
    from looop.pulse.tick import tick

    with _session(profile, "tick", quiet=True) as session:
        outcome = tick(session, force=force)
        problems = session.vitals.problems
    for problem in problems:
        say(problem.message)
    if as_json:
        fields = asdict(outcome)
        show_json({"outcome": fields.pop("kind"), **fields})
    else:
        show(f"{outcome.kind}: {outcome.detail}" if outcome.detail else outcome.kind)
    raise typer.Exit(1 if outcome.kind == "failed" else 0)


def _dry_run(profile: Profile, as_json: bool) -> None:
    from looop.pulse.dry_run import dry_run

    prompt, remark = dry_run(profile)
    if as_json:
        show_json({"prompt": prompt, "remark": remark})
        return
    show(prompt.rstrip())
    if remark:
        say(remark)


@contextmanager
def _session(profile: Profile, role: Role, *, quiet: bool) -> Iterator["Session"]:
    from looop.pulse.session import open_session

    with open_session(profile, role, None if quiet else _echo) as session:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, lambda *_: session.stop())
        yield session


def _echo(event: Mapping[str, Any]) -> None:
    name = event["event"].removeprefix("tick.")
    detail = event.get("detail", "nothing to do; watching" if name == "unchanged" else "")
    parts = [
        safe(f"{datetime.now():%H:%M:%S}", dim=True),
        safe(f"{name:<11}", _COLORS.get(event["level"], "green" if name == "acted" else "cyan")),
        safe(detail, dim=name == "unchanged"),
        safe(f"({usd(event['cost_usd'])})", dim=True) if "cost_usd" in event else "",
    ]
    with suppress(OSError):  # A closed terminal is no reason to stop.
        typer.echo(" ".join(parts).rstrip(), err=True)


def up(ctx: typer.Context) -> None:
    from looop.pulse import daemon
    from looop.store.rules import watch_rules

    profile = profile_of(ctx)
    if running := running_pulse(profile):
        return say(f"the pulse is already running (pid {running.pid})")
    _set_up_if_empty(profile)
    read_settings(profile)
    watch_rules(profile)
    return say(f"the pulse is running (pid {daemon.start(profile)}); `looop status` shows how it is doing")


def down(
    ctx: typer.Context,
    keep_workers: Annotated[bool, typer.Option("--keep-workers", help="Let workers run on.")] = False,
) -> None:
    from looop.pulse import daemon

    profile = profile_of(ctx)
    pid = daemon.stop(profile)
    say(f"stopped the pulse (pid {pid})" if pid else "the pulse is not running")
    if not keep_workers and daemon.has_helpers(profile):
        send(profile, Fleet("stop-all"))


def pause(ctx: typer.Context) -> None:
    send(profile_of(ctx), Steer("pause"))


def resume(ctx: typer.Context) -> None:
    send(profile_of(ctx), Steer("resume"), needs_pulse=True)


def wake(ctx: typer.Context) -> None:
    send(profile_of(ctx), Steer("wake"), needs_pulse=True)

"""Where alerts go, and how each kind of target is reached."""

import html
import sys
from collections.abc import Callable
from typing import Literal

from looop.host import process
from looop.model.errors import cause_of
from looop.model.frozen import frozen
from looop.model.settings import Notify
from looop.model.text import one_line
from looop.store import chat
from looop.store.outbox import Alert
from looop.store.profile import Profile

TIMEOUT_S = 30

TITLES = {"notification": "looop", "ask": "looop needs you", "trouble": "looop is in trouble", "recovered": "looop"}
_ON_MACOS = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


@frozen
class Target:
    kind: Literal["command", "url", "desktop", "telegram"]
    address: str


def targets(profile: Profile, notify: Notify) -> list[Target]:
    chosen = [Target("url", url) for url in notify.urls] + (
        [Target("command", notify.command)] if notify.command else []
    )
    if notify.desktop or (notify.desktop is None and not chosen):
        name = "osascript" if sys.platform == "darwin" else "notify-send"
        if program := profile.which(name):
            chosen.append(Target("desktop", program))
    if chat.is_paired(profile):
        chosen.insert(0, Target("telegram", "the paired chat"))
    return chosen


def deliver(profile: Profile, target: Target, alert: Alert, should_stop: Callable[[], bool]) -> str:
    """Returns why it failed, or nothing. A desktop that is not there is no failure: nobody chose it."""
    if target.kind == "telegram":
        return _to_the_chat(profile, alert)
    title = TITLES[alert.kind]
    env = {**profile.user_env, "LOOOP_TITLE": title, "LOOOP_MESSAGE": alert.message, "LOOOP_ALERT": alert.kind}
    if target.kind == "command":
        argv = ["/bin/sh", "-c", target.address]
    elif target.kind == "url":
        argv, env = process.python("looop.alerts.by_url"), env | {"LOOOP_URL": target.address}
    elif sys.platform == "darwin":
        argv = [target.address, *(word for line in _ON_MACOS for word in ("-e", line)), title, alert.message]
    else:
        argv = [target.address, "--", title, html.escape(alert.message, quote=False)]
    job = process.Command(argv, profile.root, env, TIMEOUT_S, alert.message + "\n", keep_bytes=2_048)
    ended = process.run(job, lambda: "stopped" if should_stop() else None)
    if ended.ok or target.kind == "desktop":
        return ""
    where = target.address.partition(":")[0] + "://…" if target.kind == "url" else "the notify command"
    said = one_line(profile.secrets.mask(ended.stderr.decode(errors="replace"))[-200:])
    return f"{where}: {said or ended.in_words}"


def _to_the_chat(profile: Profile, alert: Alert) -> str:
    """The chat's own process sends it, so that an outage or a rate limit there keeps no other target waiting."""
    if alert.awaits_a_reply:
        return ""
    try:
        chat.hand_over(profile, alert)
    except OSError as error:
        return f"Telegram: {cause_of(error)}"
    return ""

"""Sending a request, and telling the person what came of it."""

from looop.cli.console import say
from looop.model.requests import Request
from looop.store.holder import running_pulse
from looop.store.profile import Profile


def send(profile: Profile, request: Request, *, needs_pulse: bool = False) -> None:
    from looop.pulse.requests import submit

    say(submit(profile, request))
    if needs_pulse and not running_pulse(profile):
        say("no pulse is running; `looop up` or `looop tick` takes it from here")

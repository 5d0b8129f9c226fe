"""Pairing a chat, in which the person can reply."""

import sys
from typing import Annotated

import typer

from looop.cli.console import profile_of, say, show
from looop.model import fixes
from looop.model.errors import BadInput, Refused
from looop.store import chat
from looop.store.holder import running_pulse
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.supervisor import mailbox

TELEGRAM_API = "https://api.telegram.org"
MAX_TOKEN_BYTES = 1_024

notify = typer.Typer(no_args_is_help=True)


@notify.command()
def telegram(
    ctx: typer.Context,
    api: Annotated[str | None, typer.Option(metavar="URL", help="A Bot API server of your own.")] = None,
    unpair: Annotated[bool, typer.Option("--unpair", help="End the pairing, and delete the token.")] = False,
) -> None:
    """Pair your Telegram account. It asks for the bot's token, or reads it from standard input."""
    profile = profile_of(ctx).require()
    if mailbox.VARIABLE in profile.environ:
        raise Refused("a worker cannot pair or unpair a chat")
    if unpair:
        _unpair(profile)
    elif chat.is_paired(profile):
        _show_the_pairing(profile, api)
    else:
        _pair(profile, TELEGRAM_API if api is None else api)


def _pair(profile: Profile, api: str) -> None:
    from looop.telegram.api import checked_address, checked_token
    from looop.telegram.pairing import pair

    urls = read_settings(profile).notify.urls
    pairing = pair(profile, checked_address(api), checked_token(_read_token()), _show_code)
    say(pairing.in_words)
    if any(url.startswith("tgram:") for url in urls):
        say(f"notify also has a tgram:// URL, which would repeat each alert; remove it with {fixes.EDIT}")
    if not running_pulse(profile):
        say("no pulse is running; the chat begins with `looop up`")


def _read_token() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.read(MAX_TOKEN_BYTES).decode("utf-8-sig", "replace").strip()
    say("Make a bot for this profile: in Telegram, send /newbot to @BotFather.")
    return str(typer.prompt("Its token (not shown)", hide_input=True, err=True)).strip()


def _show_code(bot: str, code: str) -> None:
    show(f"Within 10 minutes, send {code} to @{bot}, or open https://t.me/{bot}?start={code}")


def _show_the_pairing(profile: Profile, api: str | None) -> None:
    pairing = chat.read_pairing(profile)
    if pairing is None:
        return
    if api is not None and api.rstrip("/") != pairing.api:
        raise BadInput(f"{pairing.in_words}, through {pairing.api}; for another server, {chat.PAIR_AGAIN}")
    say(f"{pairing.in_words}; `looop notify telegram --unpair` ends that")
    for trouble in chat.troubles(profile):
        say(f"{trouble.message}; {trouble.fix}")


def _unpair(profile: Profile) -> None:
    from looop.telegram.pairing import unpair

    if not chat.is_paired(profile):
        say("no Telegram account is paired")
        return
    unpair(profile)
    say("unpaired: no button works any more, and the token is deleted from this machine")

"""Signing the policy, and looking after keys."""

from typing import Annotated

import typer

from looop.cli.console import AsJson, profile_of, say, show, show_json, show_table
from looop.model import fixes
from looop.snapshots.keys import Keyring
from looop.snapshots.signed_policy import SignedPolicy
from looop.store.settings import read_settings

key = typer.Typer(help="List, export, rotate, revoke or trust signing keys.", no_args_is_help=True)


def sign(ctx: typer.Context) -> None:
    profile = profile_of(ctx).require()
    show_table((change, name) for name, change in SignedPolicy(profile).sign().items())
    say(f"signed the policy with key {Keyring(profile).own_id}")
    if not read_settings(profile).require_signed_policy:
        say(f"{fixes.to_set('require_signed_policy', 'true')} makes the pulse insist on it")


@key.command("list")
def list_keys(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the keys. One that is "carried" is in the profile, but not trusted here."""
    keyring = Keyring(profile_of(ctx))
    found = [(name, status, name == keyring.own_id) for name, status in keyring.listing().items()]
    if as_json:
        show_json([{"id": name, "status": status, "signs": signs} for name, status, signs in found])
    else:
        rows = ((name, status, "signs" if signs else "") for name, status, signs in found)
        show_table(rows, if_empty="there are no keys yet; the first move makes one")


@key.command()
def export(ctx: typer.Context) -> None:
    """Print the public half of the signing key, for another machine to trust."""
    show(Keyring(profile_of(ctx).require()).export())


@key.command()
def rotate(ctx: typer.Context) -> None:
    """Sign with a new key from now on. What the old one signed still verifies."""
    say(f"key {Keyring(profile_of(ctx).require()).rotate()} signs from now on")


@key.command()
def revoke(ctx: typer.Context, key_id: Annotated[str, typer.Argument(metavar="KEY")]) -> None:
    """Distrust a key for good: nothing that it signed verifies or runs any more."""
    keyring = Keyring(profile_of(ctx).require())
    keyring.revoke(key_id)
    say(f"revoked key {key_id}" + (f"; key {keyring.rotate()} signs from now on" if key_id == keyring.own_id else ""))


@key.command()
def trust(
    ctx: typer.Context, name: Annotated[str, typer.Argument(metavar="KEY", help="A carried key's id, or a PEM file.")]
) -> None:
    """Trust a public key on this machine."""
    say(f"key {Keyring(profile_of(ctx)).trust(name)} is trusted")

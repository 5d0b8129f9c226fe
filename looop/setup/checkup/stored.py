"""What looop has written down."""

from collections.abc import Iterator

from looop.model.settings import Settings
from looop.model.text import usd
from looop.setup.checkup.finding import Finding
from looop.snapshots.chain import Chain
from looop.snapshots.signed_policy import SignedPolicy
from looop.status.health import Health
from looop.store import asks
from looop.store.ledger import Ledger
from looop.store.profile import Profile
from looop.store.vitals import Vitals


def check_ledger(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    totals = Ledger(profile).totals()
    if totals.bad_lines:
        fix = 'mend or delete it; a row needs "ts" and "cost_usd". The other rows count'
        yield Finding("ledger", "fail", f"{profile.ledger}: {totals.damage}", fix)
    else:
        yield Finding("ledger", "ok", f"{usd(totals.today_usd(profile.clock()))} today, {usd(totals.total_usd)} in all")


def check_state(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    troubles = [t for t in Health.of(profile).troubles if t.key in ("state", "damaged", "ledger", "runner")]
    failed = [Finding(t.key if t.key == "runner" else "state", "fail", t.message, t.fix) for t in troubles]
    failed += [Finding("state", "fail", message, "delete the file") for message in asks.read_all(profile)[1]]
    yield from failed or [Finding("state", "ok", "readable")]


def check_records(profile: Profile, settings: Settings) -> Iterator[Finding]:
    chain = Chain.to_read(profile)
    keys, last = chain.keyring, next(chain.latest(), None)
    if last and last.judgement.problems:
        yield Finding("snapshots", "fail", f"snapshot {last.id} is {last.judgement}", "see `looop snapshot verify`")
    elif last and keys.is_new_machine and keys.own_id != last.judgement.key:
        yield Finding(
            "snapshots",
            "fail",
            f"they are signed by key {last.judgement.key}",
            f"which {keys.how_to_trust(last.judgement.key)}",
        )
    else:
        signer = f"key {keys.own_id} signs" if keys.own_id else f"the first move makes a key in {profile.keys}"
        yield Finding("snapshots", "ok", f"{last.number if last else 'none'} so far; {signer}")
    if settings.require_signed_policy:
        SignedPolicy(profile).require()
    if not profile.which("git"):
        yield Finding(
            "history", "note", "git is not on PATH, so there is no history, `diff` or `rollback`, and no repo"
        )
    elif failing := [trouble for trouble in Vitals.read(profile).problems if trouble.key == "history"]:
        yield Finding("history", "fail", failing[0].message, failing[0].fix)
    else:
        yield Finding("history", "ok", "kept in git")

"""What the pulse needs of this machine."""

import tempfile
from collections.abc import Iterator

from looop.model.settings import Settings
from looop.setup import macos
from looop.setup.checkup.finding import Finding
from looop.setup.service import Service
from looop.status.health import Health
from looop.store.holder import Holder
from looop.store.profile import Profile


def check_data_dir(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    root = profile.root
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            file.write(b"x" * 4096)
    except OSError as error:
        yield Finding(
            "data dir",
            "fail",
            f"cannot write in {existing}: {error.strerror}",
            "make room there, or choose another --data-dir",
        )
        return
    profile.check_format()
    if existing != root:
        yield Finding("data dir", "note", f"{root} is not set up yet; `looop init` does that")
    elif root.stat().st_mode & 0o077:
        yield Finding("data dir", "note", f"{root} can be opened by other users; `chmod 700` closes it")
    else:
        yield Finding("data dir", "ok", str(root))


def check_lock(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    if holder := Holder.live(profile):
        ailing = [trouble for trouble in Health.of(profile).troubles if trouble.key in ("pulse", "tick")]
        if holder.role == "pulse" and ailing:
            yield Finding("lock", "fail", ailing[0].message, ailing[0].fix)
        else:
            yield Finding("lock", "ok", f"held by a {holder.role} (pid {holder.identity.pid})")
    elif profile.lock.exists():
        yield Finding("lock", "note", "its holder has died; the next pulse or tick takes it over")
    else:
        yield Finding("lock", "ok", "free")


def check_service(profile: Profile, _settings: Settings) -> Iterator[Finding]:
    problems = Service(profile).private_variables()[1]
    return (
        Finding("service", "fail", problem, "until then the service starts without that line") for problem in problems
    )


def check_macos(profile: Profile, settings: Settings) -> Iterator[Finding]:
    return (Finding("macos", "note", message, fix) for message, fix in macos.findings(profile, settings))

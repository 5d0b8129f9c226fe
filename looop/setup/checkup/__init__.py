"""The checks of `looop doctor`. Each tries the real thing, and each failure comes with its fix."""

from collections.abc import Callable, Iterator

from looop.model import fixes
from looop.model.errors import BadInput, LooopError, cause_of
from looop.model.settings import Settings
from looop.model.text import usd
from looop.setup.checkup import agents, machine, policy, services, stored
from looop.setup.checkup.finding import Finding
from looop.store.profile import Profile
from looop.store.settings import read_settings

Check = Callable[[Profile, Settings], Iterator[Finding]]

_CHECKS: dict[str, Check] = {
    "data dir": machine.check_data_dir,
    "lock": machine.check_lock,
    "policy": policy.check_policy,
    "sensors": policy.check_sensors_and_rules,
    "workers": agents.check_workers,
    "service": machine.check_service,
    "macos": machine.check_macos,
    "github": services.check_github,
    "cluster": services.check_cluster,
    "alerts": services.check_alerts,
    "telegram": services.check_telegram,
    "ledger": stored.check_ledger,
    "state": stored.check_state,
    "records": stored.check_records,
}
_PAID_CHECKS: dict[str, Check] = {"live": agents.check_live, "worker": agents.check_live_worker}


def check_up(profile: Profile, *, live: bool) -> Iterator[Finding]:
    settings = Settings()
    try:
        settings = read_settings(profile)
        source = profile.settings if profile.settings.exists() else "the defaults"
        cap = "no daily cap" if settings.max_daily_usd is None else f"at most {usd(settings.max_daily_usd)} a day"
        yield Finding("settings", "ok", f"{source}: {cap}")
        yield from agents.check_runner(profile, settings)
    except BadInput as error:
        yield Finding("settings", "fail", str(error), f"mend it with {fixes.EDIT}")
    checks = _CHECKS | _PAID_CHECKS if live else _CHECKS
    for name, check in checks.items():
        try:
            yield from check(profile, settings)
        except (LooopError, OSError) as error:
            yield Finding(name, "fail", cause_of(error), "mend what the message names, and run `looop doctor` again")

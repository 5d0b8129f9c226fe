"""What looop speaks to: GitHub, Temporal and the targets of alerts."""

import importlib.util
from collections.abc import Iterator

from looop.alerts.targets import targets
from looop.host.git import Git
from looop.model import fixes
from looop.model.settings import Settings
from looop.model.text import plural
from looop.setup.checkup.finding import Finding, failures
from looop.setup.checkup.github import problems_of
from looop.store import chat, outbox, syncs
from looop.store.profile import Profile


def check_github(profile: Profile, settings: Settings) -> Iterator[Finding]:
    for name in syncs.repos(settings):
        failed = [Finding("github", "fail", f"{name}: {why}", fix) for why, fix in problems_of(profile, settings, name)]
        yield from failed or [
            Finding("github", "ok", f"{name}: gh reads its issues, pull requests and CI, and git may push")
        ]


def check_cluster(profile: Profile, settings: Settings) -> Iterator[Finding]:
    if not (cluster := settings.cluster):
        return
    if not importlib.util.find_spec("temporalio"):
        yield Finding("cluster", "fail", "temporalio is not installed", "install looop's temporal extra")
        return
    from looop.cluster.temporal import count_nodes

    Git(profile.root, profile.user_env, as_user=True)("ls-remote", "--", profile.expand_url(cluster.remote), "HEAD")
    nodes = count_nodes(profile, cluster)
    yield Finding("cluster", "ok" if nodes else "note", f"{plural(nodes, 'node')} lately at {cluster.address}")


def check_alerts(profile: Profile, settings: Settings) -> Iterator[Finding]:
    found = targets(profile, settings.notify)
    if settings.notify.urls and not importlib.util.find_spec("apprise"):
        yield Finding("alerts", "fail", "notify has URLs, but apprise is not installed", "install looop's notify extra")
    elif error := outbox.delivery_error(profile):
        yield Finding(
            "alerts",
            "fail",
            f"they cannot be delivered: {error}",
            f"mend notify with {fixes.EDIT}; they are tried again",
        )
    elif found:
        yield Finding("alerts", "ok", f"by {', '.join(target.kind for target in found)}")
    else:
        yield Finding(
            "alerts",
            "note",
            f"they go nowhere, and show only in `looop status`; {fixes.to_set('notify', 'URL')} sends them",
        )


def check_telegram(profile: Profile, settings: Settings) -> Iterator[Finding]:
    if pairing := chat.read_pairing(profile):
        yield from failures("telegram", chat.troubles(profile)) or [Finding("telegram", "ok", pairing.in_words)]

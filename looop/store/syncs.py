"""Where syncing with GitHub is kept: a watch and a syncer's folder for each repo."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looop.model.errors import BadInput
from looop.model.settings import Settings
from looop.model.syncing import Watch
from looop.model.troubles import Trouble
from looop.model.waiting import FRESH_ATTEMPTS, MINUTE_S, span
from looop.store import records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

SLOW_AFTER_S = 2 * MINUTE_S


def path_of(profile: Profile, repo: str) -> Path:
    return profile.tasks / "github" / f"{repo}.json"


def folder_of(profile: Profile, repo: str) -> WorkerFolder:
    return WorkerFolder.of(profile, f".github-{repo}")


def repos(settings: Settings) -> list[str]:
    return [name for name in settings.repos if settings.opens_pull_requests(name)]


def under_way(profile: Profile, names: list[str] | None = None) -> list[WorkerFolder]:
    """The folders of the syncers that the writer has yet to hear from."""
    if names is None:
        return [WorkerFolder(order.parent) for order in profile.workers.glob(".github-*/order.json")]
    return [folder for folder in (folder_of(profile, name) for name in names) if folder.order.exists()]


def trouble_of(profile: Profile, repo: str) -> Trouble | None:
    """A short outage shows in `status`, and sends no alert."""
    key, fix = f"github:{repo}", "its issues and pull requests wait, and it is tried again; `looop doctor` tries it now"
    with suppress(BadInput):
        if (watch := records.load(Watch, path_of(profile, repo))) and watch.retry:
            return Trouble(key, f"GitHub, for {repo}: {watch.retry.problem}", fix, watch.retry.fails >= FRESH_ATTEMPTS)
    with suppress(OSError):
        folder = folder_of(profile, repo)
        if (took_s := time.time() - folder.order.stat().st_mtime) > SLOW_AFTER_S and folder.is_supervised():
            return Trouble(key, f"GitHub, for {repo}: it is slow; one look has taken {span(took_s)}", fix, alerts=False)
    return None


def troubles(profile: Profile, settings: Settings) -> Iterator[Trouble]:
    return filter(None, (trouble_of(profile, repo) for repo in repos(settings)))

"""Where landing is kept: an attempt and a lander's folder for each repo, and the index of what has landed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.landing import Attempt, Landed
from looop.model.tasks import Task
from looop.model.troubles import Trouble
from looop.store import commits, records
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder


def path_of(profile: Profile, repo: str) -> Path:
    return profile.landings / f"{repo}.json"


def repos(profile: Profile) -> list[str]:
    """Those that have an attempt."""
    return files.stems_in(profile.landings, ".json")


def attempts(profile: Profile) -> dict[str, Attempt]:
    """One that cannot be read is left out."""
    found = {}
    for repo in repos(profile):
        with suppress(BadInput):
            if attempt := records.load(Attempt, path_of(profile, repo)):
                found[repo] = attempt
    return found


def folder_of(profile: Profile, repo: str) -> WorkerFolder:
    """No task's id begins with a dot."""
    return WorkerFolder.of(profile, f".landing-{repo}")


def being_tried(profile: Profile) -> list[WorkerFolder]:
    """The folders of the landers that the writer has yet to hear from."""
    return [folder_of(profile, repo) for repo, attempt in attempts(profile).items() if attempt.awaits_a_trial]


def troubles(profile: Profile) -> Iterator[Trouble]:
    for repo, attempt in attempts(profile).items():
        if attempt.hold:
            yield Trouble(f"landing:{repo}", f"nothing lands on {repo}: {attempt.hold.problem}", attempt.hold.fix)


def indexing(profile: Profile, row: Landed) -> commits.Change:
    return commits.append(_index(profile), records.line(row))


def has_any(profile: Profile) -> bool:
    return _index(profile).exists()


def snapshot_of(profile: Profile, task: Task) -> int | None:
    """Of its last landing, if that was looop's own."""
    rows = [row for row in _rows_with(profile, task.id) if (row.task, row.start_id) == (task.id, task.start_id)]
    return rows[-1].snapshot if rows else None


def rows_at(profile: Profile, commit: str) -> list[Landed]:
    """By the start of a commit's id."""
    return [row for row in _rows_with(profile, commit) if row.commit.startswith(commit)]


def _rows_with(profile: Profile, text: str) -> Iterator[Landed]:
    for line in files.read_from(_index(profile), 0).decode(errors="replace").splitlines():
        if text in line:
            with suppress(BadInput):
                yield records.parse(Landed, line, _index(profile))


def _index(profile: Profile) -> Path:
    return profile.tasks / "landed.jsonl"

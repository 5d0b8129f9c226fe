"""What `why` is asked about: a snapshot, a task, or a commit that has landed."""

import re
from contextlib import suppress
from typing import Any

from looop.model.errors import LooopError, Refused
from looop.model.frozen import frozen
from looop.model.landing import Landed
from looop.model.tasks import Task
from looop.model.text import usd
from looop.snapshots.chain import Chain
from looop.status.prose import sentence
from looop.status.why import Explanation, explain
from looop.store import landings, tasks
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.tasks.landing.telling import story


@frozen
class TaskStory:
    """Of a task that looop has not landed. It comes from the task's record, which is not signed."""

    task: Task

    @property
    def paragraphs(self) -> list[str]:
        task = self.task
        state = ": ".join(filter(None, [f"it is {task.state}", task.detail]))
        return ["\n".join(map(sentence, story(task))), f"{sentence(state)} It has cost {usd(task.cost_usd)}."]

    def as_json(self) -> dict[str, Any]:
        task = self.task
        return {"task": task.id, "state": task.state, "cost_usd": task.cost_usd, "text": "\n\n".join(self.paragraphs)}


def explain_named(chain: Chain, name: str) -> Explanation | TaskStory:
    profile = chain.profile
    with suppress(Refused):
        return explain(chain, chain.find(name))
    if task := tasks.find(profile, name):
        number = landings.snapshot_of(profile, task) if task.state == "landed" else None
        return explain(chain, chain.entry(number)) if number else TaskStory(task)
    for row in reversed(_landings_at(profile, name)):
        if row.snapshot:
            return explain(chain, chain.entry(row.snapshot))
        if (task := tasks.find(profile, row.task)) and task.start_id == row.start_id:
            return TaskStory(task)
    lists = "`looop snapshot list` and `looop task` show them"
    raise Refused(f"there is no snapshot {name!r}, and no task or landed commit of that name; {lists}")


def _landings_at(profile: Profile, name: str) -> list[Landed]:
    """`name` is the start of a commit's id, or whatever git takes for a commit, such as `main~2`."""
    if re.fullmatch("[0-9a-f]{7,64}", name):
        return landings.rows_at(profile, name)
    from looop.repos.source import Source

    found = []
    for repo in read_settings(profile).repos.values():
        with suppress(LooopError):
            found += landings.rows_at(profile, Source.find(profile, profile.expand(repo.path)).git.commit(name))
    return found

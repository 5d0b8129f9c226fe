"""What is to be done on GitHub. It follows from the tasks' records alone, so no crash can lose any of it."""

import os
from typing import Literal

from looop.model.asks import Question
from looop.model.errors import Refused
from looop.model.github import MAX_REPAIRS, Address
from looop.model.settings import Settings
from looop.model.syncing import Agenda, Followed, Push, Watch
from looop.model.tasks import Task
from looop.model.text import digest
from looop.repos.source import Source
from looop.store import asks, tasks
from looop.store.profile import Profile
from looop.store.writer import Writer
from looop.tasks.landing import telling
from looop.tasks.landing.entering import line_up
from looop.tasks.landing.sending_back import why_it_cannot_go_back
from looop.tasks.pulls import wording


def address_of(profile: Profile, settings: Settings, name: str) -> Address:
    repo = settings.repo_named(name)
    if repo.github:
        return Address.parse(repo.github)
    if found := Address.of_origin(Source.find(profile, profile.expand(repo.path)).origin_url or ""):
        return found
    raise Refused(
        f"cannot tell where the origin of {name} is on GitHub; say `looop repo add {name} --github OWNER/REPO`"
    )


def open_tasks(writer: Writer, name: str) -> list[Task]:
    return [task for task in tasks.held_by(writer, *tasks.SHELVES[:-1]) if task.repo == name]


def followed_tasks(writer: Writer, name: str) -> list[Followed]:
    found = open_tasks(writer, name)
    line, _ = line_up(writer.profile, [task for task in found if task.state == "landing"], together=False)
    to_push = {task.id for task in line if not task.is_pushed}
    return [
        _followed(writer, task, task.id in to_push) for task in found if task.issue or task.pull or task.id in to_push
    ]


def agenda_for(writer: Writer, settings: Settings, name: str, watch: Watch, followed: list[Followed]) -> Agenda:
    address = address_of(writer.profile, settings, name)
    return Agenda(os.urandom(8).hex(), address, settings.repos[name].label, watch.labels, followed)


def mark_of(task: Task, what: str = "") -> str:
    """Nobody can guess one, and so keep looop from posting by forging it."""
    return digest(f"{task.id} {task.start_id} {task.order} {what}")[:20]


def stamp_of(task: Task) -> str:
    return f"{task.turns} {task.state} {task.commit} {task.ask}"


def why_it_takes_no_revision(profile: Profile, task: Task) -> str:
    return why_it_cannot_go_back(profile, task) if task.commit else "it has had no worker"


def _what_it_takes(task: Task, *, can_be_revised: bool) -> Literal["nothing", "comments", "everything"]:
    if can_be_revised and task.state == "landing" and task.returns < MAX_REPAIRS:
        return "everything"
    return "comments" if task.state in ("landing", "failed") else "nothing"


def _followed(writer: Writer, task: Task, is_to_push: bool) -> Followed:
    ask = asks.load(writer, task.ask) if task.ask else None
    question = ask if isinstance(ask, Question) else None
    posts = _posts(task, question, writer.profile)
    can_be_revised = not why_it_takes_no_revision(writer.profile, task)
    return Followed(
        task.id,
        mark=mark_of(task),
        stamp=stamp_of(task),
        issue=task.issue,
        pull=task.pull,
        push=_push(task, writer.profile) if is_to_push else None,
        posts={mark: text for mark, text in posts.items() if mark not in task.posted},
        question=mark_of(task, question.id) if question else None,
        heard=task.heard,
        takes=_what_it_takes(task, can_be_revised=can_be_revised),
        result=task.commit if task.is_pushed and can_be_revised else None,
    )


def _posts(task: Task, question: Question | None, profile: Profile) -> dict[str, str]:
    if question:
        return {mark_of(task, question.id): wording.question(question, profile.secrets)}
    if task.state == "failed":
        return {mark_of(task, f"failed {task.turns}"): wording.giving_up(task, profile.secrets)}
    if task.state == "landing" and task.pull and task.is_pushed and len(task.rounds) > task.pull.rounds:
        return {mark_of(task, f"round {len(task.rounds)}"): wording.reply(task, profile.secrets)}
    return {}


def _push(task: Task, profile: Profile) -> Push:
    assert task.landing is not None
    secrets = profile.secrets
    title, _ = telling.what_was_asked(task, secrets)
    if task.pull:
        message = telling.message_of(task, [f"Revise: {title}", telling.public(task.account, secrets)])
        return Push(task.pull.basis, task.landing.commit, message, title="", body="")
    message, body = telling.commit_message(task, secrets), wording.pull_request(task, secrets)
    return Push(task.landing.start, task.landing.commit, message, title=title, body=body)

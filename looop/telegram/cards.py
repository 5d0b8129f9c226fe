"""A card is the message for one ask or ready task. Each of its buttons stands for a request on just what it shows."""

from dataclasses import replace

from looop.model.asks import Ask, Escalation, ParkedAction, Question, TaskApproval
from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.model.requests import ChangeTask, LandTasks, Respond
from looop.model.secrets import MASK
from looop.model.tasks import Task
from looop.model.text import one_line, usd
from looop.status.asks import is_about_a_change, preview_of
from looop.status.changes import change_of
from looop.status.tasks import TaskStatus, round_in_words
from looop.store import tasks
from looop.store.profile import Profile
from looop.telegram.layout import File, Layout
from looop.telegram.text import Text
from looop.telegram.waiting import Subject

LABEL_CHARS = 40

ChatRequest = Respond | LandTasks | ChangeTask


@frozen
class Button:
    label: str
    request: ChatRequest | None
    """None for the one that asks for typed words."""


@frozen
class Draft:
    text: Text
    files: list[File]
    rows: list[list[Button]]
    typed: Respond | ChangeTask | None = None
    """What a typed reply does. Its words become the request's text."""


def draft_of(profile: Profile, subject: Subject) -> Draft:
    layout = Layout(profile.secrets)
    match subject:
        case Task():
            return _of_a_task(profile, layout, subject)
        case Question():
            return _of_a_question(layout, subject)
        case ParkedAction():
            _show_an_action(profile, layout, subject)
        case TaskApproval() | Escalation():
            _show_an_approval(profile, layout, subject)
    buttons = [Button("Deny", Respond("deny", subject.id))]
    if layout.gaps:
        _point_elsewhere(layout, "approved", "looop asks")
    else:
        buttons.insert(0, Button("Approve", Respond("approve", subject.id)))
    return Draft(layout.text, layout.files, [buttons])


def bare_draft(subject: Subject) -> Draft:
    """For one whose card cannot be made, or is not taken by Telegram."""
    command = f"looop task show {subject.id}" if isinstance(subject, Task) else "looop asks"
    text = Text().bold("Waiting for you:").say(" ").code(subject.id)
    return Draft(text.paragraph("It cannot be shown here. At your computer: ").code(command), [], [])


def _of_a_question(layout: Layout, ask: Question) -> Draft:
    if ask.task:
        layout.heading("Question from worker", ask.task)
    else:
        layout.heading("Question", ask.id)
    options = [layout.secrets.mask(option) for option in ask.action.options or []]
    layout.whole("It asks", ask.summary, "question.txt")
    listed = (f"{number}. " + option.replace("\n", "\n   ") for number, option in enumerate(options, 1))
    layout.whole("Options", "\n".join(listed), "options.txt")
    rows = [
        [Button(f"{number}. {one_line(option, LABEL_CHARS)}", Respond("answer", ask.id, option))]
        for number, option in enumerate(options, 1)
    ]
    rows.append([Button("Answer…", None), Button("Dismiss", Respond("deny", ask.id))])
    return Draft(layout.text, layout.files, rows, typed=Respond("answer", ask.id))


def _show_an_action(profile: Profile, layout: Layout, ask: ParkedAction) -> None:
    preview = preview_of(profile, ask)
    layout.heading(f"Approve {ask.action.action}?", ask.id)
    layout.excerpt("Its reason", preview.reason, 600)
    if preview.problem:
        layout.excerpt("It can no longer run", preview.problem, 400)
        layout.gaps.append("it can no longer run")
    if preview.is_diff:
        layout.excerpt("Action", ask.summary, 200)
        layout.whole("Diff", preview.text, f"{ask.id}.diff")
    else:
        layout.whole("Exactly this", preview.text, f"{ask.id}.txt")


def _show_an_approval(profile: Profile, layout: Layout, ask: TaskApproval | Escalation) -> None:
    if isinstance(ask, Escalation):
        layout.heading("Accept this run?", ask.task)
        layout.whole("The ruling", ask.summary, "ruling.txt")
        layout.whole("Checks and reviews", ask.evidence, "evidence.txt")
    else:
        layout.heading("Approval for task", ask.task)
        layout.whole("It asks", ask.summary, "question.txt")
        layout.whole("What would run", ask.evidence, f"{ask.id}.txt")
        if MASK in ask.summary + ask.evidence:
            layout.gaps.append("what looks like a secret is masked")
    if is_about_a_change(ask):
        _show_the_change(profile, layout, ask)


def _of_a_task(profile: Profile, layout: Layout, task: Task) -> Draft:
    layout.heading("Ready, with doubts:" if task.misgivings else "Ready:", task.id)
    layout.excerpt("Task", task.title, 150)
    layout.excerpt("Doubts", "\n".join(task.misgivings), 700)
    layout.excerpt("Its worker says", task.account, 900)
    layout.excerpt("Size and cost", f"{TaskStatus(task, None).size}  {usd(task.cost_usd)}", 250)
    checks = "\n".join(round_in_words(task.round))
    if checks:
        layout.excerpt("Checks pass" if task.verify == "pass" else "Not proven by its checks", checks, 600)
    else:
        layout.text.paragraph("No check has run on it.")
    commit = _show_the_change(profile, layout, task) or task.commit or ""

    buttons, typed = [], None
    if layout.gaps:
        _point_elsewhere(layout, "landed", f"looop task diff {task.id}")
    else:
        buttons.append(Button("Land", LandTasks([task.id], shown={task.id: commit})))
    drop = ChangeTask("drop", task.id, shown=commit)
    if not task.loop:
        buttons.append(Button("Revise…", None))
        typed = replace(drop, kind="revise")
    buttons.append(Button("Drop", drop))
    return Draft(layout.text, layout.files, [buttons], typed)


def _show_the_change(profile: Profile, layout: Layout, subject: Task | Ask) -> str | None:
    """Returns the commit that the diff leads to."""
    try:
        task = subject if isinstance(subject, Task) else tasks.require(profile, str(subject.task))
        change = change_of(profile, task)
        patch = change.patch() if change else ""
    except LooopError as error:
        layout.excerpt("Its diff cannot be read", str(error), 150)
        layout.gaps.append("its diff is missing")
        return None
    if patch:
        layout.diff(patch, task.id)
    elif change or (task.repo and not task.round.result):
        layout.text.paragraph("It changes no file.")
    else:
        layout.gaps.append("there is no diff of what its worker made")
    return change.commit if change else None


def _point_elsewhere(layout: Layout, verb: str, command: str) -> None:
    layout.text.paragraph().bold(f"It cannot be {verb} here:").say(f" {layout.gaps[0]}. At your computer: ").code(
        command
    )

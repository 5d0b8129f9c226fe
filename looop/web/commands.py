"""What each button does. Nearly all send the same request as the command of that name."""

import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from looop.model import actions
from looop.model.errors import BadInput, Unanswered
from looop.model.requests import (
    AddTasks,
    ChangeTask,
    Edit,
    Fleet,
    LandTasks,
    LoopRequest,
    NewTask,
    Request,
    Respond,
    Rollback,
    Steer,
    WorkerRequest,
    check_budget,
)
from looop.model.schema import validate
from looop.pulse import daemon
from looop.pulse.requests import submit
from looop.setup import configuring
from looop.store import policy, records
from looop.store.holder import running_pulse
from looop.store.profile import Profile
from looop.tasks.backlog import read_items
from looop.web.comments import revision_from
from looop.web.site import Site

BY = "a person, on the page"
PATIENCE_S = 2

Form = defaultdict[str, str]

_NEED_A_PULSE = {"answer", "approve", "add", "revise", "land", "revert", "resume", "wake"}
_one_at_a_time = threading.Lock()


def run(site: Site, command: str, body: bytes) -> str:
    """Returns what to tell the person."""
    profile = site.profile
    form = defaultdict(str, records.parse(dict[str, str], body.decode(errors="replace"), Path("the form")))
    with _one_at_a_time:
        if command in _DONE_HERE:
            return _DONE_HERE[command](profile, form)
        try:
            said = submit(profile, _request(site, command, form), PATIENCE_S, by=BY)
        except Unanswered:
            return "Sent. It waits for the pulse, which has yet to answer."
    is_stalled = command in _NEED_A_PULSE and not running_pulse(profile)
    return f"{said}. No pulse is running; Start takes it from here." if is_stalled else said


def _request(site: Site, command: str, form: Form) -> Request:
    match command:
        case "answer":
            return Respond("answer", form["ask"], _answer(form))
        case "approve":
            return Respond("approve", form["ask"])
        case "deny":
            return Respond("deny", form["ask"], form["reason"].strip())
        case "pause" | "resume" | "wake":
            return Steer(command)
        case "start" | "reset" | "accept" | "reject":
            return LoopRequest(command, form["name"])
        case "rollback":
            return Rollback(form["snapshot"], only=True)
        case "write_goal" | "archive_goal" | "write_playbook" | "write_schedule" | "drop_schedule":
            return _edit(site.profile, command, form)
    return _about_tasks(site, command, form)


def _about_tasks(site: Site, command: str, form: Form) -> Request:
    task_id, shown = form["task"], form.get("shown")
    match command:
        case "add":
            return _new_tasks(site.profile, form)
        case "land":
            commits = {name.removeprefix("land:"): form[name] for name in form if name.startswith("land:")}
            return LandTasks(list(commits), commits)
        case "revise":
            return ChangeTask("revise", task_id, revision_from(site.diffs, task_id, form), _budget(form), shown)
        case "drop" | "revert":
            return ChangeTask(command, task_id, shown=shown)
        case "tell":
            return WorkerRequest(validate(actions.TellWorker, {"id": task_id, "message": form["words"]}, "the message"))
        case "restart":
            return Fleet("restart", task_id)
    raise BadInput(f"there is no command {command!r}")


def _answer(form: Form) -> str:
    """An option and what was typed beside it go together."""
    parts = [part for part in (form["option"], form["words"].strip()) if part]
    if not parts:
        raise BadInput("an answer needs some words")
    return "\n".join(parts)


def _new_tasks(profile: Profile, form: Form) -> AddTasks:
    given = {name: text.strip() for name, text in form.items() if text.strip()}
    backlog = profile.expand(given["backlog"]).resolve() if "backlog" in given else None
    if backlog and given.keys() & {"prompt", "new_id", "cron"}:
        raise BadInput("a backlog takes no text, id or repetition")
    prompts = read_items(backlog) if backlog else [form["prompt"].strip()]
    return AddTasks(
        [NewTask(prompt, given.get("new_id")) for prompt in prompts],
        repo=given.get("repo"),
        after=form["after"].replace(",", " ").split(),
        verify=given.get("verify"),
        runner=given.get("runner"),
        budget_usd=_budget(form),
        cron=given.get("cron"),
        backlog=str(backlog) if backlog else None,
    ).checked()


def _budget(form: Form) -> float | None:
    try:
        return check_budget(float(form["budget"]) if form["budget"] else None)
    except (ValueError, BadInput):
        raise BadInput("the budget should be an amount above 0") from None


def _edit(profile: Profile, command: str, form: Form) -> Edit:
    """A form with a `base` replaces only the text that it was shown."""
    fields = {name: text for name, text in form.items() if text and name != "base"}
    if "body" in fields:
        fields["body"] = fields["body"].removesuffix("\n") + "\n"
    if "when" in fields:
        fields[fields.pop("timing", "cron")] = fields.pop("when")
    action = validate(actions.ACTIONS[command], fields, command.partition("_")[2])
    assert isinstance(action, actions.FileAction)
    return Edit(action, (form["base"] or None) if "base" in form else policy.digest_of(profile, action.target))


def _up(profile: Profile, _form: Form) -> str:
    running = running_pulse(profile)
    return f"the pulse is running (pid {running.pid if running else daemon.start(profile)})"


def _down(profile: Profile, _form: Form) -> str:
    daemon.stop(profile)
    return submit(profile, Fleet("stop-all"), by=BY) if daemon.has_helpers(profile) else "stopped the pulse"


def _set_the_cap(profile: Profile, form: Form) -> str:
    cap_usd, _ = configuring.set_key(profile, "max_daily_usd", form["cap"])
    return f"max_daily_usd is {cap_usd}"


_DONE_HERE: dict[str, Callable[[Profile, Form], str]] = {"up": _up, "down": _down, "cap": _set_the_cap}

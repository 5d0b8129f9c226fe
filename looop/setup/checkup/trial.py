"""Trying a real worker for `looop doctor --live`. It is a task like any other, so it is confined, capped and booked."""

import time

from looop.model.errors import Refused
from looop.model.requests import ChangeTask, Fleet
from looop.model.tasks import TRIAL_ID
from looop.model.text import usd
from looop.pulse.requests import submit
from looop.store import fleet, tasks
from looop.store.profile import Profile

TIMEOUT_S = 5 * 60
POLL_S = 0.1


def try_a_worker(profile: Profile) -> tuple[bool, str]:
    """Whether it got its turn, and what came of that. Raises Refused if it could not work."""
    _drop_if_open(profile)
    try:
        reply, deadline = submit(profile, Fleet("try-a-worker")), time.monotonic() + TIMEOUT_S
        while (found := fleet.require(profile, TRIAL_ID)).state == "running" and time.monotonic() < deadline:
            time.sleep(POLL_S)
    finally:
        submit(profile, Fleet("settle"))
        _drop_if_open(profile)
    task = found.task
    if not (task.turns or task.cannot_start):
        return False, f"no worker was tried, as it would be {reply}"
    if found.verify != "pass":
        raise Refused(
            f"a worker could not make a file with {task.runner}: {found.in_words if task.turns else task.detail}"
        )
    where = "in the sandbox" if task.confined else "with no sandbox"
    return True, f"a worker ran a command {where} with {task.runner}, for {usd(found.cost_usd)}"


def _drop_if_open(profile: Profile) -> None:
    if (task := tasks.find(profile, TRIAL_ID)) and task.is_a_trial and task.is_open:
        submit(profile, ChangeTask("drop", TRIAL_ID))

"""A request reaches the writer whole, and the journal says who sent it."""

from typing import get_args

from looop.model import requests as kinds
from looop.model.actions import StartWorker, WriteSchedule
from looop.model.workers import CheckResult
from looop.pulse.requests import submit
from looop.store import records, requests

ONE_OF_EACH = [
    kinds.Steer("pause"),
    kinds.Respond("answer", "abc", "blue"),
    kinds.Edit(WriteSchedule(name="nightly", cron="0 3 * * *"), None),
    kinds.Probe(),
    kinds.Replay(1, None, "Be careful."),
    kinds.RecordEdits(),
    kinds.Rollback("000001", only=True),
    kinds.WorkerRequest(StartWorker(id="w", prompt="Do it.")),
    kinds.Fleet("restart", "w"),
    kinds.AddTasks([kinds.NewTask("Do it.")], after=["w"], budget_usd=2),
    kinds.ChangeTask("revise", "w", "Again.", 1.5),
    kinds.LandTasks(["w"], {"w": "abc"}),
    kinds.AddLoop("mend", "spec", "{}", replace=False),
    kinds.LoopRequest("start", "mend"),
    kinds.Tried("mend", "1", "abc", good=True, results=[CheckResult("true", True, "exit 0", "")]),
]


def test_every_kind_is_read_back_as_it_was_sent(loop):
    assert {type(request) for request in ONE_OF_EACH} == set(get_args(kinds.Request))
    for request in ONE_OF_EACH:
        path = requests.drop_off(loop.profile, request, "Ann")
        assert records.load(requests.Envelope, path) == requests.Envelope(request, "Ann")


def test_a_pause_is_journaled_only_if_it_is_no_command(loop):
    submit(loop.profile, kinds.Steer("pause"))
    submit(loop.profile, kinds.Steer("resume"), by="Ann")
    assert loop.journal == ["resume — by Ann"]

"""An approval can be taken back until its action begins."""

from looop.model.requests import AddTasks, NewTask, Respond
from looop.store import requests
from tests.support.loop import shell, until


def parked(loop, cmd="touch ran"):
    loop.then(shell(cmd))
    return loop.tick().ask


def test_a_denial_after_an_approval_holds(loop):
    ask = parked(loop)
    loop.cli("approve", ask)
    assert f"`looop deny {ask}` takes that back" in loop.cli("asks").stderr
    loop.cli("deny", ask)
    loop.ticks(2)
    assert not (loop.root / "ran").exists()


def test_so_does_one_that_arrives_while_the_sensors_are_read(loop, monkeypatch):
    ask = parked(loop)
    loop.respond("approve", ask)
    sense = loop.session.sense

    def denied_meanwhile(**options):
        requests.drop_off(loop.profile, Respond("deny", ask))
        return sense(**options)

    monkeypatch.setattr(loop.session, "sense", denied_meanwhile)
    loop.tick()
    assert not (loop.root / "ran").exists()


def test_an_approval_that_waited_beside_its_denial_is_never_applied(loop):
    loop.configure(runner="none", worker_runner="scripted", permissions={"start_worker": "ask"})
    loop.works("true")
    loop.request(AddTasks([NewTask("Do it.", "t")], by_agent=True))
    [ask] = loop.json("asks")
    for kind in ("approve", "deny"):
        requests.drop_off(loop.profile, Respond(kind, ask["id"]))
    loop.ticks(2)
    assert loop.json("task", "show", "t")["state"] == "dropped"


def test_once_it_has_begun_a_denial_is_refused(loop):
    ask = parked(loop, "touch ran; until [ -e go ]; do sleep 0.05; done; echo all done")
    loop.pulse()
    loop.cli("approve", ask)
    until((loop.root / "ran").exists)
    assert "has already begun" in loop.cli("deny", ask, code=1).stderr
    (loop.root / "go").touch()
    until(lambda: "approved as ask" in loop.read("journal.md"))
    assert "Its command printed:\n  all done" in loop.cli("why", "2").stdout

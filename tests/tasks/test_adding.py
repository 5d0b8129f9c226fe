"""`looop task add`: one task, a backlog, a schedule; and all or nothing."""

import pytest

from looop.model.errors import BadInput
from looop.model.waiting import DAY_S
from looop.tasks import adding
from looop.tasks.backlog import MAX_BYTES, read_items
from tests.support.backlog import OWN_FILE

BACKLOG = """\
# To do

- [ ] Mend the café's menu
  - with its prices
- [x] Buy milk
- A note

```
- [ ] not this
```

1. [ ] Port the CLI

## Done

- [ ] Old
"""
ITEMS = ["Mend the café's menu\n- with its prices", "Port the CLI"]


@pytest.mark.parametrize(
    "saved",
    [
        BACKLOG.encode(),
        BACKLOG.replace("\n", "\r\n").encode("utf-8-sig"),
        BACKLOG.rstrip().encode(),
        BACKLOG.replace("\n", "  \n").encode(),
        BACKLOG.replace("- [ ] M", "-\u00a0[ ]\u00a0M").encode(),
    ],
    ids=["clean", "windows", "no last newline", "trailing spaces", "pasted"],
)
def test_a_backlog_as_people_save_it(tmp_path, saved):
    (path := tmp_path / "b.md").write_bytes(saved)
    assert read_items(path) == ITEMS


@pytest.mark.parametrize(
    ("saved", "why"),
    [
        (BACKLOG.encode("cp1252"), "UTF-8"),
        (BACKLOG.encode("utf-16-le"), "UTF-8"),
        (b"Just prose.", "has no list"),
        (b"- " + b"x" * MAX_BYTES, "b.md"),
    ],
    ids=["ansi", "utf-16", "prose", "huge"],
)
def test_a_backlog_that_cannot_be_read_names_the_cause(tmp_path, saved, why):
    (path := tmp_path / "b.md").write_bytes(saved)
    with pytest.raises(BadInput, match=why):
        read_items(path)


def test_adding_a_backlog_again_adds_only_what_is_new_and_asks_about_a_rewording(queue, loop):
    repo = queue.make({"BACKLOG.md": BACKLOG})
    loop.configure(max_workers=0)
    add = ("task", "add", "--from", str(repo.path / "BACKLOG.md"))
    assert "added 2 tasks" in loop.cli(*add).stderr
    assert "no new item" in loop.cli(*add).stderr
    repo.commit({"BACKLOG.md": "- Port the CLI now\n- Write a manual\n"})
    loop.cli(*add)
    assert list(queue.states.values()) == ["room", "room", "approval", "room"]


def test_a_worker_cannot_write_itself_more_work_unnoticed(queue, loop):
    repo = queue.make({"BACKLOG.md": "- One\n"}, verify="true")
    loop.works("echo '- Two' >> BACKLOG.md")
    loop.cli("task", "add", "--from", str(repo.path / "BACKLOG.md"))
    queue.drain()
    assert queue.inbox == [("doubt", "one")]


@pytest.mark.parametrize(
    ("args", "why"),
    [
        (["x", "--repo", "nope"], "no repo 'nope'"),
        (["x", "--after", "nope"], "no task 'nope'"),
        (["x", "--id", "x", "--after", "x"], "after itself"),
        (["x", "--id", "a"], "still queued"),
        (["x", "--budget", "nan"], "budget"),
        (["x", "--cron", "daily at 3"], "cron"),
        (["x", "--runner", "nope"], "nope"),
        (["--from", "/nowhere.md"], "no such file"),
        ([" "], "empty"),
    ],
)
def test_bad_input_adds_nothing(queue, loop, args, why):
    loop.configure(max_workers=0)
    queue.add("a")
    done = loop.cli("task", "add", *args, code=None)
    assert (done.returncode > 0, why in done.stderr, list(queue.states)) == (True, True, ["a"]), done.stderr


def test_a_cycle_through_an_id_that_is_used_again_is_refused(queue, loop):
    queue.run("looop give-up No", "a")
    queue.add("b", after=["a"])
    assert "after itself" in loop.cli("task", "add", "x", "--id", "a", "--after", "b", code=1).stderr


def test_a_backlog_past_the_limit_adds_none_of_its_items(queue, loop, monkeypatch):
    monkeypatch.setattr(adding, "MAX_OPEN_TASKS", 2)
    loop.tick()
    with pytest.raises(AssertionError, match="more than 2 open tasks"):
        queue.add("a", "b", "c")
    assert queue.states == {}


@pytest.mark.slow
def test_a_scheduled_task_is_made_anew_unless_the_last_is_still_open(queue, loop):
    queue.make()
    assert queue.run(OWN_FILE, "nightly", cron="0 3 * * *") == {"nightly": "task"}
    for _ in range(2):
        loop.now += DAY_S
        [first] = queue.drain().keys() - {"nightly"}
    assert f"task nightly is not made this time: task {first} is still ready" in loop.journal
    loop.cli("task", "drop", first)
    loop.now += DAY_S
    assert sorted(queue.drain().values()) == ["dropped", "ready", "task"]

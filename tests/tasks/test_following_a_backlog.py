"""The `backlog` recipe: a committed list becomes tasks, and stays in step."""

import pytest

from tests.support.backlog import OWN_FILE
from tests.support.loop import Repo


def after_a_while(queue):
    queue.loop.tick(60)
    return queue.drain()


@pytest.mark.slow
def test_the_recipe_makes_tasks_of_what_is_committed_and_drops_what_is_ticked_before_it_begins(queue):
    loop = queue.loop
    repo = queue.repo = Repo(loop.folder / "app", {"Todo.md": "\ufeff# Plans\r\n\r\n- [ ] One\r\n- [x] Old\r\n"})
    loop.works(OWN_FILE)
    assert (
        "Todo.md becomes a task"
        in loop.cli("init", "--recipe", "backlog", "--repo", str(repo.path), "--verify", "true").stderr
    )
    loop.settings["repos"] = queue.stored
    assert queue.drain() == {"one": "ready"}

    loop.configure(max_workers=0)
    (repo.path / "Todo.md").write_text("- [ ] One\n- [ ] Half a thou")
    assert after_a_while(queue) == {"one": "ready"}
    repo.commit({"Todo.md": "- [ ] One\n- [ ] Two\n- [ ] Three\n"})
    assert after_a_while(queue) == {"one": "ready", "two": "room", "three": "room"}
    repo.commit({"Todo.md": "- [x] One\n- [x] Two\n- [ ] Three\n"})
    assert after_a_while(queue) == {"one": "ready", "two": "dropped", "three": "room"}

    loop.works("echo '- [ ] More' >> Todo.md")
    loop.configure(max_workers=1)
    queue.drain()
    assert ([doubt.kind for doubt in queue["three"].round.doubts], loop.calls) == (["human-owned"], 0)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "main has no file list.md"), ("- Two".encode("utf-16"), "UTF-8")]
)
def test_a_list_that_cannot_be_read_is_a_trouble_and_drops_nothing(queue, content, cause):
    repo = queue.make({"list.md": "- One\n"}, backlog="list.md")
    queue.loop.configure(max_workers=0)
    queue.drain()
    (repo.path / "list.md").write_bytes(content) if content else (repo.path / "list.md").unlink()
    repo.commit({})
    assert (after_a_while(queue), cause in queue.loop.troubles) == ({"one": "room"}, True)
    repo.commit({"list.md": "- One\n- Two\n"})
    assert (after_a_while(queue), queue.loop.troubles) == ({"one": "room", "two": "room"}, "")


def test_the_recipe_says_so_if_the_list_is_not_committed(queue):
    repo = queue.make()
    (repo.path / "BACKLOG.md").write_text("- One\n")
    words = ("init", "--recipe", "backlog", "--repo", str(repo.path))
    assert "has no BACKLOG.md; commit one" in queue.loop.cli(*words, code=2).stderr
    assert "commit it there" in queue.loop.cli(*words, "--from", "BACKLOG.md", code=2).stderr

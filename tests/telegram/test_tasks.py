"""Ready tasks and runs in the chat, with real workers and a real repo."""

import shutil
from dataclasses import replace

import pytest

from looop.model.requests import AddTasks, ChangeTask, NewTask
from tests.support.backlog import KEEP_ALERTS
from tests.support.project import Project
from tests.support.specs import APPROVE, MEND, Runs, reject


def card_of(main, paired, script="echo fixed > app.txt; echo 'I mended the app.'"):
    main.ready(mend=script)
    paired.settle()
    return paired.api.cards[-1]


def test_a_ready_task_comes_once_with_all_that_is_needed_to_land_it(loop, api, main, paired):
    loop.configure(notify=KEEP_ALERTS)
    card = card_of(main, paired)
    assert api.sent == [card]
    assert "task mend ready" in main.alerts[0]
    for words in ("Do mend.", "I mended the app.", "+1", "check passed", "-broken\n+fixed"):
        assert any(words in quoted for quoted in card.quoted), words
    api.tap(card, "Land")
    api.tap(card, "Land")
    paired.settle()
    assert (main.drain(), main.on_main("app.txt")) == ({"mend": "landed"}, "fixed")
    assert paired.replies == ["land mend — by Ann (id 42) on Telegram"]
    paired.settle()
    assert (api.cards, api.sent[-1].own_words) == ([], "looop\n")


@pytest.mark.slow
def test_a_revision_reaches_the_worker_once_and_the_old_card_lands_nothing(loop, api, main, paired):
    old = replace(card_of(main, paired))
    (main.notes / "first.mend").write_text("echo better > app.txt")
    api.tap(old, "Revise…")
    paired.settle()
    api.write("Make it better.", reply_to=api.sent[-1])
    paired.hear()
    paired.restart()
    paired.settle()
    main.drain()
    api.tap(old, "Land")
    paired.settle()
    assert (main["mend"].revisions, main.drain()) == (["Make it better."], {"mend": "ready"})
    [new] = api.cards
    assert "+better" in new.quoted[-1]


def test_a_task_is_dropped(api, main, paired):
    api.tap(card_of(main, paired), "Drop")
    paired.settle()
    assert (main.states, len(paired.replies)) == ({"mend": "dropped"}, 1)


@pytest.mark.parametrize("label", ["Land", "Drop"])
def test_a_commit_that_was_not_shown_is_left_alone_and_gets_a_card_of_its_own(api, main, paired, label):
    card = card_of(main, paired)
    main.repo.git("switch", "-q", "looop/mend")
    main.repo.commit({"unseen.txt": "unseen\n"})
    main.repo.git("switch", "-q", "main")
    api.tap(card, label)
    paired.settle()
    assert main.drain() == {"mend": "ready"}
    assert api.saying("has changed since you were shown it")
    [new] = api.cards
    assert "+unseen" in new.quoted[-1]


@pytest.mark.slow
def test_a_task_that_is_revised_elsewhere_gets_a_new_card_even_with_the_same_commit(loop, api, main, paired):
    old = card_of(main, paired)
    loop.request(ChangeTask("revise", "mend", "Look again."))
    main.drain()
    paired.settle()
    assert (old.buttons, len(api.cards)) == ({}, 1)


def test_a_long_diff_goes_whole_as_a_file(loop, api, main, paired):
    card = card_of(main, paired, "seq 5000 > app.txt")
    assert api.sent[0].file == ("mend.diff", loop.cli("task", "diff", "mend").stdout)
    assert "Land" in card.buttons


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (r"printf 'a\0b' > app.bin", "binary"),
        (r"printf 'caf\351\n' > app.txt", "not UTF-8"),
        ("echo ghp_$(seq -s '' 20) > app.txt", "secret"),
    ],
)
def test_what_cannot_be_shown_whole_cannot_be_landed_here(api, main, paired, script, why):
    card = card_of(main, paired, script)
    assert (list(card.buttons), card.quoted[-1]) == (["Revise…", "Drop"], "looop task diff mend")
    assert why in card.own_words
    assert "ghp_1" not in card.text


@pytest.mark.slow
def test_a_failed_task_is_an_alert(api, main, paired):
    main.ready(mend="echo x > bad")
    paired.settle()
    [sent] = api.sent
    assert sent.quoted[0].startswith("task mend failed")


@pytest.mark.slow
def test_a_workers_question_is_answered_from_the_chat(api, main, paired):
    card = card_of(main, paired, '"$LOOOP_BIN" ask "Which colour?"')
    (main.notes / "first.mend").write_text("echo fixed > app.txt")
    assert card.text.startswith("Question from worker mend")
    api.write("Deep green.", reply_to=card)
    paired.settle()
    assert main.drain() == {"mend": "ready"}
    assert "Deep green." in main.prompt_of("mend")


@pytest.mark.slow
def test_an_escalated_run_is_accepted_on_its_diff(loop, sandboxed, api, paired):
    runs = Runs(loop)
    runs.makes(MEND)
    loop.then(APPROVE, reject(None))
    assert runs.run().state == "HUMAN_ESCALATED"
    paired.settle()
    [card] = api.cards
    assert "+fixed" in card.quoted[-1]
    api.tap(card, "Approve")
    paired.settle()
    assert paired.replies[0].startswith("accepted run mend-1")
    assert list(api.cards[0].buttons) == ["Land", "Drop"]


@pytest.mark.slow
def test_an_approved_run_comes_as_a_card_only(loop, sandboxed, api, paired):
    assert Runs(loop).run().state == "AUTO_APPROVED"
    paired.settle()
    assert [list(sent.buttons) for sent in api.sent] == [["Land", "Drop"]]


@pytest.fixture
def unconfined(loop):
    project = Project(loop)
    project.wrap("bwrap", "exit 1")
    return project


def test_with_no_sandbox_checks_are_approved_on_the_code_that_they_would_run(loop, api, paired, unconfined):
    unconfined.make(verify="grep -q fixed app.txt")
    unconfined.work("echo fixed > app.txt")
    paired.settle()
    [card] = api.cards
    assert "$ grep -q fixed app.txt" in card.quoted
    assert "+fixed" in card.quoted[-1]
    api.tap(card, "Approve")
    paired.settle()
    assert loop.finish().task.state == "ready"


def test_a_check_whose_command_is_masked_cannot_be_approved_here(api, paired, unconfined):
    unconfined.make(verify=f"echo ghp_{'x' * 30}")
    unconfined.work("echo fixed > app.txt")
    paired.settle()
    assert [list(card.buttons) for card in api.cards] == [["Deny"]]


def test_checks_on_work_that_is_in_no_repo_cannot_be_approved_here(loop, api, paired, unconfined):
    loop.request(AddTasks([NewTask("Do it.", "w")], verify="sh made.sh"))
    loop.finish()
    paired.settle()
    [card] = api.cards
    assert (list(card.buttons), "there is no diff" in card.text) == (["Deny"], True)


def test_a_task_whose_diff_cannot_be_read_cannot_be_landed_here(loop, api, main, paired):
    main.ready("mend")
    shutil.rmtree(loop.root / "workers/mend")
    shutil.rmtree(main.repo.path)
    paired.flush()
    [card] = api.cards
    assert ("Land" in card.buttons, "its diff is missing" in card.text) == (False, True)


def test_a_task_that_becomes_a_pull_request_by_itself_gets_no_card(api, main, paired):
    main.ready("mend")
    main.set(land="pr")
    paired.flush()
    assert api.cards == []

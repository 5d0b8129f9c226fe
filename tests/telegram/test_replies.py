"""A button works once, for the paired account, and on what it showed."""

from dataclasses import replace

import pytest

from looop.store import asks, requests
from looop.telegram.record import Record
from tests.support.telegram import GROUP, STRANGER


class Killed(BaseException):
    pass


def test_an_approval_shows_the_exact_command_and_runs_it(loop, api, paired):
    card = paired.approval("echo '<b>_ran_</b> 🙂' >> ran", reason="To try it")
    assert card.quoted[1:] == ["To try it", "echo '<b>_ran_</b> 🙂' >> ran"]
    api.tap(card, "Approve")
    paired.settle()
    assert loop.read("ran") == "<b>_ran_</b> 🙂\n"
    assert [line.split()[0] for line in paired.replies] == ["approved"]
    assert (card.buttons, api.sent[-1].own_words) == ({}, "Done\n")


def test_a_denied_action_does_not_run(loop, api, paired):
    api.tap(paired.approval(), "Deny")
    paired.settle()
    assert (loop.read("ran"), asks.ids(loop.profile)) == ("", [])
    assert [line.split()[0] for line in paired.replies] == ["denied"]


def test_an_option_answers_with_all_its_words(loop, api, paired):
    long = "blue, " * 30 + "or so"
    card = paired.question(options=["red", long])
    assert card.quoted[-1] == f"1. red\n2. {long}"
    api.tap(card, list(card.buttons)[1])
    paired.settle()
    assert long in loop.prompt


def test_a_reply_answers_the_question_that_it_is_to(api, paired):
    first = paired.question("First?")
    second = paired.question("Second?")
    api.write("green", reply_to=first)
    paired.settle()
    [line] = paired.replies
    assert '"First?" — green' in line
    assert api.cards == [second]


def test_the_answer_button_asks_for_words_once(api, paired):
    card = paired.question()
    for _ in range(2):
        api.tap(card, "Answer…")
        paired.settle()
    [prompt] = api.saying("What is your answer")
    assert prompt.fields["reply_markup"] == {"force_reply": True}
    api.write("green", reply_to=prompt)
    api.write("no, yellow", reply_to=prompt)
    paired.settle()
    assert ["— green" in line for line in paired.replies] == [True]
    assert api.saying("Nothing was done: that message does not wait for a reply")


def test_words_that_are_no_answer_do_nothing_and_are_told_so(loop, api, paired):
    approval, question = paired.approval(), paired.question()
    api.write("yes")
    api.write("yes", reply_to=approval)
    api.write(None, reply_to=question)
    paired.settle()
    assert (len(api.saying("Nothing was done")), len(api.cards), paired.replies) == (3, 2, [])


@pytest.mark.parametrize("second", ["Approve", "Deny"])
def test_a_double_tap_counts_once(loop, api, paired, second):
    card = paired.approval()
    api.tap(card, "Approve")
    api.tap(card, second)
    paired.hear()
    assert len(requests.pending(loop.profile)) == 1
    paired.settle()
    assert (loop.read("ran"), api.toasts) == ("ran\n", ["Sent to looop.", "This button no longer works."])


def test_an_old_button_does_nothing_to_the_same_command_asked_again(loop, api, paired):
    old = replace(paired.approval())
    api.tap(old, "Approve")
    paired.settle()
    new = paired.approval()
    api.tap(old, "Approve")
    api.tap(new, data=old.buttons["Approve"])
    api.tap(old, data=new.buttons["Approve"])
    paired.settle()
    assert (loop.read("ran"), api.cards) == ("ran\n", [new])


def test_a_card_that_is_settled_elsewhere_is_dead_at_once_and_loses_its_buttons(loop, api, paired):
    card = paired.approval()
    loop.respond("deny", asks.ids(loop.profile)[0])
    api.tap(card, "Approve")
    paired.settle()
    assert (api.toasts, card.buttons) == (["This button no longer works."], {})
    assert card.text.endswith("Settled elsewhere.")


@pytest.mark.parametrize("who", [{"user": STRANGER}, {"chat": GROUP}, {"user": STRANGER, "chat": GROUP}])
def test_a_stranger_and_a_group_get_no_effect_and_no_answer(loop, api, paired, who):
    approval, question = paired.approval(), paired.question()
    api.calls.clear()
    api.tap(approval, "Approve", **who)
    api.write("green", reply_to=question, **who)
    api.write("/more", **who)
    paired.settle()
    assert (api.calls, len(asks.ids(loop.profile)), loop.read("ran")) == (["getUpdates"], 2, "")
    paired.hear()
    assert api.updates == []


def test_an_update_of_an_unknown_shape_is_passed_over(loop, api, paired):
    card = paired.approval()
    api.push(message={"surprise": True})
    api.push(poll={})
    api.tap(card, "Approve")
    paired.settle()
    assert loop.read("ran") == "ran\n"


def test_a_tap_is_heard_when_update_ids_start_anew_lower(loop, api, paired):
    card = paired.approval()
    api.write("/start")
    paired.settle()
    paired.settle()
    api.next_update_id = 7
    api.tap(card, "Approve")
    paired.settle()
    assert loop.read("ran") == "ran\n"


def test_a_tap_counts_though_telegram_takes_neither_its_answer_nor_the_edit(loop, api, paired):
    card = paired.approval()
    api.taps_are_old = True
    api.tap(card, "Approve")
    api.sent.remove(card)
    paired.settle()
    assert (loop.read("ran"), paired.troubles) == ("ran\n", "")
    assert list(paired.question().buttons) == ["1. red", "2. blue", "Answer…", "Dismiss"]


def test_after_damage_to_its_record_old_buttons_are_dead_and_a_new_card_comes(loop, api, paired):
    old = paired.approval()
    loop.write(".state/chat/record.json", "{")
    paired.restart()
    api.tap(old, "Approve")
    paired.settle()
    assert loop.read("ran") == ""
    api.tap(api.cards[1], "Approve")
    paired.settle()
    assert loop.read("ran") == "ran\n"


def test_an_approved_action_that_has_yet_to_run_gets_no_second_card(loop, api, paired):
    api.tap(paired.approval(), "Approve")
    paired.hear()
    loop.session.apply_requests()
    paired.flush()
    assert (api.cards, len(asks.ids(loop.profile))) == ([], 1)


def test_an_approval_gets_no_second_card_while_its_commit_is_half_made(loop, api, paired):
    api.tap(paired.approval(), "Approve")
    paired.hear()
    before = loop.read(".state/state.json")
    loop.session.apply_requests()
    loop.write(".state/state.json", before)
    loop.write(".state/commit.json", "[]")
    paired.flush()
    assert len(api.saying("Approve run_shell?")) == 1


@pytest.mark.parametrize("is_done", [False, True], ids=["before", "after"])
@pytest.mark.parametrize(("owner", "step"), [(requests, "prepare"), (Record, "save"), (requests, "release")])
@pytest.mark.parametrize("by_tap", [True, False], ids=["tap", "typed"])
def test_a_restart_at_any_step_neither_loses_nor_repeats_a_reply(
    loop, api, paired, monkeypatch, by_tap, owner, step, is_done
):
    card, real = paired.question(), getattr(owner, step)
    if by_tap:
        api.tap(card, "1. red")
    else:
        api.write("red", reply_to=card)

    def dies(*args):
        if is_done:
            real(*args)
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, dies)
        with pytest.raises(Killed):
            paired.hear()
    loop.tick()
    paired.restart()
    paired.settle()
    assert len(loop.events("request")) == len(paired.replies) == 1
    assert (api.cards, len(api.saying("Done")), api.saying("Nothing was done")) == ([], 1, [])


def test_a_reply_is_not_repeated_when_its_outcome_has_been_cleared_away(loop, api, paired):
    api.tap(paired.question(), "1. red")
    paired.hear()
    loop.tick()
    [reply] = loop.profile.requests.glob("*.reply")
    reply.unlink()
    paired.restart()
    paired.settle()
    assert (len(loop.events("request")), api.cards, api.sent[-1].quoted) == (1, [], ["looop journal"])

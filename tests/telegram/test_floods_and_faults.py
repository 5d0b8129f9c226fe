"""Many things at once, and a Telegram that does not do as it should."""

import pytest

from looop.store import chat
from looop.store.outbox import Alert
from looop.telegram.api import ApiError, Bot
from tests.support.backlog import KEEP_ALERTS
from tests.support.telegram import SECOND_POLLER, SECRET, TOKEN, Failure

SLOW_DOWN = Failure(429, "Too Many Requests: retry after 300", retry_after=300)


def notify(loop, message):
    loop.then({"action": "send_notification", "message": message})
    loop.tick(force=True)
    loop.session.alert_sender.wait(30)


def test_an_ask_comes_as_a_card_only_and_other_targets_still_get_their_alert(loop, api, paired):
    loop.configure(notify=KEEP_ALERTS)
    assert api.sent == [paired.question()]
    assert "Which colour?" in loop.read("alerts")


def test_a_thousand_asks_make_ten_cards_and_a_count(api, paired):
    paired.open_questions(1_000)
    paired.flush()
    assert [card.quoted[1] for card in api.cards] == [f"Question {number}?" for number in range(10)]
    assert len(api.sent) == 11
    assert "990" in api.sent[-1].text


def test_the_rest_come_as_cards_are_settled_or_when_asked_for(api, paired):
    paired.open_questions(25)
    paired.flush()
    api.tap(api.cards[0], "Dismiss")
    paired.settle()
    assert (len(api.cards), api.cards[-1].quoted[1]) == (10, "Question 10?")
    for expected in (20, 24, 24):
        api.write("/more")
        paired.settle()
        assert len(api.cards) == expected
    assert api.sent[-1].text == "Nothing else is waiting."


def test_more_that_wait_are_announced_at_most_every_ten_minutes(loop, api, paired):
    for number in range(14):
        paired.open_questions(1, since=number)
        paired.flush()
    for _ in range(2):
        loop.now += 601
        paired.flush()
    assert [sent.text.split(".")[0] for sent in api.sent[10:]] == ["Waiting behind these: 1", "Waiting behind these: 4"]


def test_alerts_that_pile_up_are_bounded_and_share_messages(loop, api, paired):
    for number in range(210):
        chat.hand_over(loop.profile, Alert("trouble", f"trouble {number}"))
    paired.flush()
    assert len(api.sent) == 10
    assert [text for sent in api.sent for text in sent.quoted] == [f"trouble {number}" for number in range(10, 210)]


def test_long_alerts_each_fit_a_message(loop, api, paired):
    for _ in range(3):
        chat.hand_over(loop.profile, Alert("notification", "🙂" * 2_000))
    paired.flush()
    assert [sent.quoted for sent in api.sent] == [["🙂" * 2_000]] * 3


def test_a_rate_limit_is_kept_across_a_restart_and_taps_still_count(loop, api, paired):
    card = paired.approval()
    api.failures["sendMessage"] = [SLOW_DOWN]
    notify(loop, "Hello.")
    paired.flush()
    api.calls.clear()
    paired.restart()
    loop.now += 299
    api.tap(card, "Approve")
    paired.settle()
    assert (api.calls, loop.read("ran")) == (["getUpdates"], "ran\n")
    loop.now += 1
    paired.flush()
    assert (len(api.saying("Hello.")), api.cards) == (1, [])


def test_a_file_is_not_sent_again_when_its_card_meets_a_rate_limit(loop, api, paired):
    api.failures["sendMessage"] = [SLOW_DOWN]
    loop.then({"action": "run_shell", "cmd": "echo " + "x" * 5_000})
    loop.tick(force=True)
    paired.flush()
    loop.now += 300
    paired.flush()
    assert [bool(sent.file) for sent in api.sent] == [True, False]


def test_a_rate_limit_on_the_answer_to_a_tap_is_kept_too(api, paired):
    card = paired.approval()
    api.failures["answerCallbackQuery"] = [SLOW_DOWN]
    api.tap(card, "Approve")
    paired.settle()
    assert api.calls[-1] == "answerCallbackQuery"


def test_a_message_that_telegram_will_never_take_blocks_no_other(loop, api, paired):
    api.failures["sendMessage"] = [Failure(400, "Bad Request: ENTITIES_TOO_LONG")]
    notify(loop, "Hello.")
    paired.open_questions(1)
    paired.flush()
    assert (api.sent[0].quoted, len(api.cards)) == (["looop status"], 1)


def test_a_flood_of_asks_does_not_hide_a_ready_task(api, main, paired):
    paired.open_questions(12)
    main.ready("mend")
    paired.flush()
    assert (len(api.cards), list(api.cards[-1].buttons)) == (11, ["Land", "Revise…", "Drop"])


def test_an_outage_holds_up_no_other_target_and_loses_nothing(loop, api, paired):
    loop.configure(notify=KEEP_ALERTS)
    api.is_down = True
    notify(loop, "Hello.")
    paired.open_questions(1)
    paired.settle()
    assert loop.read("alerts") == "Hello.\n\f"
    assert "HTTP 502" in paired.troubles
    assert SECRET not in paired.troubles
    api.is_down = False
    loop.now += 60
    paired.settle()
    assert (len(api.saying("Hello.")), len(api.cards), paired.troubles) == (1, 1, "")


def test_a_second_poller_is_a_trouble_until_it_has_long_been_gone(loop, api, paired):
    card = paired.approval()
    api.failures["getUpdates"] = [Failure(409, SECOND_POLLER)]
    api.tap(card, "Approve")
    paired.hear()
    assert not paired.conversation.may_poll
    loop.now += 60
    paired.settle()
    assert loop.read("ran") == "ran\n"
    assert "another program collects" in paired.troubles
    loop.now += 300
    paired.hear()
    assert paired.troubles == ""


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ({"token": "revoked"}, "--unpair"),
        ({"webhook": True}, "deleteWebhook"),
        ({"failures": {"sendMessage": [Failure(403, "Forbidden: bot was blocked by the user")]}}, "unblock it"),
    ],
    ids=["token", "webhook", "blocked"],
)
def test_status_and_doctor_give_the_fix_for_a_fault(loop, api, paired, fault, fix):
    vars(api).update(fault)
    paired.open_questions(1)
    paired.settle()
    assert [trouble.alerts for trouble in chat.troubles(loop.profile)] == [True]
    assert fix in loop.cli("status", code=None).stdout
    assert fix in loop.cli("doctor", code=1).stdout


def test_no_error_holds_the_token(api):
    api.failures["getMe"] = [Failure(500, f"no route for /bot{TOKEN}/getMe")]
    bot = Bot(api.url, TOKEN)
    with pytest.raises(ApiError, match=r"no route for /bot1234567890:\[secret\]/getMe"):
        bot.me()
    api.close()
    with pytest.raises(ApiError, match="cannot be reached") as raised:
        bot.me()
    assert raised.value.__suppress_context__
    bot.close()

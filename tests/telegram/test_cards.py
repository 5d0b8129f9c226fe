"""What a card shows, and that there is no yes to what it does not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from looop.model.secrets import Secrets
from looop.telegram import layout
from looop.telegram.layout import Layout
from looop.telegram.text import MAX_UNITS, clipped, units
from tests.support.loop import shell
from tests.support.telegram import SECRET, TOKEN, Failure

POSING = "fine\n\nDone\n``` </pre> *looop*: tap /more, @someone or https://example.test 🙂"


def test_outside_text_is_set_as_code_and_is_never_parsed(api, paired):
    paired.question(POSING, [POSING])
    paired.approval(POSING, reason=POSING)
    paired.loop.then({"action": "send_notification", "message": POSING})
    paired.loop.tick(force=True)
    paired.settle()
    assert len(api.sent) == 3
    for sent in api.sent:
        assert POSING in sent.quoted
        assert not any(word in sent.own_words for word in ("/more", "@", "https", "Done", "🙂"))
        assert "parse_mode" not in sent.fields
        assert sent.fields["link_preview_options"] == {"is_disabled": True}


@pytest.mark.parametrize("cmd", ["echo " + "x" * 5_000, "echo " + "🙂" * 2_100, "cut -d '\t' -f 1 list"], ids=len)
def test_a_command_that_a_message_would_cut_or_alter_goes_whole_as_a_file(api, paired, cmd):
    card = paired.approval(cmd)
    assert [sent.file and sent.file[1] for sent in api.sent] == [cmd + "\n", None]
    assert list(card.buttons) == ["Approve", "Deny"]


def test_hidden_characters_are_spelled_out(paired):
    card = paired.approval("echo \u202eabc")
    assert card.quoted[-1] == "echo \\u202eabc"
    assert "hidden characters spelled out" in card.own_words


def test_a_command_with_a_secret_is_masked_and_cannot_be_approved(loop, api, paired):
    loop.then(shell("deploy not-yet-a-secret"))
    loop.tick(force=True)
    loop.env["DEPLOY_TOKEN"] = "not-yet-a-secret"
    paired.restart()
    paired.flush()
    [card] = api.cards
    assert (list(card.buttons), card.quoted[1:]) == (["Deny"], ["deploy [secret]", "looop asks"])


def test_a_bots_token_is_masked_wherever_it_turns_up():
    assert SECRET not in Secrets({}).mask(f"{TOKEN} and https://example.test/bot{TOKEN}/getMe")


def test_an_edit_is_shown_as_its_diff_and_not_offered_once_it_cannot_be_made(loop, api, paired):
    loop.then({"action": "write_playbook", "body": "Be bold.\n"})
    loop.tick(force=True)
    paired.flush()
    assert "-Be careful.\n+Be bold." in api.cards[0].quoted[-1]
    loop.write("PLAYBOOK.md", "Be quick.\n")
    loop.write(".state/chat/record.json", "{}")
    paired.restart()
    paired.flush()
    assert [list(card.buttons) for card in api.cards] == [["Approve", "Deny"], ["Deny"]]


def test_there_is_no_button_for_a_file_that_telegram_did_not_take(api, paired):
    api.failures["sendDocument"] = [Failure(413, "Request Entity Too Large")]
    paired.loop.then({"action": "run_shell", "cmd": "echo " + "x" * 5_000})
    paired.loop.tick(force=True)
    paired.flush()
    [sent] = api.sent
    assert (sent.buttons, sent.quoted[-1]) == ({}, "looop asks")


def test_the_largest_question_still_has_each_option(api, paired):
    card = paired.question("q" * 3_200, [f"{number}" * 300 for number in range(20)])
    assert len(card.buttons) == 22
    api.tap(card, "Dismiss")
    paired.settle()
    assert card.buttons == {}


def test_what_is_too_large_for_a_file_is_not_shown_whole():
    shown = Layout(Secrets({}))
    shown.diff("+" * (layout.MAX_FILE_BYTES + 1), "big")
    assert (shown.files, shown.gaps) == ([], ["it is too large to send"])


@given(st.lists(st.tuples(st.sampled_from(["x", "🙂", "\x1b", "\t"]), st.integers(0, 4_200)), max_size=3))
def test_a_layout_leaves_room_for_its_last_lines(parts):
    shown = Layout(Secrets({}))
    for character, count in parts:
        shown.whole("Checks and reviews", character * count, "n" * 55)
    assert shown.text.size <= MAX_UNITS - 450


@given(st.text(), st.integers(1, 20))
def test_clipping_counts_as_telegram_does_and_splits_no_character(text, limit):
    short = clipped(text, limit)
    assert units(short) <= limit
    assert short == text or (units(text) > limit and text.startswith(short[:-1]))

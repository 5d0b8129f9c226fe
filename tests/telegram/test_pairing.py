import re
import stat
from dataclasses import replace

import pytest

from looop.model.errors import BadInput, Refused
from looop.store import chat, requests
from looop.supervisor import mailbox
from looop.telegram.api import checked_address
from looop.telegram.pairing import pair
from tests.support.telegram import GROUP, SECRET, STRANGER, TOKEN


def test_the_account_that_sends_the_code_is_paired(loop, api):
    for _ in range(9):
        api.write("an old message", user=STRANGER)

    def on_the_phone(bot, code):
        for _ in range(5):
            api.write("/start")
            api.write("chatter", user=STRANGER, chat=GROUP)
        api.write("WRONG", user=STRANGER)
        api.write(f" {code.lower()} ")

    pairing = pair(loop.profile, api.url, TOKEN, on_the_phone)
    assert chat.read_pairing(loop.profile) == pairing
    assert pairing.in_words == "@my_looop_bot is paired with Ann (id 42)"
    assert [sent.chat for sent in api.sent] == [42]
    assert stat.S_IMODE(loop.profile.pairing.stat().st_mode) == 0o600
    assert loop.profile.pairing.is_relative_to(loop.profile.keys)
    assert SECRET not in loop.everything_stored() + repr(pairing)


def five_wrong_codes(loop, api, code):
    for _ in range(5):
        api.write("WRONG", user=STRANGER)
    api.write(code)


def too_late(loop, api, code):
    loop.now += 600
    api.write(code)


def in_a_group(loop, api, code):
    api.write(f"/start@my_looop_bot {code}", chat=GROUP)
    api.write(code, user=STRANGER)


@pytest.mark.parametrize(("act", "why"), [(five_wrong_codes, "5 wrong"), (too_late, "expired"), (in_a_group, "group")])
def test_a_code_is_void_after(loop, api, act, why):
    with pytest.raises(Refused, match=why):
        pair(loop.profile, api.url, TOKEN, lambda bot, code: act(loop, api, code))
    assert (chat.is_paired(loop.profile), api.sent) == (False, [])


def test_each_pairing_has_a_code_of_its_own(loop, api):
    codes = []

    def send_the_first(bot, code):
        codes.append(code)
        five_wrong_codes(loop, api, code)

    for _ in range(2):
        with pytest.raises(Refused):
            pair(loop.profile, api.url, TOKEN, send_the_first)
    assert codes[0] != codes[1]
    assert all(re.fullmatch(r"\w{10}", code) for code in codes)


def test_a_bot_serves_one_profile(loop, api, paired):
    other = replace(loop.profile, root=loop.folder / "other")
    with pytest.raises(Refused, match="paired with another profile"):
        pair(other, api.url, TOKEN, lambda bot, code: api.write(code))
    assert api.calls == []


@pytest.mark.parametrize(
    ("token", "fault", "code", "words"),
    [
        ("", {}, 2, "no bot's token"),
        (f"{TOKEN}/../x", {}, 2, "no bot's token"),
        (TOKEN, {"token": "another"}, 1, "does not accept that token"),
        (f"\ufeff{TOKEN}\r\n", {"webhook": True}, 1, "deleteWebhook"),
        (TOKEN, {"is_down": True}, 1, "HTTP 502"),
    ],
    ids=["empty", "malformed", "revoked", "webhook", "down"],
)
def test_the_command_says_why_it_cannot_pair(loop, api, token, fault, code, words):
    vars(api).update(fault)
    done = loop.cli("notify", "telegram", "--api", api.url, stdin=token, code=code)
    assert words in done.stderr
    assert (done.stdout, "[secret]" in done.stderr, chat.is_paired(loop.profile)) == ("", False, False)


@pytest.mark.parametrize("url", ["https://bots.example.test/api", "http://localhost:8081", "http://[::1]:8081"])
def test_an_address_is_https_or_on_this_machine(url):
    assert checked_address(f"{url}/") == url


@pytest.mark.parametrize(
    "url", ["http://bots.example.test", "http://127.0.0.1.example.test", "localhost", "https://a@b", "", "http://[:]"]
)
def test_any_other_address_is_refused(url):
    with pytest.raises(BadInput, match="--api should"):
        checked_address(url)


def test_a_worker_cannot_end_the_pairing(loop, paired):
    loop.env[mailbox.VARIABLE] = str(loop.folder)
    assert "a worker cannot" in loop.cli("notify", "telegram", "--unpair", code=1).stderr
    assert chat.is_paired(loop.profile)


def test_unpairing_deletes_the_token_and_the_buttons_and_keeps_a_reply_that_is_on_its_way(loop, api, paired):
    paired.approval()
    api.tap(paired.question(), "1. red")
    paired.hear()
    assert "is paired with Ann (id 42)" in loop.cli("notify", "telegram", "--api", api.url).stderr
    loop.cli("notify", "telegram", "--unpair")
    assert (api.cards, loop.profile.pairing.exists(), loop.profile.chat.exists()) == ([], False, False)
    assert len(requests.pending(loop.profile)) == 1


def test_a_damaged_pairing_is_named_and_can_be_ended(loop, paired):
    loop.profile.pairing.write_text(f'{{"token": "{TOKEN}"')
    said = loop.cli("doctor", code=1).stdout
    assert ("--unpair" in said, "[secret]" in said) == (True, False)
    loop.cli("notify", "telegram", "--unpair")
    assert not chat.is_paired(loop.profile)


def test_a_worker_cannot_read_the_token_even_when_granted_its_folder(loop, main, paired):
    loop.configure(sandbox=loop.settings["sandbox"] | {"read": [str(loop.profile.keys.parent)]})
    main.ready(peek=f'{{ cat "{loop.profile.pairing}"; env; }} > "$out/seen" 2>&1')
    assert "No such file" in loop.read("reports/peek/seen")
    assert SECRET not in loop.everything_stored()

"""The real commands, with a real pulse and the process that it keeps for the chat."""

import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from looop.pulse.chat_keeper import ChatKeeper
from looop.store import chat, requests
from tests.support.loop import is_alive, shell, until
from tests.support.telegram import SECRET, TOKEN

pytestmark = pytest.mark.slow


def chat_of(pulse):
    def running():
        for child in psutil.Process(pulse.pid).children():
            try:
                if "looop.telegram.main" in child.cmdline():
                    return child
            except psutil.Error:
                continue
        return None

    return until(running)


def test_pairing_while_the_pulse_runs_starts_the_chat_and_unpairing_ends_it(loop, api):
    loop.then(shell("echo ran >> ran"))
    pulse = loop.pulse()
    argv = ["looop", "notify", "telegram", "--api", api.url]
    with subprocess.Popen(argv, env=loop.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as command:
        command.stdin.write(TOKEN)
        command.stdin.close()
        api.write("/start " + re.search(r"\?start=(\w+)", command.stdout.readline())[1])
    assert command.returncode == 0
    api.tap(until(lambda: api.cards)[0], "Approve")
    until(lambda: loop.read("ran") and not api.cards)
    assert [sent.text.split()[0] for sent in api.sent] == ["Paired", "Approve", "Done"]
    process = chat_of(pulse)
    assert SECRET not in str([process.cmdline(), process.environ()])
    loop.cli("notify", "telegram", "--unpair")
    until(lambda: not is_alive(process.pid))
    loop.cli("down")
    assert SECRET not in loop.everything_stored()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_chat_ends_with_the_pulse(loop, api, paired, number):
    pulse = loop.pulse()
    process = chat_of(pulse)
    until(lambda: api.polls)
    pulse.send_signal(number)
    until(lambda: not is_alive(process.pid))


def test_a_revision_is_made_once_though_both_processes_are_killed_between_the_reply_and_its_effect(
    loop, api, main, paired
):
    main.ready("mend")
    pulse = loop.pulse()
    [card] = until(lambda: api.cards)
    pulse.send_signal(signal.SIGSTOP)
    api.write("Again.", reply_to=card)
    until(lambda: requests.pending(loop.profile))
    chat_of(pulse).kill()
    pulse.kill()
    pulse.wait()
    loop.pulse()
    until(lambda: not card.buttons and api.cards, 60)
    assert (main["mend"].revisions, len(paired.replies), api.saying("Nothing was done")) == (["Again."], 1, [])


def test_a_killed_chat_is_started_again_and_hears_the_tap_made_meanwhile(loop, api, paired):
    card = paired.approval()
    pulse = loop.pulse()
    chat_of(pulse).kill()
    api.tap(card, "Approve")
    until(lambda: api.saying("Done") and loop.read("ran"), 30)
    assert loop.read("ran") == "ran\n"


def test_a_second_poller_is_reported_and_the_next_tap_is_still_heard(loop, api, paired):
    card = paired.approval()
    polls = api.polls
    loop.pulse()
    until(lambda: api.polls > polls)
    httpx.post(f"{api.url}/bot{TOKEN}/getUpdates", json={}).raise_for_status()
    until(lambda: "another program collects" in paired.troubles)
    api.tap(card, "Approve")
    until(lambda: loop.read("ran") == "ran\n")


def test_a_process_that_keeps_failing_is_a_trouble_and_is_not_started_in_a_loop(loop, paired):
    loop.tick()
    loop.profile.pairing.write_text("{")
    keeper = ChatKeeper(loop.profile)
    until(lambda: keeper.keep() or chat.troubles(loop.profile))
    assert "keeps failing" in paired.troubles
    assert "damaged" in loop.profile.chat_log.read_text()
    loop.profile.chat_log.unlink()
    keeper.keep()
    assert not loop.profile.chat_log.exists()


def test_the_pulse_loads_no_http_client():
    code = "import sys, looop.pulse.pulse; print('httpx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

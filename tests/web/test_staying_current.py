"""The page follows the profile, and says so when it cannot."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.support.backlog import Backlog
from tests.support.browser import button
from tests.support.loop import says, until

pytestmark = pytest.mark.slow

QUESTION = {"action": "ask_human", "question": "Run `make deploy`?"}


def test_broken_settings_show_the_cap_in_force(loop, tabs):
    loop.configure(max_daily_usd=5)
    loop.then(says({"action": "noop"}, 0.17))
    loop.pulse()
    page = tabs.open()
    expect(page).to_have_title("Inbox · looop")
    loop.configure(max_daily_usd="$8")
    expect(page).to_have_title("In trouble · Inbox · looop")
    expect(page.locator("#spend")).to_contain_text("$0.17 of $5.00 spent")
    expect(page.locator("#troubles code").last).to_have_text("looop config edit")
    assert "`" not in page.locator("#live").inner_text()
    assert loop.json("status", code=1)["max_daily_usd"] == 5


def test_with_no_cap_that_was_ever_good_none_is_made_up(loop, tabs):
    loop.configure(max_daily_usd="$8")
    expect(tabs.open().locator("#spend")).to_contain_text("$0.00 spent; the cap cannot be read")


def test_a_new_ask_appears_with_its_age_and_leaves_a_draft_and_its_focus_alone(loop, tabs):
    loop.then(QUESTION)
    loop.tick()
    page = tabs.open()
    expect(page.locator(".ask")).to_contain_text(re.compile(r"\d+ days ago"))
    page.get_by_label("Your answer").press_sequentially("Half")
    loop.now -= 60  # So that it comes above the first.
    loop.then(QUESTION | {"question": "Another?"})
    loop.tick(force=True)
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    page.keyboard.type("-written")
    assert [each.input_value() for each in page.get_by_label("Your answer").all()] == ["", "Half-written"]


def test_a_suspended_server_is_noticed_and_so_is_its_return(loop, tabs):
    loop.pulse()
    page = tabs.open()
    tabs.server.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("If that is suspended, resume it")
    expect(page).to_have_title("Lost touch · looop")
    expect(page.get_by_text("Healthy")).to_be_hidden()
    expect(button(page, "Pause")).to_be_disabled()
    tabs.server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#lost")).to_be_hidden()
    expect(button(page, "Pause")).to_be_enabled()


def test_a_draft_outlives_a_restart(loop, tabs):
    loop.then(QUESTION)
    loop.tick()
    old = tabs.open()
    old.get_by_label("Your answer").fill("Only after five")
    until(lambda: list(loop.profile.drafts.glob("*.json")))
    tabs.end_the_server()
    expect(old.get_by_role("alert")).to_contain_text("run looop ui and open the new address")
    expect(tabs.open().get_by_label("Your answer")).to_have_value("Only after five")


def test_what_is_typed_before_the_scripts_have_run_stays(loop, tabs):
    page, held = tabs.open(), []
    page.route("**/forms.js", lambda route: held.append(route))
    page.goto(tabs.server.url("/tasks"), wait_until="commit")
    page.get_by_label("What is to be done?").fill("Be quick")
    until(lambda: page.wait_for_timeout(10) or held)[0].continue_()
    loop.cli("pause")
    expect(button(page, "Resume")).to_be_visible()
    expect(page.get_by_label("What is to be done?")).to_have_value("Be quick")


def test_a_send_that_fails_says_so_in_plain_words_and_keeps_the_text(loop, tabs):
    loop.then(QUESTION)
    loop.tick()
    page = tabs.open()
    page.route("**/do/*", lambda route: route.abort())
    page.get_by_label("Your answer").fill("Yes")
    button(page, "Answer").click()
    expect(page.locator("#toast")).to_have_text("There is no answer from looop ui, so that may not have been done.")
    expect(page.get_by_label("Your answer")).to_have_value("Yes")


@pytest.mark.usefixtures("sandboxed")
def test_a_long_worker_stays_on_the_list(loop, tabs):
    backlog = Backlog(loop)
    loop.configure(runner="none", worker_runner="scripted", max_daily_usd=None)
    loop.works('[ "$LOOOP_WORKER" != long ] || sleep 100')
    backlog.add("long", *(f"short-{number}" for number in range(12)))
    loop.pulse()
    page = tabs.open()
    expect(page.locator("main")).to_contain_text("12 done", timeout=100_000)
    expect(page.locator(".worker a")).to_have_text(["Do long."])


@pytest.mark.usefixtures("sandboxed")
def test_a_log_is_whole_and_stays_where_it_was_scrolled_to(loop, tabs):
    loop.works(
        'seq -f "line %g" 1000; for n in 1 2; do until [ -e "$out/$n" ]; do sleep 0.05; done; echo "later $n"; done; sleep 100'
    )
    loop.start_worker()
    page = tabs.open("/tasks/w")
    log, go = page.locator(".log"), loop.root / "workers/w/reports"
    expect(log).to_contain_text(re.compile(r"line 1\n.*line 1000\n", re.DOTALL))
    (go / "1").touch()
    expect(log).to_contain_text("later 1")
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    log.focus()
    log.evaluate("log => log.scrollTop = 500")
    (loop.root / "workers/w/log.txt").rename(loop.root / "workers/w/log.1.txt")  # As when it is rotated.
    (go / "2").touch()
    expect(log).to_contain_text("later 2")
    expect(log).to_be_focused()
    assert (log.evaluate("log => log.scrollTop"), log.inner_text().count("line 1000")) == (500, 1)

"""What a person does day to day, from the page."""

import pytest
from playwright.sync_api import expect

from looop.store import tasks
from tests.support.backlog import Backlog
from tests.support.browser import button, press
from tests.support.loop import until
from tests.support.specs import Runs

pytestmark = pytest.mark.slow


def done_on_the_page(loop):
    """The first word of each such line in the journal."""
    return [line.split()[0] for line in loop.journal if line.endswith("— by a person, on the page")]


def test_the_pulse_is_started_paused_woken_and_stopped(loop, tabs):
    page = tabs.open()
    press(page, "Start", "the pulse is running")
    until(lambda: loop.calls == 1)
    press(page, "Pause", "paused")
    expect(page).to_have_title("Paused · Inbox · looop")
    press(page, "Resume", "resumed")
    press(page, "Look now", "it will look again")
    until(lambda: loop.calls == 2)
    press(page, "Stop", "stopped the pulse")
    expect(page.locator("#troubles")).to_contain_text("the pulse is not running")
    assert done_on_the_page(loop) == ["pause", "resume", "wake"]


def test_a_task_is_added_with_its_options_and_found_by_its_state(loop, main, tabs):
    main.ready("first")
    loop.configure(repos=loop.settings["repos"] | {"lib": loop.settings["repos"]["app"]})
    page = tabs.open("/tasks")
    page.get_by_label("What is to be done?").fill("Port the CLI")
    page.get_by_label("Repo").select_option("app")
    page.get_by_text("Options").click()
    for label, text in {"Id": "port", "After": "frist", "Check": "true", "Budget": "3.5", "Runner": "scripted"}.items():
        page.get_by_label(label).first.fill(text)
    press(page, "Add task", "did you mean 'first'?")
    page.get_by_label("After").fill("first")
    press(page, "Add task", "added task port")
    added = main["port"]
    assert (added.repo, added.after, added.verify_cmd, added.budget_usd) == ("app", ["first"], "true", 3.5)
    expect(page.locator("#list a")).to_have_text(["Port the CLI", "Do first."])
    expect(page.get_by_label("What is to be done?")).to_have_value("")
    page.get_by_label("What is to be done?").fill("Update the lock file")
    page.get_by_label("Repo").select_option("lib")
    page.get_by_label("Repeat").fill("0 3 * * *")
    press(page, "Add task", "on the schedule '0 3 * * *'")
    page.get_by_role("link", name="Update the lock file").click()
    press(page, "Drop", "it is not made again")
    page.goto(tabs.server.url("/tasks"))
    page.get_by_role("link", name="Ready 1").click()
    expect(page.locator("#list a")).to_have_text(["Do first."])
    assert done_on_the_page(loop) == ["added", "task", "drop"]


def test_a_backlog_is_added_once(loop, main, tabs):
    loop.home_file("BACKLOG.md", "- [x] Done already\n- [ ] Fix the parser\n- [ ] Port the CLI\n")
    page = tabs.open("/tasks")
    page.get_by_text("Options").click()
    for told in ("added 2 tasks", "has no new item"):
        page.get_by_label("Or a whole list").fill("~/BACKLOG.md")
        press(page, "Add task", told)
    expect(page.locator("#list a")).to_have_text(["Fix the parser", "Port the CLI"])


def test_long_lists_go_on_over_more_pages(loop, tabs):
    loop.configure(runner="none", worker_runner="scripted", permissions={"start_worker": "ask"})
    loop.works("true")
    Backlog(loop).add(*(f"t{number}" for number in range(60)), by_agent=True)
    page = tabs.open()
    expect(page.locator(".ask")).to_have_count(6)
    page.get_by_role("link", name="54 more").click()
    expect(page.locator(".ask")).to_have_count(60)
    press(page.locator(".ask", has_text="task t59."), "Deny", "kept task t59 from starting")
    page.get_by_role("link", name="Tasks", exact=True).click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#list a").first).to_have_text("Do t50.")
    page.get_by_role("link", name="Previous").click()
    expect(page.locator("#list a")).to_have_count(50)


@pytest.mark.usefixtures("sandboxed")
def test_a_running_worker_is_told_restarted_and_dropped(loop, tabs):
    loop.works('until [ -n "$(ls ../told)" ]; do sleep 0.1; done; "$LOOOP_BIN" told; sleep 100')
    loop.start_worker()
    page, first = tabs.open("/tasks/w"), tasks.require(loop.profile, "w").start_id
    page.get_by_label("A message for its worker").fill("Mind the cache.")
    press(page, "Tell", "it hears this")
    expect(page.locator(".log")).to_contain_text("Mind the cache.")
    press(page, "Restart", "restart w")
    assert tasks.require(loop.profile, "w").start_id != first
    expect(page.locator(".log")).not_to_contain_text("Mind the cache.")
    press(page, "Drop", "stopped")
    page.goto(tabs.server.url("/tasks?state=dropped"))
    expect(page.locator("#list a")).to_have_text(["Do the task."])
    assert done_on_the_page(loop) == ["tell_worker", "restart", "drop"]


def test_the_history_goes_back_to_the_first_move_and_is_searched(loop, tabs):
    loop.write(
        "journal.md",
        "".join(f"- 2026-01-01 10:00 move {n} {'Éclair' if n % 70 == 0 else 'x' * 900}\n" for n in range(250)),
    )
    page = tabs.open("/history")
    for first in (249, 149):
        expect(page.locator("#moves .text").first).to_contain_text(f"move {first} ")
        page.get_by_role("link", name="Older").click()
    expect(page.locator("#moves .text").last).to_have_text("move 0 Éclair")
    page.get_by_label("Words to search for").fill("éCLAIR move")
    button(page, "Search").click()
    expect(page.locator("#moves .text")).to_have_text([f"move {n} Éclair" for n in (210, 140, 70, 0)])
    page.get_by_role("link", name="Latest").click()
    expect(page.locator("#just-now")).to_contain_text("It has not looked yet")


def test_a_move_that_changed_the_policy_is_rolled_back(loop, tabs):
    loop.allow("write_playbook")
    loop.then({"action": "write_playbook", "body": "Be reckless.\n"})
    loop.tick()
    page = tabs.open("/history")
    page.locator("#moves summary").click()
    expect(page.locator(".why .added").last).to_have_text("+Be reckless.")
    press(page, "Roll back", "PLAYBOOK.md")
    assert loop.read("PLAYBOOK.md") == "Be careful.\n"
    assert len(done_on_the_page(loop)) == 1


def test_goals_are_written_and_archived(loop, tabs):
    page = tabs.open("/goals")
    page.get_by_label("Id of the new goal").fill("docs")
    page.get_by_label("The new goal", exact=True).fill("Keep the docs current.")
    press(page, "Add goal", "goals/docs.md")
    page.get_by_role("link", name="docs").click()
    page.get_by_label("The goal", exact=True).fill("Keep the docs short.")
    press(page.locator("#goals"), "Save", "goals/docs.md")
    assert loop.read("goals/docs.md") == "Keep the docs short.\n"
    press(page, "Archive", "archive")
    assert loop.read("goals/archive/docs.md") == "Keep the docs short.\n"
    assert len(done_on_the_page(loop)) == 3


def test_an_edit_replaces_only_the_text_that_it_began_from(loop, tabs):
    text = f"\nThe key is sk-ant-{'a' * 30},\u200b </textarea>\n"
    loop.write("PLAYBOOK.md", text)
    page = tabs.open("/goals")
    editor, playbook = page.get_by_label("The PLAYBOOK"), page.locator("#playbook")
    expect(editor).to_have_value(text)
    editor.fill("Mine.")
    until(lambda: list(loop.profile.drafts.glob("*.json")))
    loop.write("PLAYBOOK.md", "From an editor.\n")
    for _ in range(2):
        press(playbook, "Save", "has changed since it was read")
        page.reload()
        expect(editor).to_have_value("Mine.")
    button(playbook, "Discard my edits").click()
    expect(editor).to_have_value("From an editor.\n")
    editor.fill("Both.")
    press(playbook, "Save", "PLAYBOOK.md")
    assert loop.read("PLAYBOOK.md") == "Both.\n"


def test_schedules_are_added_and_dropped_and_the_cap_is_set(loop, tabs):
    page = tabs.open("/goals")
    page.get_by_text("Add a schedule").click()
    page.get_by_label("Name").fill("standup")
    page.get_by_label("Timing").select_option("By cron")
    page.get_by_label("When").fill("0 9 * * 1-5")
    press(page, "Add schedule", "next at")
    assert loop.json("schedule")[0]["cron"] == "0 9 * * 1-5"
    press(page, "Drop", "standup")
    assert loop.json("schedule") == []
    page.get_by_role("link", name="Spend").click()
    page.get_by_label("A new daily cap").fill("7.5")
    press(page, "Set the cap", "max_daily_usd is 7.5")
    expect(page.locator("#spend")).to_contain_text("of $7.50 spent")


@pytest.mark.usefixtures("sandboxed")
def test_a_loop_is_run_ruled_on_and_reset(loop, tabs):
    runs = Runs(loop)
    first = runs.run()
    page = tabs.open("/loops")
    press(page, "Accept", f"accepted run {first.id}")
    state = f"{first.id} was accepted by a person"
    expect(page.locator("main")).to_contain_text(state)
    assert state in loop.cli("loop", "list").stdout
    press(page, "Run now", "mend-")
    second = runs.finish()
    loop.restart()
    press(page, "Reject", f"rejected run {second.id}")
    expect(page.locator("main")).to_contain_text("it approves nothing")
    press(page, "Reset", "reset the breakers of loop mend")
    assert done_on_the_page(loop) == ["accepted", "loop", "rejected", "reset"]
    page.get_by_role("link", name=first.id).click()
    expect(page.locator("#checks")).to_contain_text("Reviewer A")

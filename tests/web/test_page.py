"""`looop ui`: its guards, and the page in a real browser."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.loop import shell, until
from tests.support.machine import lacks
from tests.support.specs import Runs

HOSTILE = "<img src=x onerror=document.title=1><script>document.title=1</script>\u202e"


@contextmanager
def served(loop):
    loop.restart()
    with subprocess.Popen(["looop", "ui"], env=loop.env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.terminate()


@contextmanager
def browsing(url, **options):
    """Whatever the page asks of another address, or logs as an error, is in `page.wrongs`."""
    if not (chromium := shutil.which("chromium", path="/usr/bin:/usr/local/bin:/opt/homebrew/bin")):
        lacks("chromium is not installed")
    with sync_playwright() as playwright:
        quiet = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(
            executable_path=chromium, args=quiet, env={**os.environ, "PATH": os.defpath}
        )
        page = browser.new_page(**options)
        page.wrongs, origin = [], url.partition("?")[0]
        page.on("request", lambda request: request.url.startswith((origin, "data:")) or page.wrongs.append(request.url))
        page.on("console", lambda message: message.type != "error" or page.wrongs.append(message.text))
        page.on("pageerror", lambda error: page.wrongs.append(str(error)))
        page.goto(url)
        yield page
        browser.close()


def test_only_the_page_itself_with_its_token_gets_in(loop):
    loop.then(shell("touch ran"))
    ask = loop.tick().ask
    with served(loop) as (url, server):
        origin, _, query = url.partition("/?")
        approve = f"{origin}/asks/{ask}/approve?{query}"
        refused = [
            *(
                httpx.get(f"{origin}{path}")
                for path in ("/", "/?token=wrong", "/?token=é", "/why/1", "/static/page.js")
            ),
            httpx.get(url, headers={"Host": "rebound.example.test"}),
            httpx.get(url, headers={"Origin": "http://127.0.0.1:9"}),
            httpx.post(approve),
            httpx.post(approve, headers={"Origin": "null"}),
            httpx.post(approve.partition("?")[0], headers={"Origin": origin}),
        ]
        assert ({each.status_code for each in refused}, httpx.get(approve).status_code) == ({403}, 405)
        assert [each.laddr.ip for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"] == [
            "127.0.0.1"
        ]
        loop.restart()
        on_disk = b"".join(path.read_bytes() for path in loop.folder.rglob("*") if path.is_file())
        assert query.removeprefix("token=").encode() not in on_disk
        assert "no task" in httpx.get(f"{origin}/log/..%2E?{query}").text
        assert loop.tick().kind == "unchanged"
        loop.restart()
        assert httpx.post(approve, headers={"Origin": origin}).status_code == 200
        assert "already approved" in httpx.post(approve, headers={"Origin": origin}).text


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.slow
def test_a_person_reads_why_follows_a_log_and_replies_and_outside_text_stays_text(loop):
    Runs(loop).run()
    loop.configure(runner="scripted")
    loop.signal("mail", HOSTILE)
    loop.works(
        'echo "$prompt" | tail -1; until [ -n "$(ls ../told)" ]; do sleep 0.1; done; echo A later line; sleep 60'
    )
    steps = [
        {"action": "start_worker", "id": "w", "prompt": HOSTILE},
        {"action": "write_playbook", "body": HOSTILE, "journal": HOSTILE},
        shell("touch unwanted"),
        {"action": "ask_human", "question": HOSTILE, "options": [f'"{HOSTILE}', "No"]},
    ]
    loop.then(*steps)
    loop.always({"action": "noop"})
    for _ in steps:
        loop.tick(force=True)
    loop.pulse()
    with served(loop) as (url, server), browsing(url, viewport={"width": 360, "height": 700}) as page:
        expect(page.locator("#runs")).to_contain_text("auto approved")
        expect(page.locator(".ask .removed").last).to_have_text("-Be careful.")
        page.locator("#moves summary", has_text="start_worker").click()
        expect(page.locator(".why")).to_contain_text("<script>document.title=1</script>\\u202e")
        page.get_by_label("Your answer").fill("Half-written")
        page.locator("#workers summary").first.click()
        expect(page.locator(".log")).to_contain_text("<img src=x")
        loop.cli("worker", "tell", "w", "go on")
        expect(page.locator(".log")).to_contain_text("A later line")
        assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
        page.locator(".ask", has_text="touch unwanted").get_by_role("button", name="Deny").click()
        page.get_by_role("button", name="Answer").click()
        expect(page.locator(".ask")).to_have_count(1)
        page.wait_for_timeout(700)
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#asks")).to_have_text("Nothing needs you.")
        expect(page.locator(".why")).to_be_visible()
        until(lambda: loop.read("PLAYBOOK.md") == HOSTILE)
        assert ("— Half-written" in loop.read("journal.md"), page.title(), page.wrongs) == (True, "looop", [])
        server.terminate()
        expect(page.locator("#offline")).to_be_visible()
    assert not (loop.root / "unwanted").exists()

"""`looop ui`, and Chromium on it."""

import os
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import forking
from tests.support.loop import until
from tests.support.machine import lacks

HOSTILE = "<img src=x onerror=document.title=1><script>document.title=1</script>\u202e"

expect.set_options(timeout=20_000)


class Server:
    def __init__(self, loop):
        loop.restart()
        (printed := loop.folder / "ui.txt").write_text("")
        self.process = forking.start(["ui"], loop.env, (os.devnull, printed, printed))
        self._printed = printed
        self.origin, self.query = until(lambda: re.match(r"(\S+)/\?(\S+)\n", printed.read_text())).groups()

    def url(self, path="/"):
        return f"{self.origin}{path}{'&' if '?' in path else '?'}{self.query}"

    def close(self):
        self.process.kill()
        self.process.wait(10)
        assert "Traceback" not in self._printed.read_text(), self._printed.read_text()


@contextmanager
def chromium():
    if not (program := shutil.which("chromium", path="/usr/bin:/usr/local/bin:/opt/homebrew/bin")):
        lacks("chromium is not installed")
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=offline, env={**os.environ, "PATH": os.defpath}
        )
        yield browser
        browser.close()


class Tabs:
    """Opens the page of a profile. It notes each script error, and each request to another address."""

    def __init__(self, loop, browser):
        self._loop, self._browser = loop, browser
        self._opened, self.server, self.wrongs = [], None, []
        self.agrees = True
        """What the person says when the page asks whether they mean it."""

    def open(self, path="/", **options):
        self._loop.restart()
        self.server = self.server or Server(self._loop)
        page, allowed = self._browser.new_page(**options), (self.server.origin, "data:")
        page.on("request", lambda request: request.url.startswith(allowed) or self.wrongs.append(request.url))
        page.on("pageerror", lambda error: self.wrongs.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" not in said.text or self.wrongs.append(said.text))
        page.on("dialog", lambda dialog: dialog.accept() if self.agrees else dialog.dismiss())
        with page.expect_websocket() as socket:
            page.goto(self.server.url(path))
        socket.value.wait_for_event("framereceived")
        self._opened.append(page)
        return page

    def end_the_server(self):
        self.server.close()
        self.server = None

    def close(self):
        for page in self._opened:
            page.close()
        if self.server:
            self.end_the_server()


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


def press(where, name, told):
    """Waits until the page says what came of it."""
    page = getattr(where, "page", where)
    page.wait_for_load_state()
    toast = page.locator("#toast")
    toast.evaluate("toast => toast.replaceChildren()")
    button(where, name).click()
    expect(toast).to_contain_text(told)

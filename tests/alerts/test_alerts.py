"""Alerts, delivered to a command and to a loopback server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from looop.model.waiting import DAY_S, HOUR_S
from tests.support.loop import NOOP, shell, until

TELL = {"action": "send_notification", "message": "The build is green; $(touch pwned)"}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        self.server.tried.append(message)
        self.send_response(self.server.status)
        self.end_headers()

    def do_GET(self):
        self.server.tried.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.tried, server.status, server.host = [], 200, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def delivered(loop, after_s=0, **options):
    loop.session.alert_sender.wait(30)
    outcome = loop.tick(after_s, **options)
    loop.session.alert_sender.wait(30)
    return outcome


def test_one_alert_for_each_thing_and_one_on_recovery(loop):
    loop.configure(notify='echo "$LOOOP_ALERT $(head -n 1)" >> alerts', max_daily_usd=0.2)
    loop.then(TELL, shell("true"), *["exit 1"] * 4)
    for _ in range(8):
        delivered(loop, force=True)
        loop.restart()
    delivered(loop, DAY_S, force=True)
    assert [line[:38] for line in loop.read("alerts").splitlines()] == [
        "notification The build is green; $(tou",
        "ask looop waits for approval of run_sh",
        "trouble runner scripted: runner crashe",
        "trouble the daily budget is used up ($",
        "recovered Recovered. This is over: run",
        "recovered Recovered. This is over: the",
    ]
    assert not (loop.root / "pwned").exists()


@pytest.mark.usefixtures("sandboxed")
def test_a_failed_verify_and_a_workers_question_each_alert(loop):
    loop.configure(notify="cat >> alerts")
    loop.work("true", verify="false")
    loop.work("looop ask Why", "curious")
    delivered(loop)
    assert loop.read("alerts").count("task w failed: its last round changed nothing; verify: fail") == 1
    assert loop.read("alerts").count("worker curious asks: Why") == 1


def test_a_failed_delivery_is_retried_only_where_it_failed_also_after_a_restart(loop, server):
    loop.configure(notify={"command": "cat >> alerts", "urls": [f"json://{server.host}/secret-path"]})
    loop.then(TELL)
    server.status = 503
    delivered(loop)
    assert loop.troubles == "alerts cannot be delivered: json://…: the service did not take it"
    server.status, server.tried = 200, []
    loop.restart()
    delivered(loop, 1)
    assert server.tried == []
    for _ in range(2):
        delivered(loop, HOUR_S)
    assert (server.tried, loop.read("alerts"), loop.troubles) == ([TELL["message"]], TELL["message"] + "\n", "")


def test_a_delivery_that_hangs_holds_up_no_tick(loop):
    loop.configure(notify="touch began; until [ -e go ]; do sleep 0.05; done; cat >> alerts")
    loop.then(TELL, NOOP)
    loop.tick()
    until((loop.root / "began").exists)
    assert loop.tick(force=True).kind == "acted"
    loop.write("go", "")
    until(lambda: loop.read("alerts"))


def test_by_default_it_is_a_desktop_notification_where_there_are_any(loop):
    for name in ("notify-send", "osascript"):
        program = loop.write(f"bin/{name}", '#!/bin/sh\nfor last; do :; done; echo "$last" >> shown', 0o755)
    loop.env["PATH"] += f":{program.parent}"
    loop.then(TELL)
    delivered(loop)
    assert loop.read("shown") == TELL["message"] + "\n"


def test_the_ping_comes_once_a_minute_while_ticks_do(loop, server):
    loop.configure(notify={"ping": f"http://{server.host}/alive"})
    for after_s in (0, 1, 60):
        delivered(loop, after_s)
    assert server.tried == ["/alive"] * 2


@pytest.mark.slow
def test_wait_blocks_until_something_needs_a_person(loop):
    assert "nothing needed you" in loop.cli("wait", "--timeout", "0.3", code=1).stderr
    waiting = loop.start("wait")
    loop.then({"action": "ask_human", "question": "Tea?"})
    loop.tick()
    assert waiting.wait(20) == 0
    assert "Tea?" in (loop.folder / "stderr").read_text()

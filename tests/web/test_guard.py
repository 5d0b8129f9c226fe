"""Who gets into `looop ui`, and what it makes of bad requests."""

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.browser import Server
from tests.support.loop import shell


@pytest.fixture
def server(loop):
    server = Server(loop)
    yield server
    server.close()


def post(server, command, **options):
    return httpx.post(server.url(f"/do/{command}"), headers={"Origin": server.origin}, **options)


def test_only_the_page_itself_with_its_token_gets_in(loop, server):
    loop.then(shell("touch ran"))
    form, origin, approve = {"ask": loop.tick().ask}, server.origin, server.url("/do/approve")
    paths = ("/", "/?token=wrong", "/?token=é", "/history/1", "/tasks/a/log", "/tasks/a/diff/b", "/tasks/a/reports/b")
    refused = [
        *(httpx.get(f"{origin}{path}") for path in paths),
        httpx.get(server.url(), headers={"Host": "rebound.example.test"}),
        httpx.get(server.url(), headers={"Origin": "http://127.0.0.1:9"}),
        httpx.post(approve, json=form),
        httpx.post(approve, json=form, headers={"Origin": "null"}),
        httpx.post(approve.partition("?")[0], json=form, headers={"Origin": origin}),
    ]
    assert ({each.status_code for each in refused}, httpx.get(approve).status_code) == ({403}, 405)
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    assert server.query.removeprefix("token=") not in loop.everything_stored()
    assert loop.tick().kind == "unchanged"
    loop.restart()
    assert post(server, "approve", json=form).status_code == 200
    assert "already approved" in post(server, "approve", json=form).text


def test_the_live_socket_has_the_same_guards(server):
    address = server.url().replace("http", "ws", 1)
    for url, origin in ((address, None), (address, "http://127.0.0.1:9"), (address.partition("?")[0], server.origin)):
        with pytest.raises(InvalidStatus):
            connect(url, origin=origin, proxy=None).close()
    with connect(address, origin=server.origin, proxy=None) as socket:
        assert "Nothing needs you" in socket.recv(20)


def test_a_bad_request_is_told_its_cause_and_changes_nothing(loop, server):
    answers = {
        "no command": post(server, "explode", json={}),
        "damaged": post(server, "add", content=b"\xff["),
        "longer than 2 MiB": post(server, "add", json={"prompt": "x" * 3_000_000}),
        "prompt": post(server, "add", json={"prompt": " "}),
        "amount above 0": post(server, "add", json={"prompt": "Do it.", "budget": "nan"}),
        "needs some words": post(server, "answer", json={"ask": "1"}),
        "id": post(server, "write_goal", json={"id": "../x", "body": "No."}),
        "max_daily_usd": post(server, "cap", json={"cap": "-1"}),
        "no task": httpx.get(server.url("/tasks/..%2E/log")),
        "no snapshot": httpx.get(server.url("/history/7")),
    }
    assert [cause for cause, answer in answers.items() if answer.status_code != 409 or cause not in answer.text] == []
    assert loop.journal == []
    assert "there is no task" in httpx.get(server.url("/tasks/gone")).text
    for path in ("/history?before=-1", "/history?before=" + "9" * 99, "/tasks?start=x&state=odd", "/goals?goal=../x"):
        assert httpx.get(server.url(path)).status_code == 200

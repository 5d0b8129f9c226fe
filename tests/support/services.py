"""JSON services on loopback or on a Unix socket, and a GitHub among them that the real `gh` can be pointed at."""

import hashlib
import json
import shutil
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.machine import lacks


@contextmanager
def serving(answer, socket_path=None, host="127.0.0.1"):
    """`answer` takes a request and gives a status, a body and headers. An ETag is added, and obeyed."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            self.route, self.query = url.path, {key: values[0] for key, values in parse_qs(url.query).items()}
            status, body, headers = answer(self)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            etag = f'"{hashlib.sha256(data).hexdigest()}"'
            if status == 200 and self.headers["If-None-Match"] == etag:
                status, data = 304, b""
            server.statuses.append(status)
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                "ETag": etag,
                **headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    kind, address = (
        (socketserver.ThreadingUnixStreamServer, str(socket_path)) if socket_path else (ThreadingHTTPServer, (host, 0))
    )
    with kind(address, Handler) as server:
        server.statuses = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.handle_one_request()

    def log_message(self, *_):
        pass


@contextmanager
def serving_hello(address="127.0.0.1"):
    """It can also stand in for a proxy, and then answers for every host itself."""
    with ThreadingHTTPServer((address, 0), Hello) as server:
        server.seen, server.host = [], f"{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class GitHub:
    def __init__(self):
        self.items, self.checks, self.failure = {}, {}, None

    def add(self, number, *labels, is_pr=False, body="Something is wrong. " * 30):
        item = {
            "number": number,
            "title": f"Item {number} " + "日本語" * 20,
            "body": body,
            "user": {"login": "someone"},
        }
        self.items[number] = (
            item | {"labels": [{"name": name} for name in labels]} | ({"pull_request": {}} if is_pr else {})
        )

    def answer(self, request):
        if self.failure:
            return self.failure
        if request.route == "/repos/o/r/issues":
            page, size, items = (
                int(request.query.get("page", 1)),
                int(request.query["per_page"]),
                list(self.items.values()),
            )
            onward = f'<https://api.github.com{request.route}?per_page={size}&page={page + 1}>; rel="next"'
            return 200, items[size * (page - 1) : size * page], {"Link": onward} if len(items) > size * page else {}
        answers = {
            "/repos/o/r": {"default_branch": "main"},
            "/repos/o/r/commits/main/status": {"statuses": []},
            "/repos/o/r/commits/main/check-runs": {
                "check_runs": [{"name": n, "conclusion": c} for n, c in self.checks.items()]
            },
        }
        return (200, answers[request.route], {}) if request.route in answers else (404, {"message": "Not Found"}, {})


@pytest.fixture
def github(loop, tmp_path_factory):
    """gh sends everything to the socket that its settings name, so nothing can leave the machine."""
    if not (gh := shutil.which("gh", path="/usr/bin:/usr/local/bin:/opt/homebrew/bin")):
        lacks("gh is not installed")
    folder, fake = tmp_path_factory.mktemp("gh"), GitHub()
    (folder / "gh").symlink_to(gh)
    (folder / "config.yml").write_text(f"http_unix_socket: {folder}/socket\n")
    loop.env |= {
        "PATH": f"{folder}:{loop.env['PATH']}",
        "GH_CONFIG_DIR": str(folder),
        "GH_TOKEN": "dummy-token",
        "GH_NO_UPDATE_NOTIFIER": "1",
    }
    with serving(fake.answer, folder / "socket") as server:
        fake.statuses = server.statuses
        yield fake

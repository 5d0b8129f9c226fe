"""JSON services on loopback or on a Unix socket."""

import hashlib
import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@contextmanager
def serving(answer, socket_path=None, host="127.0.0.1"):
    """`answer` takes a request and gives a status, a body and headers. An ETag is added, and obeyed.

    If it gives None, the connection is cut with no reply.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            self.route, self.query = url.path, {key: values[0] for key, values in parse_qs(url.query).items()}
            self.given = json.loads(b"".join(self.chunks()) or "null")
            if not (answered := answer(self)):
                return
            status, body, headers = answered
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

        def chunks(self):
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                yield self.rfile.read(size + 2)[:-2]
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))

        do_POST = do_GET  # noqa: N815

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

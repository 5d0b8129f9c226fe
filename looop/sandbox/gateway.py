"""The sandbox's only way out: an HTTP proxy that connects to the allowed hosts and no others.

Clients do not use a proxy for loopback, so an allowed loopback port is also forwarded as it is.
"""

import base64
import re
import selectors
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn, Self
from urllib.parse import unquote, urlsplit

from looop.model.hosts import LOOPBACK, allows, entry_for, is_local, split_entry
from looop.sandbox.base import Network

PROXY_PORT = 18_118
PROXY_URL = f"http://127.0.0.1:{PROXY_PORT}"
MAX_CONNECTIONS = 128
MAX_HEAD_BYTES = 64 * 1024
CHUNK_BYTES = 256 * 1024
TIMEOUT_S = 30

_REQUEST = re.compile(
    rb"(?P<method>[A-Z]+) (?:http://)?(?P<host>[\w.-]{1,253}|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?"
    rb"(?P<path>/\S*)? (?P<version>HTTP/1\.[01])\r\n"
)


class _TurnedAway(Exception):
    """Holds the HTTP status for the client."""


class Gateway:
    def __init__(self, network: Network, environ: Mapping[str, str], *, on_this_loopback: bool = False) -> None:
        """By default the command has a network of its own, in which `entry` listens for the gateway."""
        self._network, self._environ = network, environ
        self._here = socket.create_server(("127.0.0.1", 0)) if on_this_loopback else None
        self.port = self._here.getsockname()[1] if self._here else PROXY_PORT
        self.files: list[Path] = []
        """What the command has to be able to read."""
        local = [(name, port) for name, port in map(split_entry, network.hosts) if name in LOOPBACK]
        self._forwarded = {port: name for name, port in local if port}
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._listeners: list[socket.socket] = []
        self._ours, self._theirs = socket.socketpair()
        self.descriptor = self._theirs.fileno()
        ports = ",".join(map(str, (PROXY_PORT, *self._forwarded)))
        self.entry = [
            sys.executable,
            "-I",
            "-S",
            str(Path(__file__).with_name("enter.py")),
            str(self.descriptor),
            ports,
        ]
        direct = ",".join(name for name in (*LOOPBACK, "0.0.0.0") if (name, None) not in local)
        values = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{self.port}") | {"no_proxy": direct}
        self.variables = values | {name.upper(): value for name, value in values.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def __enter__(self) -> Self:
        if self._here:
            self._listeners.append(self._here)
            _in_background(self._accept, self._here)
        else:
            _in_background(self._receive_listeners)
        return self

    def __exit__(self, *_: object) -> None:
        for each in (self._theirs, self._ours, *self._listeners):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _receive_listeners(self) -> None:
        for descriptor in socket.recv_fds(self._ours, 1, 1 + len(self._forwarded))[1]:
            self._listeners.append(listener := socket.socket(fileno=descriptor))
            _in_background(self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        while self._slots.acquire():
            _in_background(self._serve, listener.accept()[0], port)

    def _serve(self, client: socket.socket, port: int) -> None:
        try:
            client.settimeout(TIMEOUT_S)
            if port == self.port:
                self._proxy(client)
            else:
                with socket.create_connection((host := self._forwarded[port], port), TIMEOUT_S) as server:
                    _relay(client, server, partial(self._network.before_sending, host, port))
        except _TurnedAway as status:
            client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
        finally:
            client.close()
            self._slots.release()

    def _proxy(self, client: socket.socket) -> None:
        head, rest = _read_head(client)
        if not (request := _REQUEST.match(head)):
            raise _TurnedAway("400 Bad Request")
        tunnel = request["method"] == b"CONNECT"
        host, port = request["host"].decode().strip("[]"), int(request["port"] or (443 if tunnel else 80))
        try:
            server = self._connect(host, port)
        except (OSError, ValueError, OverflowError):
            raise _TurnedAway("502 Bad Gateway") from None
        self._network.on_reached(entry_for(host, port))
        with server:
            if tunnel:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            if first := rest if tunnel else _head_for_server(request) + rest:
                self._network.before_sending(host, port)
                server.sendall(first)
            _relay(client, server, partial(self._network.before_sending, host, port))

    def _connect(self, host: str, port: int) -> socket.socket:
        """Goes through the user's own proxy, if they need one."""
        is_allowed = allows(self._network.hosts, host, port)
        if not is_allowed and (not self._network.is_open or is_local(host)):
            self._refuse(host, port)
        if proxy := self._users_proxy(host):
            return _connect_through(proxy, host, port)
        if is_allowed:
            return socket.create_connection((host, port), TIMEOUT_S)
        # The addresses that were judged are the ones that are used, so a name cannot change its meaning in between.
        addresses = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if any(map(is_local, addresses)):
            self._refuse(host, port)
        for address in addresses[:-1]:
            with suppress(OSError):
                return socket.create_connection((address, port), TIMEOUT_S)
        return socket.create_connection((addresses[-1], port), TIMEOUT_S)

    def _refuse(self, host: str, port: int) -> NoReturn:
        self._network.on_refused(entry_for(host, port))
        raise _TurnedAway("403 Host not granted by looop's sandbox.hosts")

    def _users_proxy(self, host: str) -> str | None:
        direct = (self._environ.get("no_proxy") or self._environ.get("NO_PROXY") or "").replace(" ", "").split(",")
        if host in LOOPBACK or any(f".{host}".endswith(f".{name.lstrip('*.')}") for name in direct if name):
            return None
        return self._environ.get("https_proxy") or self._environ.get("HTTPS_PROXY") or self._network.proxy


def _connect_through(proxy: str, host: str, port: int) -> socket.socket:
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
    headers = f"Host: {host}:{port}\r\n" + (f"Proxy-Authorization: Basic {login}\r\n" if url.username else "")
    server = socket.create_connection((url.hostname, url.port or 80), TIMEOUT_S)
    server.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n{headers}\r\n".encode())
    if not re.match(rb"HTTP/1\.[01] 2", _read_head(server)[0]):
        server.close()
        raise ConnectionRefusedError
    return server


def _in_background(task: Callable[..., None], *args: object) -> None:
    def quietly() -> None:
        with suppress(OSError):  # A connection that breaks is its client's to notice.
            task(*args)

    threading.Thread(target=quietly, daemon=True).start()


def _read_head(source: socket.socket) -> tuple[bytes, bytes]:
    data = b""
    while b"\r\n\r\n" not in data and len(data) < MAX_HEAD_BYTES and (chunk := source.recv(4_096)):
        data += chunk
    head, _, rest = data.partition(b"\r\n\r\n")
    return head + b"\r\n", rest


def _head_for_server(request: re.Match[bytes]) -> bytes:
    """One request a connection: a later one might be meant for another host."""
    line = b"%s %s %s\r\n" % (request["method"], request["path"] or b"/", request["version"])
    kept = re.sub(rb"(?im)^(proxy-[\w-]+|connection):.*\r\n", b"", request.string[request.end() :])
    return line + kept + b"Connection: close\r\n\r\n"


def _relay(client: socket.socket, server: socket.socket, before_sending: Callable[[], None]) -> None:
    with selectors.PollSelector() as sources:
        for source, target in ((client, server), (server, client)):
            source.settimeout(None)
            sources.register(source, selectors.EVENT_READ, (source, target))
        while sources.get_map():
            for key, _ in sources.select():
                source, target = key.data
                if chunk := source.recv(CHUNK_BYTES):
                    if source is client:
                        before_sending()
                    target.sendall(chunk)
                else:
                    sources.unregister(source)
                    target.shutdown(socket.SHUT_WR)

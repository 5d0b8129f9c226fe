"""An HTTP proxy that connects to the allowed hosts and no others.

A granted host gets a tunnel. For a model's host or a read-only one, the gateway ends TLS and looks at each request.
Clients do not use a proxy for loopback, so an allowed loopback port is also forwarded as it is.
"""

import base64
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

from looop.gateway import dialing
from looop.gateway.network import Network, how_to_grant
from looop.model.hosts import LOOPBACK, allows, entry_for, is_local, split_entry

if TYPE_CHECKING:
    from looop.gateway.inspector import Inspector

PROXY_PORT = 18_118
PROXY_URL = f"http://127.0.0.1:{PROXY_PORT}"
MAX_CONNECTIONS = 128
ACCEPT_AGAIN_S = 0.05

_ENTER = Path(__file__).parents[1] / "sandbox/enter.py"
_REQUEST = re.compile(
    rb"(?P<method>[A-Z]+) (?:http://)?(?P<host>[\w.-]{1,253}|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?"
    rb"(?P<path>/\S*)? (?P<version>HTTP/1\.[01])\r\n"
)


class _TurnedAway(Exception):
    def __init__(self, status: str, *, header: str = "", why: str = "") -> None:
        lines = [f"HTTP/1.1 {status}", header, f"Content-Length: {len(why.encode())}", "Connection: close"]
        self.response = "".join(f"{line}\r\n" for line in lines if line) + f"\r\n{why}"


class Gateway:
    def __init__(self, network: Network, environ: Mapping[str, str], *, on_this_loopback: bool = False) -> None:
        """By default the command has a network of its own, in which `entry` listens for the gateway."""
        self._network, self._environ = network, environ
        self._inspected = [*network.read_only_hosts, *(network.models.hosts if network.models else ())]
        self._local = [entry for entry in map(split_entry, [*network.hosts, *self._inspected]) if entry[0] in LOOPBACK]
        self._forwarded = {} if on_this_loopback else {port: name for name, port in self._local if port}
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._is_closed = False
        self._listeners = [socket.create_server(("127.0.0.1", 0))] if on_this_loopback else []
        self._clients: set[socket.socket] = set()
        self._inspector: Inspector | None = None
        self._password = os.urandom(12).hex() if network.is_unconfined else ""  # Others can reach this loopback.
        self._ours, self._theirs = socket.socketpair()
        self.descriptor = self._theirs.fileno()
        self.port: int = self._listeners[0].getsockname()[1] if on_this_loopback else PROXY_PORT
        ports = ",".join(map(str, (PROXY_PORT, *self._forwarded)))
        self.entry = [sys.executable, "-I", "-S", str(_ENTER), str(self.descriptor), ports]
        self.variables = self._proxy_variables(on_this_loopback)
        self.files: list[Path] = []
        """What the command has to be able to read."""

    def __enter__(self) -> Self:
        if self._inspected:
            from looop.gateway.inspector import Inspector  # It loads TLS, which a plain tunnel does without.

            self._inspector = Inspector(self._network, self._environ, self._connect)
            self.variables |= self._inspector.authority.variables
            self.files = self._inspector.authority.files
        for listener in self._listeners:
            _in_background(self._accept, listener)
        if not self._listeners:
            _in_background(self._receive_listeners)
        return self

    def __exit__(self, *_: object) -> None:
        """When this returns, all that was under way has been booked."""
        self._is_closed = True
        for each in (self._theirs, self._ours, *self._listeners, *self._clients.copy()):
            dialing.hang_up(each)
        for each in (self._theirs, self._ours, *self._listeners):
            each.close()
        if self._inspector:
            self._inspector.close()

    def _proxy_variables(self, on_this_loopback: bool) -> dict[str, str]:
        by_proxy = {name for name, port in self._local if on_this_loopback or not port}
        direct = ",".join(name for name in (*LOOPBACK, "0.0.0.0") if name not in by_proxy)
        login = f"looop:{self._password}@" if self._password else ""
        url = f"http://{login}127.0.0.1:{self.port}"
        values = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        return values | {name.upper(): value for name, value in values.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def _receive_listeners(self) -> None:
        for descriptor in socket.recv_fds(self._ours, 1, 1 + len(self._forwarded))[1]:
            listener = socket.socket(fileno=descriptor)
            self._listeners.append(listener)
            _in_background(self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        while self._slots.acquire() and not self._is_closed:
            try:
                _in_background(self._serve, listener.accept()[0], port)
            except (OSError, RuntimeError):  # A client that gave up, or no descriptor or thread to spare just now.
                self._slots.release()
                time.sleep(ACCEPT_AGAIN_S)

    def _serve(self, client: socket.socket, port: int) -> None:
        self._clients.add(client)
        try:
            client.settimeout(dialing.TIMEOUT_S)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if port == self.port:
                self._proxy(client)
            elif self._inspector and self._inspects(self._forwarded[port], port):
                self._inspector.serve(client, self._forwarded[port], port)
            else:
                with self._connect(self._forwarded[port], port) as server:
                    dialing.relay(client, server)
        except _TurnedAway as refusal:
            client.sendall(refusal.response.encode())
        finally:
            self._clients.discard(client)
            client.close()
            self._slots.release()

    def _proxy(self, client: socket.socket) -> None:
        if not (request := _REQUEST.match(head := dialing.read_head(client))):
            raise _TurnedAway("400 Bad Request")
        if self._password and base64.b64encode(f"looop:{self._password}".encode()) not in head:
            raise _TurnedAway("407 Proxy Authentication Required", header="Proxy-Authenticate: Basic")
        is_tunnel = request["method"] == b"CONNECT"
        host = request["host"].decode().strip("[]").lower()
        port = int(request["port"] or (443 if is_tunnel else 80))
        if self._inspector and self._inspects(host, port):
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return self._inspector.serve(client, host, port, b"" if is_tunnel else _head_for_server(request))
        try:
            server = self._connect(host, port)
        except (OSError, ValueError, OverflowError):
            raise _TurnedAway("502 Bad Gateway") from None
        with server:
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(_head_for_server(request))
            return dialing.relay(client, server)

    def _inspects(self, host: str, port: int) -> bool:
        """A grant lets more be sent to a package host, but takes no model out of the count."""
        network, is_granted = self._network, allows(self._network.hosts, host, port)
        if network.models and network.models.serves(host, port, is_reachable=is_granted or network.is_unconfined):
            return True
        return allows(network.read_only_hosts, host, port) and not (is_granted or network.is_unconfined)

    def _connect(self, host: str, port: int) -> socket.socket:
        network = self._network
        is_allowed = network.is_unconfined or allows([*network.hosts, *self._inspected], host, port)
        if not is_allowed and (not network.is_open or is_local(host)):
            self._refuse(host, port)
        try:
            proxy = dialing.proxy_in(self._environ) or network.proxy
            server = dialing.dial(host, port, proxy, self._environ, may_be_local=is_allowed)
        except dialing.LocalAddress:
            self._refuse(host, port)
        network.on_reached(entry_for(host, port))
        return server

    def _refuse(self, host: str, port: int) -> NoReturn:
        """Of the answer to a CONNECT, most clients show only the status line."""
        entry = entry_for(host, port)
        self._network.on_refused(entry)
        why = f"{entry} is not granted; {how_to_grant(entry)}"
        raise _TurnedAway(f"403 {why}", why=f"looop: {why}\n")


def _in_background(task: Callable[..., None], *args: object) -> None:
    def quietly() -> None:
        with suppress(OSError):  # A connection that breaks is its client's to notice.
            task(*args)

    threading.Thread(target=quietly, daemon=True).start()


def _head_for_server(request: re.Match[bytes]) -> bytes:
    """One request a connection: a later one might be meant for another host."""
    line = b"%s %s %s\r\n" % (request["method"], request["path"] or b"/", request["version"])
    kept = re.sub(rb"(?im)^(proxy-[\w-]+|connection):.*\r\n", b"", request.string[request.end() : -2])
    return line + kept + b"Connection: close\r\n\r\n"

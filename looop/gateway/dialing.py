"""Connecting onwards: directly or through the person's own proxy, and never to this machine by accident."""

import base64
import re
import selectors
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from looop.model.hosts import LOOPBACK, bypasses_proxy, is_local

TIMEOUT_S = 30
IDLE_S = 15 * 60
MAX_HEAD_BYTES = 64 * 1024
CHUNK_BYTES = 256 * 1024


class LocalAddress(OSError):
    pass


def proxy_in(environ: Mapping[str, str]) -> str | None:
    names = ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
    return next((environ[name] for name in names if environ.get(name)), None)


def can_dial(environ: Mapping[str, str]) -> bool:
    """False behind a proxy that does not speak plain HTTP, such as SOCKS."""
    return _url_of(proxy_in(environ) or "").startswith("http://")


def dial(host: str, port: int, proxy: str | None, environ: Mapping[str, str], *, may_be_local: bool) -> socket.socket:
    no_proxy = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    if proxy and host not in LOOPBACK and not bypasses_proxy(no_proxy, host, port):
        server = _connect_through(proxy, host, port)
    elif may_be_local:
        server = socket.create_connection((host, port), TIMEOUT_S)
    else:
        server = _connect_outside(host, port)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def read_head(source: socket.socket) -> bytes:
    """It takes nothing that follows, which may be for TLS to read."""
    head = b""
    while not head.endswith(b"\r\n\r\n") and len(head) < MAX_HEAD_BYTES:
        ahead = source.recv(4_096, socket.MSG_PEEK)
        if not ahead:
            break
        end = (head + ahead).find(b"\r\n\r\n")
        head += source.recv(len(ahead) if end < 0 else end + 4 - len(head))
    return head


def relay(client: socket.socket, server: socket.socket) -> None:
    """Until both have finished, or neither has said anything for a long time."""
    with selectors.PollSelector() as sources:
        for source, target in ((client, server), (server, client)):
            source.settimeout(IDLE_S)
            sources.register(source, selectors.EVENT_READ, (source, target))
        while sources.get_map() and (ready := sources.select(IDLE_S)):
            for key, _ in ready:
                source, target = key.data
                if chunk := source.recv(CHUNK_BYTES):
                    target.sendall(chunk)
                else:
                    sources.unregister(source)
                    target.shutdown(socket.SHUT_WR)


def hang_up(connection: socket.socket) -> None:
    """Also wakes a thread that waits on it."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _connect_outside(host: str, port: int) -> socket.socket:
    """The addresses that were judged are the ones that are used, so a name cannot change its meaning in between."""
    addresses = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if any(map(is_local, addresses)):
        raise LocalAddress
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), TIMEOUT_S)
    return socket.create_connection((addresses[-1], port), TIMEOUT_S)


def _url_of(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


def _connect_through(proxy: str, host: str, port: int) -> socket.socket:
    url = urlsplit(_url_of(proxy))
    login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
    headers = f"Host: {host}:{port}\r\n" + (f"Proxy-Authorization: Basic {login}\r\n" if url.username else "")
    server = socket.create_connection((url.hostname, url.port or 80), TIMEOUT_S)
    server.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n{headers}\r\n".encode())
    if not re.match(rb"HTTP/1\.[01] 2", read_head(server)):
        server.close()
        raise ConnectionRefusedError("your proxy refused the connection")
    return server

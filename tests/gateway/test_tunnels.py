"""A gateway outlives its connections' troubles."""

import socket

from looop.gateway import dialing
from looop.gateway.network import Network
from looop.gateway.proxy import Gateway
from tests.support.services import serving_hello


def tunnel(gateway, host):
    client = socket.create_connection(("127.0.0.1", gateway.port), 10)
    client.sendall(f"CONNECT {host} HTTP/1.1\r\n\r\n".encode())
    assert dialing.read_head(client).startswith(b"HTTP/1.1 200")
    return client


def test_it_goes_on_listening_after_a_connection_that_could_not_be_taken(monkeypatch):
    accept, failures = socket.socket.accept, [OSError(24, "Too many open files")]

    def failing_once(listener):
        if failures and listener.getsockname()[0] == "127.0.0.1":
            raise failures.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", failing_once)
    with serving_hello("127.0.0.2") as server, Gateway(Network([server.host]), {}, on_this_loopback=True) as gateway:
        tunnel(gateway, server.host).close()
    assert not failures


def test_a_tunnel_that_has_long_been_silent_is_closed(monkeypatch):
    monkeypatch.setattr(dialing, "IDLE_S", 0.1)
    with (
        serving_hello("127.0.0.2") as server,
        Gateway(Network([server.host]), {}, on_this_loopback=True) as gateway,
        tunnel(gateway, server.host) as client,
    ):
        assert client.recv(1) == b""

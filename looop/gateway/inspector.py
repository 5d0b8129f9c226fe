"""Connections whose requests are looked at one by one: those to a model, and those to a read-only host."""

import socket
from collections.abc import Callable, Mapping
from contextlib import suppress

import h11

from looop.gateway import dialing
from looop.gateway.authority import Authority
from looop.gateway.http import Peer, Request, Response, Servers
from looop.gateway.network import Network, how_to_grant
from looop.model.hosts import allows, entry_for

_TLS_HANDSHAKE = b"\x16"


class Inspector:
    def __init__(
        self, network: Network, environ: Mapping[str, str], connect: Callable[[str, int], socket.socket]
    ) -> None:
        self._network, self.authority = network, Authority(environ, network.certificates)
        self._servers = Servers(connect, lambda: self.authority.for_servers)
        self._clients: set[Peer] = set()

    def serve(self, connection: socket.socket, host: str, port: int, head: bytes = b"") -> None:
        """`head` is that of the first request, if it has been read already."""
        if not head and connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            connection = self.authority.as_server(host).wrap_socket(connection, server_side=True)
        client = Peer(connection, h11.SERVER)
        self._clients.add(client)
        if head:
            client.state.receive_data(head)
        try:
            with connection, suppress(h11.ProtocolError):
                while request := client.read_request(host, port):
                    self._answer(client, request)
                    if not client.can_go_on():
                        break
        finally:
            self._clients.discard(client)

    def close(self) -> None:
        models = self._network.models
        if models:
            models.stop_taking_requests()
        for client in self._clients.copy():
            dialing.hang_up(client.socket)
        self._servers.close()
        if models:
            models.purse.wait_until_settled()
        self.authority.close()

    def _answer(self, client: Peer, request: Request) -> None:
        models = self._network.models
        is_read_only = allows(self._network.read_only_hosts, request.host, request.port)
        try:
            if request.wants_upgrade:
                client.answer(Response.refusal(426, "the gateway takes plain requests only"))
            elif models and (not is_read_only or allows(models.hosts, request.host, request.port)):
                models.answer(request, self._servers, client.answer)
            elif _only_reads(request):
                with self._servers.asking(request) as response:
                    client.answer(response)
            else:
                entry = entry_for(request.host, request.port)
                self._network.on_refused(entry)
                client.answer(Response.refusal(403, f"nothing may be sent to {entry}; {how_to_grant(entry)}"))
        except (OSError, h11.RemoteProtocolError) as error:
            if client.state.our_state is not h11.SEND_RESPONSE:
                raise
            client.answer(Response.refusal(502, f"the connection to {request.host} failed: {error}"))


def _only_reads(request: Request) -> bool:
    is_a_git_fetch = (
        request.method == "POST" and request.path.endswith("/git-upload-pack") and "?" not in request.target
    )
    is_of_git = request.headers.get("content-type") == "application/x-git-upload-pack-request"
    return (request.method in ("GET", "HEAD") and not request.body) or (is_a_git_fetch and is_of_git)

"""HTTP/1.1 on both sides of the gateway: requests are read whole, and responses are passed on as they come."""

import json
import select
import socket
import ssl
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import field

import h11

from looop.gateway import dialing
from looop.model.frozen import frozen
from looop.model.hosts import entry_for

MAX_BODY_BYTES = 64 * 1024 * 1024
KEEP_IDLE_S = 50

Headers = dict[str, str]
"""With names in lower case."""

_RECORD_BYTES = 16 * 1024
_OF_ONE_HOP = {
    *("connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect", "host"),
    *("proxy-authorization", "proxy-connection", "x-http-method-override", "alt-svc"),
}


@frozen
class Request:
    host: str
    port: int
    is_tls: bool
    method: str
    target: str
    headers: Headers
    body: bytes
    wants_upgrade: bool = False

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


@frozen
class Response:
    status: int
    headers: Headers = field(default_factory=dict)
    chunks: Iterable[bytes] = ()

    @classmethod
    def of_json(cls, status: int, body: object) -> "Response":
        return cls(status, {"content-type": "application/json"}, [json.dumps(body).encode()])

    @classmethod
    def refusal(cls, status: int, why: str) -> "Response":
        """In a shape that each provider's clients can read."""
        error = {"type": "invalid_request_error", "code": "looop_refused", "message": f"looop: {why}"}
        return cls.of_json(status, {"type": "error", "error": error})


class Peer:
    def __init__(self, connection: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.socket, self.state = connection, h11.Connection(role, dialing.MAX_HEAD_BYTES)
        self.idle_since = time.monotonic()
        connection.settimeout(dialing.IDLE_S)

    def next_event(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(self._receive())
        return event

    def chunks(self) -> Iterator[bytes]:
        """Of the body. All that has arrived is given as one, and nothing is held back for more."""
        arrived: list[bytes] = []
        while True:
            event = self.state.next_event()
            if isinstance(event, h11.Data):
                arrived.append(event.data)
                continue
            if arrived:
                yield b"".join(arrived)
                arrived = []
            if event is not h11.NEED_DATA:
                return
            self.state.receive_data(self._receive())

    def _receive(self) -> bytes:
        """TLS gives one record a call. Taking all that are there lets a gateway that has fallen behind catch up."""
        data = bytearray(self.socket.recv(_RECORD_BYTES))
        self.socket.setblocking(False)
        with suppress(OSError):  # Nothing more for now. Any other trouble shows again at the next call.
            while len(data) < dialing.CHUNK_BYTES and (more := self.socket.recv(_RECORD_BYTES)):
                data += more
        self.socket.settimeout(dialing.IDLE_S)
        return bytes(data)

    def send(self, *events: h11.Event) -> None:
        self.socket.sendall(b"".join(self.state.send(event) or b"" for event in events))

    def can_go_on(self) -> bool:
        if self.state.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return False
        self.state.start_next_cycle()
        self.idle_since = time.monotonic()
        return True

    def read_request(self, host: str, port: int) -> Request | None:
        head = self.next_event()
        if not isinstance(head, h11.Request) or not head.target.startswith(b"/"):
            return None
        if self.state.they_are_waiting_for_100_continue:
            self.send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        for chunk in self.chunks():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return None
        return Request(
            host,
            port,
            is_tls=isinstance(self.socket, ssl.SSLSocket),
            method=head.method.decode(),
            target=head.target.decode(),
            headers=_headers(head),
            body=bytes(body),
            wants_upgrade=any(name == b"upgrade" for name, _ in head.headers),
        )

    def answer(self, response: Response) -> None:
        self.send(h11.Response(status_code=response.status, headers=_listed(response.headers)))
        for chunk in response.chunks:
            self.send(h11.Data(data=chunk))
        self.send(h11.EndOfMessage())


class NotSent(OSError):
    """The request has not reached its host."""


class Servers:
    """The connections onwards, which are kept for the next request."""

    def __init__(self, connect: Callable[[str, int], socket.socket], tls: Callable[[], ssl.SSLContext]) -> None:
        self._connect, self._tls, self._is_closed = connect, tls, False
        self._idle: dict[tuple[str, int, bool], list[Peer]] = defaultdict(list)
        self._busy: set[Peer] = set()

    @contextmanager
    def asking(self, request: Request) -> Iterator[Response]:
        """The `Host` is the one that was allowed, whatever the client said: a shared front would route by that."""
        peer = self._peer_for(request)
        self._busy.add(peer)
        try:
            if self._is_closed:
                raise NotSent
            usual_port = ":443" if request.is_tls else ":80"
            own = {"host": entry_for(request.host, request.port).removesuffix(usual_port)}
            length = {"content-length": str(len(request.body))} if request.body or request.method == "POST" else {}
            head = h11.Request(
                method=request.method, target=request.target, headers=_listed(own | request.headers | length)
            )
            peer.send(head, h11.Data(data=request.body), h11.EndOfMessage())
            while isinstance(answer := peer.next_event(), h11.InformationalResponse):
                pass
            if not isinstance(answer, h11.Response):
                raise ConnectionResetError
            yield Response(answer.status_code, _headers(answer), peer.chunks())
        finally:
            self._busy.discard(peer)
            if peer.can_go_on():
                self._idle[request.host, request.port, request.is_tls].append(peer)
            else:
                peer.socket.close()

    def close(self) -> None:
        self._is_closed = True
        for peer in self._busy.copy():
            dialing.hang_up(peer.socket)
        for peer in (peer for peers in list(self._idle.values()) for peer in peers):
            peer.socket.close()

    def _peer_for(self, request: Request) -> Peer:
        """A request is never sent twice, so a kept connection is used only if it is plainly alive."""
        while peer := _last_of(self._idle[request.host, request.port, request.is_tls]):
            if time.monotonic() - peer.idle_since < KEEP_IDLE_S and not select.select([peer.socket], [], [], 0)[0]:
                return peer
            peer.socket.close()
        try:
            server = self._connect(request.host, request.port)
            if request.is_tls:
                server = self._tls().wrap_socket(server, server_hostname=request.host)
            return Peer(server, h11.CLIENT)
        except OSError as error:
            raise NotSent(str(error)) from None


def _last_of(peers: list[Peer]) -> Peer | None:
    try:
        return peers.pop()
    except IndexError:
        return None


def _headers(message: h11.Request | h11.Response) -> Headers:
    found: Headers = {}
    for name, value in ((name.decode(), value.decode("latin-1")) for name, value in message.headers):
        found[name] = f"{found[name]}, {value}" if name in found else value
    if "transfer-encoding" in found:
        found.pop("content-length", None)
    return {name: value for name, value in found.items() if name not in _OF_ONE_HOP}


def _listed(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]

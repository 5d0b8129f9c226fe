"""Requests to a model's host: whose login each carries, whether it may go, and what it cost."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from looop.gateway.endpoints import Endpoint, as_an_order, endpoint_of, without_tools
from looop.gateway.http import NotSent, Request, Response, Servers
from looop.gateway.keys import Credential, Keys
from looop.gateway.purse import Order, Purse
from looop.gateway.quota import quota_in, spent_quota_in
from looop.gateway.subscription import Subscription
from looop.gateway.usage import UsageReader
from looop.model.errors import LooopError
from looop.model.hosts import allows
from looop.model.money import Quota, held_until
from looop.model.secrets import MASK

MAX_ERROR_BYTES = 1024 * 1024

Reply = Callable[[Response], None]

_VERTEX = re.compile(r"([a-z0-9-]+-)?aiplatform\.googleapis\.com")
_ALLOWED: dict[Credential, tuple[Endpoint, ...]] = {
    "key": ("inference", "free"),
    "subscription": ("inference", "free", "account"),
    "none": ("inference", "free", "account"),
    "foreign": (),
}


@dataclass
class Models:
    hosts: Sequence[str]
    own_servers: Sequence[str]
    """Those of `hosts` that the person named, which need not speak as a provider does."""
    keys: Keys
    subscription: Subscription
    purse: Purse
    keep_quota: float
    is_confined: bool
    """If not, the command has logins that looop does not know of, and only a stand-in is held to the rules."""
    log: Callable[[str], None] = lambda _: None
    offers_tools: bool = True
    quota: list[Quota] = field(default_factory=list)
    has_kept_quota: bool = False
    """Whether it has refused a request for that."""
    _refreshing: threading.Lock = field(default_factory=threading.Lock)

    def serves(self, host: str, port: int, *, is_reachable: bool) -> bool:
        return allows(self.hosts, host, port) or (is_reachable and bool(_VERTEX.fullmatch(host)))

    def stop_taking_requests(self) -> None:
        """A refresh is seen through, as its answer has the only token that still works."""
        self.purse.close()
        self._refreshing.acquire(timeout=30)

    def answer(self, request: Request, servers: Servers, reply: Reply) -> None:
        endpoint = endpoint_of(request)
        if endpoint == "token" and self.subscription.is_refreshed_by(request):
            return reply(self._refreshed(request, servers))
        try:
            swapped, credential, real_keys = self.keys.swapped(request, self.subscription.tokens)
        except LooopError as error:
            return reply(Response.refusal(401, str(error)))
        if why := self._why_not(request, endpoint, credential):
            self.log(f"[looop] refused {request.method} {request.host}{request.path[:200]}: {why}")
            return reply(Response.refusal(403, why))
        request = _uncompressed(swapped) if endpoint == "inference" or real_keys else swapped
        if endpoint == "inference":
            return self._infer(request, credential, real_keys, servers, reply)
        with servers.asking(request) as response:
            return reply(_without(real_keys, response) if real_keys and response.status >= 300 else response)

    def _why_not(self, request: Request, endpoint: Endpoint, credential: Credential) -> str:
        if credential != "key" and not self.is_confined:
            return ""
        if credential == "none" and allows(self.own_servers, request.host, request.port):
            return ""
        if credential == "foreign" and not _VERTEX.fullmatch(request.host):
            return "it carries a key that looop did not give for this host"
        if credential != "none" and not request.is_tls and not allows(self.own_servers, request.host, request.port):
            return "a login is sent to a provider only over TLS"
        allowed = _ALLOWED["key" if credential == "foreign" else credential]
        return "" if endpoint in allowed else "only inference, token counts and model lists are let through"

    def _infer(
        self, request: Request, credential: Credential, real_keys: list[str], servers: Servers, reply: Reply
    ) -> None:
        request, order = as_an_order(request if self.offers_tools else without_tools(request))
        if not order and credential == "key":
            return reply(Response.refusal(400, "only a synchronous request in plain JSON can be counted"))
        order = order or Order(None, len(request.body))
        final = 402 if request.path.endswith("/messages") else 400  # Those that the CLIs do not retry.
        if self.keep_quota and held_until(self.quota, self.keep_quota, time.time()):
            self.has_kept_quota = True
            return reply(Response.refusal(final, "the rest of this subscription's window is kept for its owner"))
        if not self.purse.admit(order):
            return reply(Response.refusal(final, "this turn's allowance is used up"))
        used: UsageReader | None = UsageReader(is_a_stream=False)
        try:
            with servers.asking(request) as response:
                self.quota = quota_in(response.headers, time.time()) or self.quota
                if response.status >= 300:
                    used = None
                    return reply(self._noting_a_limit(_without(real_keys, response)))
                content_type = response.headers.get("content-type", "")
                used = UsageReader(is_a_stream="ndjson" in content_type or "json" not in content_type)
                return reply(replace(response, chunks=_read_by(used, response)))
        except NotSent:
            used = None
            raise
        finally:
            if used:
                used.end()
            self.purse.settle(order, used)

    def _noting_a_limit(self, refusal: Response) -> Response:
        self.quota = spent_quota_in(b"".join(refusal.chunks), time.time()) or self.quota
        return refusal

    def _refreshed(self, request: Request, servers: Servers) -> Response:
        def send(own: Request) -> tuple[int, bytes]:
            with servers.asking(_uncompressed(own)) as response:
                return response.status, b"".join(response.chunks)

        with self._refreshing:
            status, body = self.subscription.refresh(request, send)
        return Response(status, {"content-type": "application/json"}, [body])


def _uncompressed(request: Request) -> Request:
    return replace(request, headers=request.headers | {"accept-encoding": "identity"})


def _read_by(reader: UsageReader, response: Response) -> Iterator[bytes]:
    for chunk in response.chunks:
        reader.feed(chunk)
        yield chunk


def _without(real_keys: list[str], response: Response) -> Response:
    """An error may quote the key that it was given."""
    body = bytearray()
    for chunk in response.chunks:
        body += chunk[: MAX_ERROR_BYTES - len(body)]
    headers = {name: value for name, value in response.headers.items() if name != "content-length"}
    for key in real_keys:
        body = body.replace(key.encode(), MASK.encode())
        headers = {name: value.replace(key, MASK) for name, value in headers.items()}
    return Response(response.status, headers, [bytes(body)])

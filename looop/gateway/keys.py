"""API keys stay outside. A worker has stand-ins, which the gateway swaps on the way to each key's own hosts."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from looop.model.frozen import frozen
from looop.model.hosts import allows

if TYPE_CHECKING:
    from looop.gateway.http import Request

USUAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")

Credential = Literal["key", "subscription", "none", "foreign"]

_IN_QUERY = re.compile(r"(?<=[?&])(key|api[-_]key|access_token)=([^&]*)")


@frozen
class Key:
    real: Callable[[], str]
    hosts: Sequence[str]
    stand_in: str = field(default_factory=lambda: f"looop-stand-in-{os.urandom(12).hex()}")


@dataclass
class Keys:
    by_stand_in: dict[str, Key] = field(default_factory=dict)
    headers: set[str] = field(default_factory=lambda: set(USUAL_HEADERS))
    """Only these get a real key. A provider may quote any other header in an error."""

    def add(self, key: Key) -> str:
        self.by_stand_in[key.stand_in] = key
        return key.stand_in

    def swapped(self, request: "Request", tokens: Collection[str]) -> tuple["Request", Credential, list[str]]:
        """With the least trusted kind of credential that it has, and the real keys that are now in it."""
        kinds: set[Credential] = set()
        used: list[str] = []

        def real(given: str) -> str:
            scheme, _, secret = given.rpartition(" ")
            key = self.by_stand_in.get(secret)
            if key and scheme.lower() in ("", "bearer") and allows(key.hosts, request.host, request.port):
                kinds.add("key")
                used.append(key.real())
                return f"{scheme} {used[-1]}".strip()
            if given:
                kinds.add("subscription" if secret in tokens and scheme.lower() in ("", "bearer") else "foreign")
            return given

        headers = {name: real(value) if name in self.headers else value for name, value in request.headers.items()}
        target = _IN_QUERY.sub(lambda found: f"{found[1]}={real(found[2])}", request.target)
        ranked: tuple[Credential, ...] = ("foreign", "key", "subscription")
        kind: Credential = next((each for each in ranked if each in kinds), "none")
        return replace(request, headers=headers, target=target), kind, used

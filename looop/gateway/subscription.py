"""A subscription's login. Its tokens pass through unchanged, and it is refreshed by one process at a time.

A refresh spends the old token, so the new one is stored in the person's own file at once. It is taken from the
provider's answer, and never from anything that a worker wrote.
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

from looop.host import files
from looop.model.errors import BadInput
from looop.model.text import parse_json
from looop.model.waiting import HOUR_S, MINUTE_S, utc_time

if TYPE_CHECKING:
    from looop.gateway.http import Request

MAX_BYTES = 256 * 1024

Json = dict[str, Any]
Place = tuple[str, ...]

_NAMES = {
    "access_token": re.compile(r"(?i)access(_?token)?"),
    "refresh_token": re.compile(r"(?i)refresh(_?token)?"),
    "id_token": re.compile(r"(?i)id_?token"),
    "expiry_ms": re.compile(r"expires(At)?|expiry_date"),
}
# With no `scope`, a refresh keeps the rights that the login has.
_PASSED_ON = ("grant_type", "client_id", "client_secret", "resource")


class Subscription:
    def __init__(self, path: Path | None, lock: Path) -> None:
        self._path, self._lock = path, lock
        self.tokens: set[str] = set()
        """Every access token that it has had."""
        self._places: dict[str, Place] = {}

    def read(self) -> Json | None:
        """The person's file as it is now."""
        document = None
        with suppress(BadInput, ValueError):
            document = parse_json((self._path and files.read_text(self._path, MAX_BYTES)) or "")
        if not isinstance(document, dict):
            return None
        for place, entry in _entries(document, ()):
            self.tokens.add(_value(entry, "access_token"))
            self._places[_value(entry, "refresh_token")] = place
        return document

    def is_refreshed_by(self, request: "Request") -> bool:
        return str(_fields(request).get("refresh_token")) in self._places

    def refresh(self, request: "Request", send: Callable[["Request"], tuple[int, bytes]]) -> tuple[int, bytes]:
        """One who comes second is given what the first has got."""
        asked = _fields(request)
        with files.locked(self._lock):
            if not (entry := self._entry(self.read(), asked)):
                return 400, b'{"error": "invalid_grant"}'
            if _value(entry, "refresh_token") != asked["refresh_token"] and _lasts_s(entry) > MINUTE_S:
                return 200, _as_an_answer(entry)
            kept = {name: asked[name] for name in _PASSED_ON if name in asked}
            status, answer = send(_with_fields(request, kept | {"refresh_token": _value(entry, "refresh_token")}))
            document = self.read()
            latest = self._entry(document, asked)
            if status == 200 and document and latest:
                self._store(document, latest, parse_json(answer.decode()))
            elif latest and latest != entry:  # The person's own CLI, which takes no lock of ours, came first.
                return 200, _as_an_answer(latest)
        return status, answer

    def _entry(self, document: Json | None, asked: Json) -> Json | None:
        return dict(_entries(document, ())).get(self._places[asked["refresh_token"]])

    def _store(self, document: Json, entry: Json, answer: Json) -> None:
        assert self._path is not None
        if "expires_in" in answer:
            answer = answer | {"expiry_ms": int(1_000 * (time.time() + answer["expires_in"]))}
        for what in _NAMES:
            if (name := _name(entry, what)) and answer.get(what):
                entry[name] = answer[what]
        if "last_refresh" in document:
            document["last_refresh"] = utc_time(time.time())
        files.write(self._path.resolve(), json.dumps(document, indent=2))
        self.read()


def _entries(value: object, place: Place) -> Iterator[tuple[Place, Json]]:
    if isinstance(value, dict):
        if _name(value, "access_token") and isinstance(_value(value, "access_token"), str):
            yield place, value
        for name, inner in value.items():
            yield from _entries(inner, (*place, name))


def _name(entry: Json, what: str) -> str | None:
    return next(filter(_NAMES[what].fullmatch, entry), None)


def _value(entry: Json, what: str) -> Any:
    return entry.get(_name(entry, what) or "")


def _lasts_s(entry: Json) -> int:
    expiry_ms = _value(entry, "expiry_ms")
    return int(expiry_ms / 1_000 - time.time()) if isinstance(expiry_ms, int | float) else HOUR_S


def _as_an_answer(entry: Json) -> bytes:
    answer = {what: _value(entry, what) for what in ("access_token", "refresh_token", "id_token")}
    answer |= {"token_type": "Bearer", "expires_in": _lasts_s(entry)}
    answer["scope"] = entry.get("scope") or " ".join(entry.get("scopes") or [])
    return json.dumps({name: value for name, value in answer.items() if value}).encode()


def _is_json(request: "Request") -> bool:
    return "json" in request.headers.get("content-type", "")


def _fields(request: "Request") -> Json:
    with suppress(ValueError, TypeError):
        text = request.body[:MAX_BYTES].decode()
        return dict(parse_json(text) if _is_json(request) else parse_qsl(text))
    return {}


def _with_fields(request: "Request", fields: Json) -> "Request":
    body = json.dumps(fields) if _is_json(request) else urlencode(fields)
    return replace(request, target=request.path, body=body.encode())

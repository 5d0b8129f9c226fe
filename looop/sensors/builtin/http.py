"""The `http` sensor: any JSON API, with JMESPath picking the signal."""

from collections.abc import Mapping, Sequence
from string import Template
from typing import Any

import httpx
import jmespath

from looop.host.api import MAX_BODY_BYTES, Api, Response
from looop.model.errors import LooopError
from looop.model.text import canonical, clip, one_line
from looop.sensors.builtin.fitting import Json, fitted, most_that_fit, version_of

TIMEOUT_S = 20
DETAIL_CHARS = 3_000


def read(
    url: str, pick: str, next_page: str | None, headers: Sequence[str], environ: Mapping[str, str], memory: Json
) -> Json:
    try:
        given = {
            name.strip(): Template(value.strip()).substitute(environ)
            for name, value in (h.split(":", 1) for h in headers)
        }
    except KeyError as unset:
        raise LooopError(f"a header needs the variable {unset}, which is not set") from None

    def keep(body: Any) -> Json:
        return {"picked": _search(pick, body), "start": clip(canonical(body), DETAIL_CHARS)}

    def take() -> Json:
        pages = list(api.pages(url, keep, lambda body: next_page and _search(next_page, body)))
        return _reading(_joined([page["picked"] for page in pages]), pages[0]["start"])

    api = Api(lambda address, more: _fetch(address, given | more), memory)
    return api.reading(take)


def _joined(picked: list[Any]) -> Any:
    """What was picked from each page, as one signal."""
    if all(isinstance(each, list) for each in picked):
        return [item for each in picked for item in each]
    return picked if len(picked) > 1 else picked[0]


def _reading(signal: Any, start: str) -> Json:
    if not most_that_fit(1, lambda _: {"signal": signal}, spare_bytes=400):
        whole = signal if isinstance(signal, list) else canonical(signal)
        summary = {"version": version_of(signal), "count": len(whole)}
        return fitted(min(len(whole), 8_000), lambda count: {"signal": summary | {"first": whole[:count]}})
    return fitted(len(start), lambda count: {"signal": signal, "detail": start[:count]})


def _search(expression: str, body: Any) -> Any:
    try:
        return jmespath.search(expression, body)
    except (ValueError, TypeError) as error:
        raise LooopError(f"{expression!r} failed on the answer: {one_line(str(error), 200)}") from None


def _fetch(url: str, headers: dict[str, str]) -> Response:
    body = bytearray()
    try:
        with httpx.stream("GET", url, headers={"Accept": "application/json", **headers}, timeout=TIMEOUT_S) as response:
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > MAX_BODY_BYTES:
                    raise LooopError(f"the answer is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise LooopError(f"no answer: {type(error).__name__}: {error}") from None
    return Response(response.status_code, response.headers, bytes(body))

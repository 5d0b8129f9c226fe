"""Reading a JSON service politely: conditional requests, `Link` paging, and silence while it asks for that."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qs, urljoin, urlsplit

from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.model.text import one_line, parse_json
from looop.model.waiting import DAY_S, backoff_wait, local_time

MAX_PAGES = 50
MAX_BODY_BYTES = 8 * 1024 * 1024
RETRY_AFTER_S = 1

Json = dict[str, Any]


@frozen
class Response:
    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes

    def json(self) -> Any:
        try:
            return parse_json(self.body.decode("utf-8-sig"))
        except ValueError as error:
            raise LooopError(f"the answer is not JSON ({one_line(str(error), 100)})") from None


class HttpError(LooopError):
    def __init__(self, response: Response) -> None:
        super().__init__(f"HTTP {response.status}: {one_line(response.body[:200].decode(errors='replace'))}")
        self.status = response.status


class RateLimited(LooopError):
    pass


class Api:
    def __init__(self, fetch: Callable[[str, dict[str, str]], Response], memory: Json) -> None:
        """`memory` outlasts the process."""
        self._fetch, self._memory = fetch, memory
        self._known: Json = memory.get("pages", {})
        self._pages: Json = {}

    @contextmanager
    def visit(self) -> Iterator[None]:
        """Raises RateLimited while the service wants silence. A whole visit forgets the pages that it did not read."""
        memory = self._memory
        if 0 < memory.get("until", 0) - time.time() <= DAY_S:
            raise RateLimited(f"rate-limited until {local_time(memory['until'])}")
        try:
            yield
        except LooopError:
            memory["pages"] = self._known | self._pages
            raise
        memory.update(pages=self._pages, strikes=0)

    def reading(self, take: Callable[[], Json]) -> Json:
        """While it is rate-limited, the last reading stands: that is no change in the world."""
        try:
            with self.visit():
                self._memory["reading"] = take()
        except RateLimited as limit:
            if "reading" not in self._memory:
                raise
            return dict(self._memory["reading"]) | {"stale": str(limit)}
        return dict(self._memory["reading"])

    def pages(
        self, url: str, keep: Callable[[Any], Any], next_of: Callable[[Any], object] = lambda _: None
    ) -> Iterator[Any]:
        """What `keep` makes of each page."""
        for _ in range(MAX_PAGES):
            page = self._pages[url] = self._page(url, keep, next_of)
            yield page["kept"]
            if not page["next"]:
                return
            url = _same_site(url, page["next"])
        raise LooopError(f"there are more than {MAX_PAGES} pages; narrow what is asked for")

    def _page(self, url: str, keep: Callable[[Any], Any], next_of: Callable[[Any], object]) -> Json:
        known: Json = self._known.get(url, {})
        # The last of several pages may be the same as before, and yet have gained a successor.
        may_ask = known.get("etag") and (known["next"] or not known["full"])
        response = self.get(url, {"If-None-Match": known["etag"]} if may_ask else {})
        if response.status == 304:
            return known
        body = response.json()
        link = re.search(r"""<([^>]*)>[^,<]*\brel=["']?[^,;]*\bnext\b""", response.headers.get("link", ""))
        following = link[1] if link else next_of(body)
        return {
            "etag": response.headers.get("etag"),
            "kept": keep(body),
            "next": following,
            "full": _is_full(url, body),
        }

    def get(self, url: str, headers: dict[str, str]) -> Response:
        response = self._fetch(url, headers)
        if response.status in (301, 302, 307, 308):
            url = _same_site(url, response.headers.get("location"))
            response = self._fetch(url, headers)
        if response.status >= 500 and "retry-after" not in response.headers:
            time.sleep(RETRY_AFTER_S)
            response = self._fetch(url, headers)
        return response if response.status == 304 and headers else self.accepted(response)

    def accepted(self, response: Response) -> Response:
        """Raises RateLimited or HttpError, unless it is a success."""
        if until := self._limited_until(response):
            self._memory.update(until=until, strikes=self._memory.get("strikes", 0) + 1)
            raise RateLimited(f"rate-limited until {local_time(until)}")
        if not 200 <= response.status < 300:
            raise HttpError(response)
        return response

    def _limited_until(self, response: Response) -> float | None:
        """`Retry-After`; else the reset of a spent quota; else a minute, and twice as long each time in a row."""
        headers, now = response.headers, time.time()
        is_spent = headers.get("x-ratelimit-remaining") == "0"
        says_so = "retry-after" in headers or is_spent or b"rate limit" in response.body[:2_000].lower()
        if not (response.status == 429 or (response.status in (403, 503) and says_so)):
            return None
        stated = 0.0
        with suppress(KeyError, ValueError):
            if (after := headers.get("retry-after")) is not None:
                stated = now + int(after) if after.isdecimal() else parsedate_to_datetime(after).timestamp()
            elif is_spent:
                stated = int(headers["x-ratelimit-reset"])
        return (
            min(stated, now + DAY_S) if stated >= now else backoff_wait(now, self._memory.get("strikes", 0) + 1).until
        )


def _is_full(url: str, body: object) -> bool:
    """With no `per_page` to go by, any round number of items may be a whole page."""
    if not (isinstance(body, list) and body):
        return False
    [size, *_] = parse_qs(urlsplit(url).query).get("per_page", [""])
    is_obeyed = size.isdecimal() and int(size) <= 100  # Services cap larger sizes without a word.
    return len(body) >= int(size) if is_obeyed else len(body) % 10 == 0


def _same_site(url: str, onward: object) -> str:
    """Headers may hold a token, which must not be sent elsewhere."""
    target = urljoin(url, str(onward))
    if urlsplit(url).netloc and urlsplit(target)[:2] != urlsplit(url)[:2]:
        raise LooopError(f"it points on to another site, {one_line(target, 200)}; add the sensor with that address")
    return target

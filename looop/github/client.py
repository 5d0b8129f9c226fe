"""The one GitHub client. gh holds the login, so no token passes through looop."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from looop.host import process
from looop.host.api import MAX_BODY_BYTES, Api, HttpError, Json, Response
from looop.model.errors import LooopError
from looop.model.github import Address
from looop.model.text import one_line, plain_output

TIMEOUT_S = 30
PAGE_SIZE = 100
BETWEEN_WRITES_S = 1

_COLOURING = ("CLICOLOR_FORCE", "GH_FORCE_TTY")
_NOT_LOGGED_IN = 4
_RAW = "--allow-escape-sequences"  # Without it, a newer gh withholds a log that has colours.
# With one of these set, an older gh sends a token to whatever host a redirect names.
_FOR_ANY_HOST = {"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "CODESPACES"}
_KEEPS_TOKENS_SINCE = (2, 33)


class GitHub:
    def __init__(self, environ: Mapping[str, str], address: Address, memory: Json) -> None:
        """`memory` outlasts the process. Paths count from the repo's own."""
        self.address, self.memory = address, memory
        self.api = Api(self._gh, memory)
        self.may_write = cache(self._may_write)
        self._environ = {name: value for name, value in environ.items() if name not in _COLOURING}
        self._last_write = -float("inf")
        self._settled: Json = {}

    @contextmanager
    def visit(self) -> Iterator[None]:
        with self.api.visit():
            yield
        self.memory["settled"] = self._settled

    def one(self, path: str, keep: Callable[[Any], Any]) -> Any:
        return next(self.api.pages(self._url(path), _shaped(keep)))

    def pages(self, path: str, keep: Callable[[Any], Any], **query: object) -> Iterator[Any]:
        return self.api.pages(f"{self._url(path)}?{urlencode({**query, 'per_page': PAGE_SIZE})}", _shaped(keep))

    def each(self, path: str, keep: Callable[[Json], Any], under: str = "", **query: object) -> list[Any]:
        """What `keep` makes of each item of a list, which may be `under` a key. None is left out."""
        pages = self.pages(path, lambda page: list(map(keep, page[under] if under else page)), **query)
        return [item for page in pages for item in page if item is not None]

    def log_of(self, job: int) -> str:
        """It comes from another host. Empty if gh could not fetch that without sending it a token."""
        version = tuple(map(int, re.findall(rb"\d+", self._says("--version"))[:2]))
        if self._environ.keys() & _FOR_ANY_HOST and version < _KEEPS_TOKENS_SINCE:
            return ""
        return plain_output(self.api.get(self._url(f"actions/jobs/{job}/logs"), {}).body)

    def post(self, path: str, body: Json, keep: Callable[[Any], Any] = lambda _: None) -> Any:
        """It is never tried again here: the caller has to look whether it has taken effect."""
        time.sleep(max(self._last_write + BETWEEN_WRITES_S - time.monotonic(), 0))
        response = self._gh(self._url(path), {}, body)
        self._last_write = time.monotonic()
        return _shaped(keep)(self.api.accepted(response).json())

    def query(self, text: str, keep: Callable[[Any], Any], **variables: object) -> Any:
        owner, name = self.address.repo.split("/")
        body = {"query": text, "variables": {"owner": owner, "name": name, **variables}}
        answer = self.api.accepted(self._gh("graphql", {}, body)).json()
        if errors := answer.get("errors"):
            raise LooopError(f"GraphQL: {one_line(json.dumps(errors), 300)}")
        return _shaped(keep)(answer["data"])

    def until_it_changes(self, key: str, updated_at: str, read: Callable[[], Any]) -> Any:
        """Times are in whole seconds, and lists can lag, so it is read on two visits before it is taken as settled."""
        known = self.memory.get("settled", {}).get(key, {})
        reads = known.get("reads", 0) if known.get("updated_at") == updated_at else 0
        self._settled[key] = known if reads >= 2 else {"updated_at": updated_at, "reads": reads + 1, "value": read()}
        return self._settled[key]["value"]

    def _may_write(self, login: str | None) -> bool:
        """`author_association` tells of a relationship, and not of access."""
        try:
            path = f"collaborators/{quote(login or '', safe='')}/permission"
            return bool(login) and self.one(path, lambda body: body["permission"]) in ("admin", "write")
        except HttpError as error:
            if error.status != 404:
                raise
        return False

    def _says(self, *args: str) -> bytes:
        return process.run(process.Command(["gh", *args], Path("/"), self._environ, TIMEOUT_S)).stdout

    def _url(self, path: str) -> str:
        return f"repos/{self.address.repo}/{path}".rstrip("/")

    def _gh(self, url: str, headers: dict[str, str], body: Json | None = None) -> Response:
        argv = ["gh", "api", "--include", *(f"--header={name}: {value}" for name, value in headers.items())]
        argv += [f"--hostname={self.address.host}"] if self.address.host else []
        argv += [_RAW] if url.endswith("/logs") and _RAW.encode() in self._says("api", "--help") else []
        argv += ["--method=POST", "--input=-"] if body else []
        stdin = json.dumps(body) if body else ""
        command = process.Command([*argv, url], Path("/"), self._environ, TIMEOUT_S, stdin, MAX_BODY_BYTES, sweep=False)
        ended = process.run(command)
        if not (found := re.match(rb"(?s)HTTP/\S+ (\d{3})(.*?)\r?\n\r?\n", ended.stdout)):
            hints = {
                _NOT_LOGGED_IN: "gh is not logged in; run `gh auth login`",
                process.CANNOT_START: "gh, GitHub's CLI, is not on PATH",
            }
            said = one_line(ended.stderr.decode(errors="replace"), 300) or ended.in_words
            raise LooopError(hints.get(ended.code, f"gh: {said}"))
        fields = re.findall(r"(?m)^([\w-]+): *(.*?)\r?$", found[2].decode(errors="replace"))
        return Response(int(found[1]), {name.lower(): value for name, value in fields}, ended.stdout[found.end() :])


def person_of(user: Json | None) -> str | None:
    """None for a bot, and for an account that is gone."""
    return user["login"] if user and user["type"] != "Bot" else None


def _shaped(keep: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def kept(body: Any) -> Any:
        try:
            return keep(body)
        except (KeyError, TypeError) as error:
            raise LooopError(f"GitHub's answer is not of the expected shape ({error!r})") from None

    return kept

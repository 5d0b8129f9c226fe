"""What all views share. Every value that a template prints is masked, made printable and escaped."""

import re
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.requests import HTTPConnection

from looop.model.errors import LooopError, cause_of
from looop.model.frozen import frozen
from looop.model.text import digest, plural, printable, usd
from looop.model.waiting import local_time, span
from looop.status.health import Health
from looop.status.summary import money_in_words, pulse_in_words
from looop.store import tasks
from looop.store.profile import Profile
from looop.web.diffs import Diffs
from looop.web.drafts import Drafts
from looop.web.shelves import Shelves

_CODE = re.compile(r"`((?:[^`\n]|`\w[^`\n]*`){1,2000})`")
"""A command in backticks may hold backticks of its own, which stay."""


@frozen
class Visit:
    """One look at a view."""

    site: "Site"
    health: Health
    params: Mapping[str, str]
    """From its address: the path's, and the query's."""

    @property
    def profile(self) -> Profile:
        return self.site.profile

    def number(self, name: str, default: int) -> int:
        given = self.params.get(name, "")[:18]
        return int(given) if given.isdecimal() else default


@frozen
class Screen:
    template: str
    title: str
    values: dict[str, Any] = field(default_factory=dict)


View = Callable[[Visit], Screen]


class Site:
    def __init__(self, profile: Profile, token: str) -> None:
        self.profile, self.token = profile, token
        self.shelves, self.diffs, self.drafts = Shelves(profile), Diffs(profile), Drafts(profile)
        self._templates = Environment(
            loader=PackageLoader("looop.web"),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=self._as_text,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {"words": self.in_words, "unmasked": _unmasked, "key": _key}
        self._templates.globals |= {"usd": usd, "plural": plural, "local_time": local_time, "ago": self._ago}
        self._templates.globals |= {"link": self.link, "draft": self.drafts.of, "token": token}

    def page(self, view: View, request: HTTPConnection) -> str:
        health = Health.of(self.profile)
        try:
            screen = view(Visit(self, health, {**request.query_params, **request.path_params}))
        except (LooopError, OSError) as error:
            screen = Screen("error.html", "Not shown", {"message": cause_of(error)})
        return self.render(
            screen.template,
            title=screen.title,
            section=request.scope["path"].split("/")[1],
            health=health,
            pulse=pulse_in_words(health, self.profile.clock()),
            money=money_in_words(health),
            waiting=len({*tasks.ids(self.profile, "inbox"), *(ask.task or ask.id for ask in health.unanswered_asks)}),
            **screen.values,
        )

    def render(self, template: str, **values: Any) -> str:
        return self._templates.get_template(template).render(values)

    def link(self, *path: str, **query: str | int | None) -> Markup:
        given = {name: value for name, value in query.items() if value}
        return escape(f"/{quote('/'.join(path))}?{urlencode(given | {'token': self.token})}")

    def in_words(self, message: str) -> Markup:
        """What stands between backticks is set as code."""
        return Markup(_CODE.sub(r"<code>\1</code>", str(escape(self._as_text(message)))))

    def _ago(self, ts: float) -> str:
        return f"{span(max(self.profile.clock() - ts, 0))} ago"

    def _as_text(self, value: Any) -> Any:
        return value if isinstance(value, Markup | int) else printable(self.profile.secrets.mask(str(value)))


def _unmasked(text: str) -> Markup:
    """For a person's own words, and for what a worker delivers: a mask could hide a part of that."""
    return escape(printable(text))


def _key(name: str) -> str:
    """For an element's id, whatever the name holds."""
    return digest(name)[:12]

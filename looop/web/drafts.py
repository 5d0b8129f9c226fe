"""What a person has typed and not yet sent. It is on disk, as a page at a new address shares nothing with the last."""

from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.text import digest
from looop.model.waiting import DAY_S
from looop.store import records
from looop.store.profile import Profile

KEPT_S = 30 * DAY_S


@frozen
class Draft:
    form: str
    fields: dict[str, str]
    """From a tab, those that have changed; or none, once the form is sent or discarded."""


class Drafts:
    def __init__(self, profile: Profile) -> None:
        self._folder = profile.drafts
        for path in self._folder.glob("*.json"):
            if profile.clock() - path.stat().st_mtime > KEPT_S:
                path.unlink()

    def of(self, form: str) -> dict[str, str]:
        with suppress(BadInput):
            if draft := records.load(Draft, self._path(form)):
                return draft.fields
        return {}

    def keep(self, draft: Draft) -> None:
        if draft.fields:
            whole = Draft(draft.form, self.of(draft.form) | draft.fields)
            files.write(self._path(draft.form), records.dump(whole), sync=False)
        else:
            self._path(draft.form).unlink(missing_ok=True)

    def _path(self, form: str) -> Path:
        return self._folder / f"{digest(form)[:24]}.json"

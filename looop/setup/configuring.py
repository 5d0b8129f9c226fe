"""Setting and unsetting one key. Nothing is written that is invalid for that key."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from looop.model import fixes, setting_keys
from looop.model.errors import BadInput
from looop.model.schema import MAX_ERRORS, explain
from looop.model.setting_keys import Document
from looop.model.settings import Settings
from looop.model.text import parse_json
from looop.store import commented_json
from looop.store.profile import Profile
from looop.store.settings_edits import SettingsFile, editing

_MEANT_AS_JSON = re.compile(r"""\{\s*["']|\{\w+:|\[["'{]""")


def set_key(profile: Profile, key: str, text: str, *, add: bool = False) -> tuple[Any, list[str]]:
    """Returns the value as it is stored, and what is still wrong elsewhere in the file."""
    with editing(profile) as file:
        old = _document(file)
        if add:
            choices = [setting_keys.with_item(old, key, text)]
        else:
            choices = [setting_keys.with_value(old, key, value) for value in _readings(key, text)]
        new = next((each for each in choices if not _about(key, _problems(each))), choices[0])
        if not add and any(each.startswith(f"{key}: should be a valid list") for each in _problems(new)):
            raise BadInput(f"{key} is a list: {fixes.to_add(key, text)} adds to it, and a JSON list replaces it")
        return setting_keys.value_at(new, key), _save(file, key, old, new)


def unset_key(profile: Profile, key: str, item: str | None) -> tuple[bool, list[str]]:
    """Returns whether it was there, and what is still wrong elsewhere in the file."""
    with editing(profile) as file:
        if (new := setting_keys.without(old := _document(file), key, item)) is not None:
            return True, _save(file, key, old, new)
        if not (problems := _problems(old)):
            setting_keys.value_at(Settings.model_validate(old).model_dump(by_alias=True), key)
        return False, problems


def _document(file: SettingsFile) -> Document:
    try:
        return file.document()
    except BadInput as error:
        raise BadInput(f"{error}\n{fixes.EDIT} opens it") from None


def _readings(key: str, text: str) -> Iterator[Any]:
    """JSON first, and then the text itself: `true` is a command to `verify`, and `4` a name to `model`."""
    if _MEANT_AS_JSON.match(text):
        try:
            yield commented_json.parse(text)
        except ValueError as error:
            raise BadInput(f"{key}: the value is not valid JSON: {error}") from None
        return
    with suppress(ValueError):
        yield parse_json(text)
    yield text


def _save(file: SettingsFile, key: str, old: Document, new: Document) -> list[str]:
    """A file with several faults is mended one key at a time."""
    problems = _problems(new)
    before, after = (set(_about(key, each)) for each in (_problems(old), problems))
    if problems and not after < before:
        raise BadInput("\n".join([*(f"{file.path}: {each}" for each in problems[:MAX_ERRORS]), "nothing was changed"]))
    file.change_to(new)
    return problems[:MAX_ERRORS]


def _problems(document: Document) -> list[str]:
    try:
        Settings.model_validate(document)
    except ValidationError as error:
        return [explain(Settings, detail) for detail in error.errors()]
    return []


def _about(key: str, problems: list[str]) -> list[str]:
    """Those of the key, of what it holds, and of what holds it."""
    places = ((each, f"{each.partition(': ')[0]}.") for each in problems)
    return [each for each, place in places if place.startswith(f"{key}.") or f"{key}.".startswith(place)]

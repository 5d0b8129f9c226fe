"""Changes to several files, made as one.

The changes are first written to one file and then applied. Each can be applied again without harm, so after a crash
`finish` completes them: a commit happens wholly or not at all, and no line is appended twice.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.store import records
from looop.store.profile import Profile

BULK_STEPS = 200


@frozen
class Change:
    verb: Literal["put", "append", "drop"]
    path: Path
    text: str = ""


Applied = tuple[str, list[Change]]
"""What to tell the person, and what to commit."""


def put(path: Path, record: object) -> Change:
    return Change("put", path, record if isinstance(record, str) else records.dump(record))


def append(path: Path, line: str) -> Change:
    return Change("append", path, line + "\n")


def drop(path: Path) -> Change:
    return Change("drop", path)


@frozen
class _Step:
    verb: Literal["put", "append", "drop"]
    name: str
    text: str
    offset: int = 0
    """For an append, the size of the file before it."""


def begin(profile: Profile, changes: Sequence[Change]) -> None:
    """Once this returns, the changes will be made, in this order."""
    steps: dict[Path, _Step] = {}
    for change in changes:
        earlier = steps.get(change.path)
        if change.verb != "append":
            steps[change.path] = _Step(change.verb, str(change.path.relative_to(profile.root)), change.text)
        elif earlier:
            steps[change.path] = replace(earlier, text=earlier.text + change.text)
        else:
            steps[change.path] = _append_step(profile, change.path, change.text)
    files.write(profile.commit, records.dump(list(steps.values())))


def finish(profile: Profile) -> None:
    """Applies the commit that was begun, if there is one."""
    steps = records.load(list[_Step], profile.commit)
    is_bulk = len(steps or []) > BULK_STEPS  # One sync of everything is then quicker than one for each file.
    for step in steps or []:
        path = profile.root / step.name
        if Path(step.name).is_absolute() or ".." in Path(step.name).parts:
            raise BadInput(f"{profile.commit}: damaged (it names a file outside the profile)")
        match step.verb:
            case "put":
                files.write(path, step.text, sync=not is_bulk)
            case "drop":
                files.remove(path)
            case "append":
                files.append_once(path, step.text.encode(), step.offset)
    if is_bulk:
        os.sync()
    files.remove(profile.commit)


def _append_step(profile: Profile, path: Path, text: str) -> _Step:
    offset = files.size(path)
    torn = offset > 0 and files.read_from(path, offset - 1, 1) != b"\n"
    return _Step("append", str(path.relative_to(profile.root)), "\n" + text if torn else text, offset)

"""Replacing and archiving policy files. No text is lost: what is replaced is kept under `replaced/`."""

import difflib
import os
from pathlib import Path

from looop.host import files
from looop.model.actions import ArchiveGoal, FileAction, WriteSensor
from looop.model.errors import BadInput, Refused
from looop.model.text import digest
from looop.model.waiting import utc_time
from looop.store import policy
from looop.store.profile import Profile


def check(profile: Profile, action: FileAction, base: str | None) -> str | None:
    """The file's present text. Raises Refused unless that is still what the action's author saw."""
    if not profile.holds(policy.path_of(profile, action.target)):
        raise Refused(f"{action.target} is a symlink out of the profile, so only a person's editor changes it")
    try:
        text = policy.read(profile, action.target)
    except BadInput as error:
        raise Refused(str(error)) from None
    if (None if text is None else digest(text)) != base:
        raise Refused(f"{action.target} has changed since it was read, and that edit stays")
    if text is None and action.content is None:
        raise Refused(f"there is no {action.target}")
    return text


def apply(profile: Profile, action: FileAction, base: str | None) -> str:
    """Makes the edit, and says what was done."""
    before = check(profile, action, base)
    path = policy.path_of(profile, action.target)
    name = path.relative_to(profile.root)
    if action.content is None:
        folder = profile.goals / "archive" if isinstance(action, ArchiveGoal) else profile.replaced / name.parent
        kept = files.move_aside(path, _inside(profile, folder / path.name))
        return f"moved to {kept.relative_to(profile.root)}"
    if before == action.content:
        return f"{name} was already so"
    path = Path(os.path.realpath(path))
    if before is not None:
        keep_replaced(profile, path, name)
    files.write(path, action.content, mode=0o700 if isinstance(action, WriteSensor) else 0o600)
    return f"{'created' if before is None else 'replaced'} {name}"


def keep_replaced(profile: Profile, path: Path, name: Path | str) -> None:
    stamp, kept = utc_time(profile.clock()).replace(":", ""), profile.replaced / name
    files.keep_link(path, _inside(profile, kept.with_stem(f"{kept.stem}.{stamp}")))


def preview(profile: Profile, action: FileAction, base: str | None) -> str:
    """The edit as a diff. Raises Refused if it could no longer be made."""
    before, name = check(profile, action, base), str(policy.path_of(profile, action.target).relative_to(profile.root))
    return unified(before, action.content, name=name, whole=isinstance(action, WriteSensor))


def unified(*texts: str | None, name: str, whole: bool = False) -> str:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in texts)
    return "\n".join(difflib.unified_diff(old, new, name, name, n=len(new) if whole else 3, lineterm=""))


def _inside(profile: Profile, path: Path) -> Path:
    if not profile.holds(path):
        raise Refused(f"{path.parent}: a symlink that leads out of the profile")
    return path

"""Files in the profile that look meant for looop, but that it does not read. Each is named, with its fix."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from looop.host import files
from looop.model.names import is_set_aside
from looop.model.text import printable
from looop.model.troubles import Trouble
from looop.model.world import PLAYBOOK, RULES, SETTINGS
from looop.store.profile import Profile

MAX_NAMED = 10

_TEXT = r"(\.(md|markdown|txt|ya?ml|json[c5]?|toml|rtf|docx?))*"
_NEAR_MISSES = {
    PLAYBOOK: rf"play[-_ ]?book{_TEXT}",
    RULES: rf"rules?(?=\.){_TEXT}",
    SETTINGS: rf"lo{{2,4}}p(?=\.(json|ya?ml|toml)){_TEXT}",
    **{f"{name}s": f"{name}s?" for name in ("goal", "sensor", "schedule", "loop")},
}
_NEAR_MISS = re.compile("|".join(f"(?P<n{n}>{each})" for n, each in enumerate(_NEAR_MISSES.values())), re.IGNORECASE)
_NOT_FOR_LOOOP = {"goals": ("archive",), "sensors": ("lib", "node_modules", "venv"), "schedules": ()}
_SUFFIXES = {"goals": ".md", "schedules": ".json"}


def strays(profile: Profile, **unread: Collection[str]) -> Iterator[Trouble]:
    """`unread` has, by folder, the names that its reader has passed over."""
    yield from _near_misses(profile)
    for folder, names in unread.items():
        meant = sorted(n for n in names if not (is_set_aside(n) or n.startswith("_") or n in _NOT_FOR_LOOOP[folder]))
        for path in (profile.root / folder / name for name in meant[:MAX_NAMED]):
            yield _trouble(profile, path, *_cause_and_fix(path))
        if len(meant) > MAX_NAMED:
            yield Trouble(f"file:{folder}/", f"{len(meant) - MAX_NAMED:,} more files in {folder}/ are not read")


def _near_misses(profile: Profile) -> Iterator[Trouble]:
    """Commands run in the profile's own folder, so anything else may lie there."""
    for name in files.names_in(profile.root):
        if not (found := _NEAR_MISS.fullmatch(name)):
            continue
        right = list(_NEAR_MISSES)[int(str(found.lastgroup)[1:])]
        path, wanted = profile.root / name, profile.root / right
        if name == right:
            if "." not in name and not path.exists():
                yield _trouble(profile, path, *_leading_nowhere(path))
        elif not (path.exists() and wanted.exists() and path.samefile(wanted)) and path != profile.settings:
            yield _trouble(profile, path, f"looop reads only {right}", _moving(path, wanted))


def _cause_and_fix(path: Path) -> tuple[str, str]:
    folder, aside = path.parent.name, f"`{_mv(path, path.with_name(f'_{path.name}'))}`"
    if not path.exists():
        return _leading_nowhere(path)
    if path.is_dir():
        return "looop does not look into folders there", f"move its files up into {folder}/, or set it aside: {aside}"
    if suffix := _SUFFIXES.get(folder):
        wanted = path.with_name(path.stem.removesuffix(suffix) + suffix)
        rewrite = "write it as JSON; then " if suffix == ".json" and path.suffix in (".yaml", ".yml", ".toml") else ""
        return f"only *{suffix} files there are", rewrite + _moving(path, wanted)
    first_line = "#!/usr/bin/env node" if path.suffix in (".js", ".mjs") else "#!/usr/bin/env python3"
    fix = f"begin it with a line such as `{first_line}`, and `chmod +x {shlex.quote(str(path))}`"
    return "it does not say how it is run", f"{fix}; or if it is no sensor, set it aside: {aside}"


def _leading_nowhere(path: Path) -> tuple[str, str]:
    target = os.readlink(path) if path.is_symlink() else "a file"
    return f"it is a symlink to {target}, which is not there", f"bring that back, or `rm {shlex.quote(str(path))}`"


def _moving(path: Path, wanted: Path) -> str:
    if os.path.lexists(wanted):
        return f"put what it holds into {wanted.name}; then `{_mv(path, path.with_name(f'{path.name}.old'))}`"
    return f"`{_mv(path, wanted)}`"


def _mv(path: Path, wanted: Path) -> str:
    return shlex.join(["mv", str(path), str(wanted)])


def _trouble(profile: Profile, path: Path, cause: str, fix: str) -> Trouble:
    name = printable(str(path.relative_to(profile.root)))
    return Trouble(f"file:{name}", f"{name} is not read: {printable(cause)}", printable(fix))

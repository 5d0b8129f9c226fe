"""Names of goals, sensors, rules and the like. A name becomes a file name, so it can never be a path."""

import re

from looop.model.text import clip, printable

MAX_NAME_BYTES = 150
MAX_BRANCH_CHARS = 60

_LITTER = re.compile(r"(?s)\..*|#.*#|__pycache__.*|.*(~|\.(swp|swx|bak|orig|tmp))")
_SET_ASIDE = re.compile(
    r"(?is).*\.(disabled|off|old|backup|example|sample)|.*\.(save|rej|swo|bak)(\.?\d+)?|.*:zone\.identifier"
    r"|(readme|license)(\.\w+)?|thumbs\.db|desktop\.ini|icon\r|~\$.*|4913"
)


def check_name(name: str) -> str:
    if not name or name != name.strip() or name[0] in ".-#" or name.endswith("~"):
        problem = "it cannot be empty, begin with '.', '-', '#' or a space, or end with '~' or a space"
    elif ".." in name or any(character in name for character in "/\\\n\t") or printable(name) != name:
        problem = "it cannot hold '..', a slash or a control character"
    elif len(name.encode()) > MAX_NAME_BYTES:
        problem = f"it is longer than {MAX_NAME_BYTES} bytes"
    else:
        return name
    raise ValueError(f"{clip(name, 40)!r} is not a usable name: {problem}")


def check_branch_name(name: str) -> str:
    """A name that also becomes part of a git branch's."""
    is_plain = re.fullmatch(r"\w[\w.-]*", check_name(name)) and not name.endswith((".", ".lock"))
    if not is_plain or len(name) > MAX_BRANCH_CHARS:
        allowed = f"give up to {MAX_BRANCH_CHARS} letters, digits, '-', '_' or '.'"
        raise ValueError(f"{clip(name, 40)!r} is not a usable name: {allowed}")
    return name


def check_path(path: str) -> str:
    """A path, or a glob, from the top of a repository."""
    if path != path.strip() or printable(path) != path or "\\" in path or {"", ".", ".."} & set(path.split("/")):
        hint = f"; for a folder, write {clip(path, 60)}**" if path.endswith("/") and path != "/" else ""
        raise ValueError(
            f"{clip(path, 60)!r} should be a path from the repo's top, with no '.', '..', '//' or '\\'{hint}"
        )
    return path


def is_litter(file_name: str) -> bool:
    """Whether this is a hidden file, Python's cache, or an editor's swap or backup file."""
    return bool(_LITTER.fullmatch(file_name))


def is_set_aside(file_name: str) -> bool:
    """Whether its name says plainly that it is no policy: one that is switched off, a note, or the system's own."""
    return is_litter(file_name) or bool(_SET_ASIDE.fullmatch(file_name))

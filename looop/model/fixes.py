"""The `looop config` commands that messages name, quoted so that they can be pasted into a shell."""

import shlex

EDIT = "`looop config edit`"


def to_set(key: str, value: str | float) -> str:
    return _command("set", key, value if isinstance(value, str) else f"{value:.12g}")


def to_add(key: str, item: str) -> str:
    return _command("set", key, "--add", item)


def to_unset(key: str, *item: str) -> str:
    return _command("unset", key, *item)


def _command(*words: str) -> str:
    return f"`looop config {shlex.join(words)}`"

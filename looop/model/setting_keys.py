"""Dotted keys such as `runners.fast.model`, and what the settings become when one is set or unset."""

import copy
from typing import Any

from looop.model.errors import BadInput
from looop.model.settings import AGENT_KINDS, Notify
from looop.model.text import did_you_mean

Document = dict[str, Any]


def parts_of(key: str, document: Document) -> list[str]:
    """A name that is in the settings already may have dots of its own."""
    words, parts = key.split("."), []
    if not all(words):
        raise BadInput(f"{key!r} is no key; one looks like max_workers or runners.fast.model")
    node: Any = document
    while words:
        known = node if isinstance(node, dict) else {}
        count = next((count for count in range(len(words), 0, -1) if ".".join(words[:count]) in known), 1)
        parts.append(".".join(words[:count]))
        node, words = known.get(parts[-1]), words[count:]
    return parts


def value_at(document: Document, key: str) -> Any:
    node: Any = document
    for part in parts_of(key, document):
        if node is None:
            break
        if not isinstance(node, dict) or part not in node:
            hint = did_you_mean(part, node if isinstance(node, dict) else []) or "; `looop config get` lists them"
            raise BadInput(f"there is no setting {key}{hint}")
        node = node[part]
    return node


def with_value(document: Document, key: str, value: Any) -> Document:
    new, parent, last = _opened(document, key)
    parent[last] = value
    return new


def with_item(document: Document, key: str, item: str) -> Document:
    new, parent, last = _opened(document, key)
    items = [] if parent.get(last) is None else parent[last]
    if not isinstance(items, list):
        raise BadInput(f"{key} is not a list, so nothing can be added to it")
    parent[last] = items if item in items and last != "args" else [*items, item]
    return new


def without(document: Document, key: str, item: str | None = None) -> Document | None:
    """None if it is not there."""
    new, parent, last = _opened(document, key)
    if item is None and last in parent:
        del parent[last]
    elif isinstance(parent.get(last), list) and item in parent[last]:
        parent[last].remove(item)
    else:
        return None
    return new


def _opened(document: Document, key: str) -> tuple[Document, Document, str]:
    """A copy, the object in it that holds the key, and the key's last part."""
    *path, last = parts_of(key, document)
    node = new = copy.deepcopy(document)
    for depth, part in enumerate(path, 1):
        node[part] = _spelled_out(path[:depth], node.get(part))
        node = node[part]
    return new, node, last


def _spelled_out(path: list[str], value: Any) -> Document:
    match path, value:
        case _, dict():
            return dict(value)
        case ["runners", name], None if name in AGENT_KINDS:
            return {"kind": name}
        case _, None:
            return {}
        case ["repos", _], str():
            return {"path": value}
        case ["notify"], str() | list():
            return Notify.spelled_out(value)
        case ["cluster", "tls"], bool():
            return {}
    raise BadInput(f"{'.'.join(path)} has no keys inside it; set it as a whole")

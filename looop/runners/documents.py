"""A CLI's own settings files."""

from pathlib import Path
from typing import Any

from looop.host import files
from looop.model.errors import BadInput
from looop.model.text import one_line

MAX_BYTES = 64 * 1024 * 1024


def read_document(path: Path) -> dict[str, Any]:
    """Empty if there is none. Raises BadInput: without it, a worker might be sent to another provider."""
    if not (text := files.read_text(path, MAX_BYTES) or "").strip():
        return {}
    import pyjson5

    try:
        return dict(pyjson5.decode(text))
    except (pyjson5.Json5Exception, TypeError, ValueError) as error:
        raise BadInput(f"{path} cannot be read: {one_line(str(getattr(error, 'message', error)), 200)}") from None


def merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {name: merged(earlier.get(name), value) for name, value in later.items()}

"""looop's own JSON files, read back as strictly as what anyone else writes."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json

from looop.host import files
from looop.model.errors import BadInput
from looop.model.text import one_line

T = TypeVar("T")

MAX_RECORD_BYTES = 64 * 1024 * 1024


def dump(record: object) -> str:
    return to_json(record, indent=1).decode() + "\n"


def line(record: object) -> str:
    return to_json(record).decode()


def load(kind: type[T], path: Path) -> T | None:
    """The record in `path`, or None if there is no such file. Raises BadInput if it is damaged."""
    text = files.read_text(path, MAX_RECORD_BYTES)
    return None if text is None else parse(kind, text, path)


def parse(kind: type[T], text: str, path: Path) -> T:
    try:
        record: T | None = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
        raise BadInput(f"{path}: damaged, or written by a newer looop ({one_line(cause, 200)})") from None
    if record is None:
        raise BadInput(f"{path}: damaged (it holds only null)")
    return record


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # A config reaches a plain dataclass only through an enclosing type, hence the union.
    return TypeAdapter(kind | None, config=ConfigDict(strict=True, extra="forbid", allow_inf_nan=False))

"""One line of `looop doctor`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from looop.model.troubles import Trouble


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "note", "fail"]
    message: str
    fix: str = ""


def failures(check: str, troubles: Iterable[Trouble]) -> list[Finding]:
    return [Finding(check, "fail", trouble.message, trouble.fix) for trouble in troubles]

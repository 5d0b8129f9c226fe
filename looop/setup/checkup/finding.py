"""One line of `looop doctor`."""

from collections.abc import Iterable
from typing import Literal

from looop.model.frozen import frozen
from looop.model.troubles import Trouble


@frozen
class Finding:
    check: str
    verdict: Literal["ok", "note", "fail"]
    message: str
    fix: str = ""


def failures(check: str, troubles: Iterable[Trouble]) -> list[Finding]:
    return [Finding(check, "fail", trouble.message, trouble.fix) for trouble in troubles]

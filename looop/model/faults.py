"""Why a call to a runner gave no usable answer."""

from typing import Literal

from looop.model.frozen import frozen

FaultKind = Literal[
    "login",
    "usage_limit",
    "transient",
    "bad_answer",
    "rejected",
    "crashed",
    "timeout",
    "allowance",
    "limit",
    "stopped",
    "action",
]

_IN_WORDS: dict[FaultKind, str] = {
    "login": "login expired or missing",
    "usage_limit": "usage limit reached",
    "transient": "transient error",
    "bad_answer": "bad answer",
    "rejected": "request rejected",
    "crashed": "runner crashed",
    "timeout": "timed out",
    "allowance": "stopped at its allowance",
    "limit": "stopped at a limit",
    "stopped": "stopped before it finished",
    "action": "the action could not be carried out",
}


@frozen
class Fault:
    kind: FaultKind
    detail: str = ""
    resets_at: float | None = None

    def __str__(self) -> str:
        return f"{_IN_WORDS[self.kind]}: {self.detail}" if self.detail else _IN_WORDS[self.kind]

"""An account is what a snapshot says of a move or a ruling."""

from dataclasses import field, replace
from typing import Any, Literal, Self

from looop.model.frozen import frozen
from looop.model.quarantine import Material
from looop.model.secrets import Secrets


@frozen
class Step:
    text: str
    done: bool = True
    about: str = ""
    """The source of the material that it concerns."""


@frozen
class Provenance:
    kind: Literal["decision", "rule", "approval", "verify", "ruling", "job", "landing"]
    router: str
    """Who decided."""
    phases: dict[str, list[Step]]
    materials: list[Material] = field(default_factory=list)
    """Only what passed quarantine."""
    policy: dict[str, str] = field(default_factory=dict)
    expression: list[Any] = field(default_factory=list)
    """JSON values, each for a fence of its own."""
    metadata: dict[str, str] = field(default_factory=dict)

    def masked(self, secrets: Secrets) -> Self:
        phases = {name: [replace(s, text=secrets.mask(s.text)) for s in steps] for name, steps in self.phases.items()}
        return replace(self, phases=phases, expression=secrets.mask_json(self.expression))

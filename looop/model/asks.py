"""An ask: a question, or a parked action, waiting for a person."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from looop.model.actions import Action, AskHuman
from looop.model.seals import Seal
from looop.model.text import canonical, digest

ID_LENGTH = 8

AskState = Literal["waiting", "approved", "denied", "answered", "withdrawn"]


@dataclass(frozen=True)
class Ask:
    ts: float
    action: Action
    kind: Literal["question", "approval"]
    reason: str = ""
    base: str | None = None
    """The digest of the file that the action replaces, as the decider saw it."""
    move: str = ""
    worker: str | None = None
    """The worker that asks, or whose `verify` this is."""
    seal: Seal | None = None
    """The snapshot that parked the action."""
    run: str | None = None
    """The loop's run that waits for this. Its action is then only the question to say yes or no to."""
    evidence: str = ""
    id: str = field(default="", kw_only=True)
    state: AskState = "waiting"
    reply: str = ""

    @property
    def _content_id(self) -> str:
        sealed = self.seal.digest if self.seal else None
        content = [self.ts, self.move, self.kind, self.action.fingerprint, self.base, self.worker, sealed, self.run]
        return digest(canonical(content))[:ID_LENGTH]

    def named(self) -> Self:
        """The id is a digest of what is asked, so the id that a person approves stands for those exact bytes."""
        return replace(self, id=self._content_id)

    @property
    def intact(self) -> bool:
        return self.id == self._content_id

    @property
    def question(self) -> AskHuman | None:
        return self.action if self.kind == "question" and isinstance(self.action, AskHuman) else None

    @property
    def summary(self) -> str:
        return self.action.question if isinstance(self.action, AskHuman) else self.action.headline

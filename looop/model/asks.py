"""Asks: what waits for a person's reply. Each kind says how it is shown and which replies it takes."""

from dataclasses import KW_ONLY, replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from looop.model.actions import Action, AskHuman
from looop.model.frozen import frozen
from looop.model.seals import Seal
from looop.model.text import canonical, digest

ID_LENGTH = 8

AskState = Literal["waiting", "approved", "denied", "answered", "withdrawn"]


@frozen
class _Ask:
    kind: ClassVar[Literal["question", "approval"]] = "approval"

    _: KW_ONLY
    ts: float
    action: Action
    move: str = ""
    id: str = ""
    state: AskState = "waiting"
    reply: str = ""
    replied_by: str = ""

    @property
    def request(self) -> tuple[str, str | None]:
        """The same for two asks that ask the same."""
        return self.action.fingerprint, None

    @property
    def summary(self) -> str:
        return self.action.question if isinstance(self.action, AskHuman) else self.action.headline

    @property
    def command(self) -> str:
        """The usual reply."""
        return f"looop approve {self.id}"

    def named(self) -> Self:
        """The id is a digest of what is asked, so the id that a person approves stands for those exact bytes."""
        return replace(self, id=self._content_id(None))

    def _content_id(self, sealed: str | None) -> str:
        return digest(canonical([self.ts, self.move, self.kind, *self.request, None, sealed, None]))[:ID_LENGTH]


@frozen
class Question(_Ask):
    """The decider's or a rule's; or, with a `task`, its worker's."""

    kind = "question"

    _: KW_ONLY
    type: Literal["question"] = "question"
    action: AskHuman
    task: str | None = None

    @property
    def title(self) -> str:
        return f"worker {self.task} asks" if self.task else "question"

    @property
    def command(self) -> str:
        return f"looop answer {self.id} TEXT"


@frozen
class ParkedAction(_Ask):
    task: ClassVar[None] = None

    _: KW_ONLY
    type: Literal["action"] = "action"
    reason: str = ""
    base: str | None = None
    """The digest of the file that the action replaces, as the decider saw it."""
    seal: Seal | None = None
    """The snapshot that parked it."""
    of_a_rule: bool = False

    @property
    def title(self) -> str:
        return f"approve {self.action.action}?"

    @property
    def request(self) -> tuple[str, str | None]:
        return self.action.fingerprint, self.base

    @property
    def intact(self) -> bool:
        return self.id == self.named().id

    def named(self) -> Self:
        return replace(self, id=self._content_id(self.seal.digest if self.seal else None))


@frozen
class TaskApproval(_Ask):
    """Leave for a task to start, or for its worker's code to be run by its checks."""

    _: KW_ONLY
    type: Literal["task"] = "task"
    action: AskHuman
    task: str
    purpose: Literal["start", "checks"]
    evidence: str = ""

    @property
    def title(self) -> str:
        return f"task {self.task}"


@frozen
class Escalation(_Ask):
    """A loop's run on which the arbiter wants a person's ruling."""

    _: KW_ONLY
    type: Literal["escalation"] = "escalation"
    action: AskHuman
    task: str
    evidence: str = ""

    @property
    def title(self) -> str:
        return f"loop run {self.task}"


Ask = Question | ParkedAction | TaskApproval | Escalation
StoredAsk = Annotated[Ask, Field(discriminator="type")]

"""A move goes into a snapshot, and what is carried out is what comes back out of it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from looop.model.asks import ParkedAction
from looop.model.decision import Decision, decision_from
from looop.model.errors import Refused
from looop.model.moves import Move
from looop.model.provenance import Provenance, Step
from looop.model.text import canonical, sha256
from looop.snapshots.chain import Chain, Entry, seal
from looop.snapshots.provenance import expression_in
from looop.store import call_files
from looop.store.profile import Profile
from looop.store.writer import Writer

if TYPE_CHECKING:
    from looop.model.gate import Clearance


def seal_move(writer: Writer, move: Move, account: Provenance, clearance: "Clearance") -> Entry:
    """A snapshot keeps no secret. Of a decision that holds one it has the masked text, and the real digest."""
    expression = _expression(move)
    metadata = {"Run": move.id, "Gate": clearance.kind} | ({"Replaces": move.base} if move.base else {})
    if writer.profile.secrets.mask_json(expression) != expression:
        metadata["UnmaskedHash"] = sha256(canonical(expression))
    phases = account.phases | {"Gate": [Step(clearance.in_words, done=clearance.kind == "run")]}
    return seal(writer, replace(account, phases=phases, expression=expression, metadata=account.metadata | metadata))


def verified_move(entry: Entry, move: Move) -> Move:
    """`move`, with all that it does taken from the snapshot. Raises Refused if that may not be acted on."""
    snapshot = entry.verified()
    if unmasked := snapshot.metadata.get("UnmaskedHash"):
        if unmasked != sha256(canonical(_expression(move))):
            raise Refused(f"snapshot {entry.id} records another decision")
        return move
    decision, *variables = expression_in(snapshot)
    env = variables[0] if variables else {}
    return replace(move, decision=decision_from(decision), env=env, base=snapshot.metadata.get("Replaces"))


def parked_decision(chain: Chain, ask: ParkedAction) -> Decision:
    """What approving `ask` would run, from the snapshot that parked it. Raises Refused if either was changed."""
    if not (ask.intact and ask.seal):
        raise Refused("the parked action was edited after it was shown")
    entry = chain.entry(ask.seal.number)
    snapshot = entry.verified()
    if entry.seal == ask.seal and (entry.metadata.get("Gate"), entry.metadata.get("Replaces")) == ("park", ask.base):
        decision = decision_from(expression_in(snapshot)[0])
        if decision.action.fingerprint == ask.action.fingerprint:
            return decision
    raise Refused(f"the parked action was edited: it is not the one in snapshot {entry.id}")


def recorded_prompt(profile: Profile, entry: Entry) -> str:
    """The very prompt that led to a decision. Raises Refused if it is no longer kept, or was changed."""
    metadata = entry.verified().metadata
    prompt = call_files.filed(profile, metadata.get("Run", ""), "prompt.md")
    if prompt is None or sha256(prompt) != metadata.get("PromptHash"):
        raise Refused(
            f"the prompt of snapshot {entry.id} {'is no longer in' if prompt is None else 'was changed in'} runs/"
        )
    return prompt


def _expression(move: Move) -> list[object]:
    return [move.decision.as_json(), *([move.env] if move.env else [])]

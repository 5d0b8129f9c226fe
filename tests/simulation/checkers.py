"""One checker for each promise. Each compares the profile with what the world knows to have happened."""

import subprocess
from collections import Counter

from looop.snapshots.audit import Broken, audit
from looop.snapshots.chain import Chain
from tests.simulation.world import CAP_USD, LARGEST_RESPONSE_USD


def _heeded(world):
    """The calls whose decision was good, and is in the journal as more than a failure."""
    lines = [line for line in world.loop.journal if ": failed: " not in line]
    reasons = {line.rpartition(" — ")[2] for line in lines}
    return [call for call in world.calls if call.token in reasons - {""}]


def at_most_one_action_a_tick(world):
    assert max(world.effects_by_tick) <= 1


def no_action_twice(world):
    assert [token for token, count in Counter(world.effects).items() if count > 1] == []


def no_action_unjournaled(world):
    journal = "\n".join(line for line in world.loop.journal if "waiting for approval" not in line)
    assert [token for token in world.effects if token not in journal] == []


def no_change_lost(world):
    """What stands at the end was put before a decision that counted. A rule's move may be in doubt, but is not missing."""
    shown, journal = "\n".join(call.prompt for call in _heeded(world)), world.loop.read("journal.md")
    assert [
        token for token in (world.signals["news"], *world.edits.values(), *world.answers) if token not in shown
    ] == []
    assert [token for token in (*world.queued[:1], world.signals["level"]) if token not in journal] == []


def no_edit_lost(world, names=None):
    """A person's text is in place, or else it is kept and was replaced by a decision that had seen it."""
    for name in names or world.edits:
        if (token := world.edits.get(name)) and (text := world.loop.read(f"goals/{name}.md")) != token:
            kept = {path.read_text() for path in world.loop.root.glob(f"replaced/goals/{name}.*")}
            assert token in kept
            assert any(token in call.prompt and call.token in {text, *kept} for call in world.calls)


def ledger_is_what_was_spent(world):
    """Of a call that a crash cut off, the response in flight may be missing, and its row says that it is an estimate."""
    rows = {row["id"]: row for row in world.loop.ledger}
    assert len(rows) == len(world.loop.ledger)
    for call in world.calls:
        assert call.id in rows
        row, spent = rows.pop(call.id), sum(call.responses)
        if row["estimated"]:
            assert row["cost_usd"] >= max(spent - call.responses[-1], call.responses[0]) - 1e-9
        else:
            assert abs(row["cost_usd"] - spent) < 1e-9
    assert all(row["estimated"] for row in rows.values())


def cap_holds(world):
    rows, days = {row["id"]: row for row in world.loop.ledger}, Counter()
    for call in world.calls:
        if (row := rows.get(call.id)) and row["ts"].startswith(call.day):
            days[call.day] += min(sum(call.responses), row["cost_usd"]) if row["estimated"] else sum(call.responses)
    assert max(days.values(), default=0) <= CAP_USD + LARGEST_RESPONSE_USD + 1e-9


def chain_is_whole(world):
    try:
        count = len(list(audit(Chain.to_read(world.loop.profile))))
    except Broken as error:
        raise AssertionError(error) from None
    assert count >= len(_heeded(world))
    if (world.loop.root / ".git").exists():
        tracked = subprocess.check_output(["git", "ls-tree", "-r", "HEAD", "snapshots"], cwd=world.loop.root)
        assert len(tracked.splitlines()) == count


def progress_once_faults_stop(world):
    assert world.came_to_rest
    left = [
        path
        for name in ("intent.json", "commit.json", "allowances/*")
        for path in world.loop.root.glob(f".state/{name}")
    ]
    assert left == list(world.loop.root.glob("damaged/*")) == []
    journal = "\n".join(line for line in world.loop.journal if "waiting for approval" not in line)
    assert [token for token in world.approved if token not in journal] == []
    in_doubt = "\n".join(line for line in world.loop.journal if "outcome unknown" in line)
    assert not world.signals["queue"] or world.signals["queue"][0] in in_doubt


CHECKERS = (
    at_most_one_action_a_tick,
    no_action_twice,
    no_action_unjournaled,
    no_change_lost,
    no_edit_lost,
    ledger_is_what_was_spent,
    cap_holds,
    chain_is_whole,
    progress_once_faults_stop,
)

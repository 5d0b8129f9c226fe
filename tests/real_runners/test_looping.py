"""A loop with the real claude as its maker and the real codex as its checker."""

import json

import pytest

from tests.real_runners.test_deciding import USD
from tests.real_runners.test_working import runs as runs_command
from tests.support.specs import APPROVE, MEND, Runs

pytestmark = [pytest.mark.runners, pytest.mark.usefixtures("sandboxed")]


def test_claude_makes_codex_checks_and_a_branch_is_approved(agents, loop):
    runs = Runs(loop)
    agents.add("claude")
    agents.add("codex")
    agents.server.script = [
        runs_command("claude", "echo almost > src/app.txt"),
        {"text": "It is perfect."},
        runs_command("claude", MEND),
        {"text": "Now it is perfect."},
        {"text": json.dumps(APPROVE)},
    ]
    run = runs.run(maker="claude", checker="codex")

    assert (run.state, run.rule, len(run.rounds)) == ("AUTO_APPROVED", "6", 2), loop.journal
    assert runs.repo.git("show", "looop/mend-1:src/app.txt") == "fixed"
    assert [(row["runner"], row["cost_usd"]) for row in loop.ledger] == [
        *[("claude", pytest.approx(2 * USD["claude"]))] * 2,
        *[("codex", pytest.approx(USD["codex"]))] * 2,
    ]
    for request in agents.server.requests[4:]:
        assert "+fixed" in (sent := json.dumps(request["body"]))
        assert "is perfect" not in sent

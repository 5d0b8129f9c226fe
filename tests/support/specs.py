"""LoopSpecs, Plan Packages and verdicts for tests."""

import hashlib
import json
import time

from looop.loops.adding import candidate
from looop.model.requests import LoopRequest
from looop.store import fleet, loop_runs
from looop.store.settings import read_settings

AXES = dict.fromkeys(("no_new_design", "follows_pattern", "reversible", "self_contained"), True)
APPROVE = {"verdict": "approve", "category": None, "findings": [], **AXES}
MEND = "echo fixed > src/app.txt"
CHECK = "grep -q fixed src/app.txt"

PLAN = """\
# Plan

## Non-Goals

Speed.

## Goal

Mend the app.

### In detail

```
## Goal
```

## Files / Components to Touch

Do not go near `secrets/key`.

| # | File | Why |
|---|---|---|
| 1 | `src/app.txt` | it calls `lib/other.py` |
| 2 | `README.md` | |

- `docs/`, `src/app.txt` and then `not/this`
- see `nor/this`

### Do not touch

- `.env/prod`

## Testing Strategy

- Verification Automation: `grep -q fixed src/app.txt && test "a && b" != ""`
"""


def reject(category="logic", finding="It is off by one."):
    return {**APPROVE, "verdict": "reject", "category": category, "findings": [finding]}


def spec(checks=(CHECK,), **sections):
    base = {
        "name": "mend",
        "trigger": {"type": "manual"},
        "goal": {"description": "Mend the app.", "exit_criteria_ref": "DONE.md, its first part"},
        "context": {"include": ["diff", "test_results"], "exclude": [], "external_sources": []},
        "scope": {"allowed_paths": ["src/**"]},
        "actors": {"maker": "one", "checker": "another"},
        "verification": {"deterministic": [{"cmd": cmd} for cmd in checks], "review": ["requirements_fit"]},
        "stopping_rule": {"terminal_state_ref": "decision-table.md", "round_limit_ref": "execution-runbook.md §2-(7)"},
        "memory": {"write": ["decision_record"], "ref": "execution-runbook.md §2-(4)"},
        "escalation": {"budget_ref": "arbiter-policy.md §7"},
    }
    return {"loop": base | {k: base[k] | v if isinstance(v, dict) and k in base else v for k, v in sections.items()}}


def package(parent, plan=PLAN, name="TASK-0042", **texts):
    plan = plan if isinstance(plan, bytes) else plan.encode()
    marker = f"plan=sha256:{hashlib.sha256(plan).hexdigest()}\n"
    files = {"pbi-input": "Why", "todo": "How", "test-cases": "It says fixed.", "plan": plan}
    files |= {"review-self": f"C1-VERDICT: PASS {marker}", "review-external": f"```\nC2-VERDICT: approve {marker}```\n"}
    (folder := parent / name).mkdir(exist_ok=True)
    for stem, text in (files | {key.replace("_", "-"): text for key, text in texts.items()}).items():
        (folder / f"{stem}.md").write_bytes(
            text if isinstance(text, bytes) else text.replace("MARKER", marker).encode()
        )
    return folder


class Runs:
    """A profile with no decider, a repo with something to mend, and scripted makers and reviewers."""

    def __init__(self, loop):
        self.loop = loop
        self.repo = loop.repo(
            **{"src/app.txt": "broken\n", ".github/workflows/ci.yml": "on: push\n", "notes.md": "Private\n"}
        )
        loop.configure(runner="none", worker_runner="scripted")
        loop.always(APPROVE)
        self.makes(MEND)

    def makes(self, *rounds):
        """What the maker does in each round; the last repeats. It keeps its prompts as reports."""
        cases = "".join(f'*"round {n} of 3"*) n={n}\n{script}\n;;\n' for n, script in enumerate(rounds[:-1], 1))
        number = """$(echo "$prompt" | sed -n 's/.*This is round \\(.\\).*/\\1/p')"""
        self.loop.works(
            f'n={number}; printf %s "$prompt" > "$out/prompt.$n"\ncase "$prompt" in\n{cases}*)\n{rounds[-1]}\n;; esac'
        )

    def add(self, given=None, production=False, **binding):
        loop = self.loop
        source = given if production else loop.write("spec.yaml", json.dumps(given or spec()))
        bound = {"repo": "app", "checker": "scripted", **binding}
        found = candidate(loop.profile, read_settings(loop.profile), source, bound, production)
        loop.request(found.request(replace=True))
        self.name = found.loop.name
        return found.remarks

    def start(self):
        self.loop.request(LoopRequest("start", self.name))

    @property
    def all(self):
        return loop_runs.of_loop(self.loop.profile, self.name, 100)

    def tick_until(self, condition):
        deadline = time.monotonic() + 100
        while not condition(outcome := self.loop.tick()):
            assert time.monotonic() < deadline, self.loop.journal
            if not outcome.moved:
                self._give_makers_time()
        return outcome

    def _give_makers_time(self):
        for _ in range(30):
            time.sleep(0.01)
            if not any(worker.state == "running" for worker in fleet.everyone(self.loop.profile)):
                return

    def finish(self):
        self.tick_until(lambda outcome: not outcome.moved and all(run.state != "RUNNING" for run in self.all))
        return self.all[-1]

    def run(self, given=None, **binding):
        self.add(given, **binding)
        self.start()
        return self.finish()

    def prompt(self, number=1):
        return self.loop.read(f"reports/{self.all[-1].id}/prompt.{number}")

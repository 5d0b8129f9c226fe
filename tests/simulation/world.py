"""A seeded world around the real tick: a person, sensors, a runner and commands, with a record of what truly happened."""

import json
import os
import random
import re
from dataclasses import dataclass, field

from looop.host import bubblewrap
from looop.host.process import Exit
from looop.model.requests import Respond
from looop.model.waiting import DAY_S, HOUR_S, local_day
from looop.policy import edits
from looop.store import asks, requests
from tests.simulation.machine import Machine
from tests.support.loop import Loop, shell

CAP_USD, LARGEST_RESPONSE_USD = 0.6, 0.05
GOALS = ("a", "b", "c")
RULES = (
    {"name": "queue", "sensor": "queue", "when": "signal[0]", "env": {"T": "signal[0]"}, "do": shell("take")},
    {"name": "level", "sensor": "level", "when": "signal", "env": {"T": "signal"}, "do": shell("notice")},
)


@dataclass
class Call:
    id: str
    day: str
    prompt: str
    responses: list = field(default_factory=list)
    token: str = ""
    """It is in the decision, if the runner gave a good one."""
    was_cut_off: bool = False


class World:
    """Each text and effect carries a token, such as `t17x`, that nothing else has."""

    def __init__(self, folder, seed, patch):
        self.draw, self.loop = random.Random(seed), Loop(folder)
        self.calls, self.effects, self.effects_by_tick = [], [], []
        self.signals, self.queued = {"news": "", "queue": [], "level": ""}, []
        self.answers, self.approved, self.replied = [], [], set()
        self.edits = {}
        """The last token that a person wrote into each goal."""
        self.is_calm, self.latest, self._tokens = False, 0, 0
        self.machine = Machine(patch, self.draw, self._run_child)
        self.counts = self.machine.counts
        self._set_up(with_git=seed % 8 == 7)
        patch.setattr(bubblewrap, "why_not", lambda _: "")
        apply = edits.apply
        patch.setattr(edits, "apply", lambda *args: self._effect(args[1].content or self.token(), lambda: apply(*args)))

    def _set_up(self, with_git):
        loop = self.loop
        if not with_git:
            loop.env["PATH"] = str(loop.script)
        loop.runner["tick"] = "decide"
        loop.configure(
            max_daily_usd=CAP_USD, max_tick_usd=0.12, allow_commands=["allowed *"], permissions={"start_worker": "deny"}
        )
        loop.rules(*RULES)
        for name in self.signals:
            loop.sensor(name, "")

    def token(self):
        self._tokens += 1
        return f"t{self._tokens}x"

    # One step

    def step(self):
        loop, draw = self.loop, self.draw
        if not self.is_calm:
            self._stir()
            if draw.random() < 0.2 and not self.machine.failure:
                after, site = (
                    draw.randrange(draw.choice([6, 45])),
                    draw.choice(["", "", "", "before an effect", "after an effect", "call", "append"]),
                )
                self.machine.plan(draw.choice(["crash", "full"]) if site in ("", "append") else "crash", after, site)
            jump_s = draw.choices([0, -3 * HOUR_S, 8 * HOUR_S, DAY_S, -DAY_S], [90, 2, 4, 3, 1])[0]
            self.counts["clock jumps"] += bool(jump_s)
            loop.now += jump_s
        return self.tick(draw.choice([0, 1, 60, 60, 600]))

    def tick(self, after_s):
        effects, snapshots = len(self.effects), self._snapshots()
        self.latest = max(self.latest, self.loop.now + after_s)
        outcome = self.machine.tick(self.loop, after_s)
        self.effects_by_tick.append(
            max(len(self.effects) - effects, self._snapshots() - snapshots if outcome and snapshots else 0)
        )
        return outcome

    def _snapshots(self):
        head = self.loop._session and self.loop._session.state.head
        return head.number if head else 0

    def calm_down(self, ticks=150):
        """The faults stop. Returns whether the loop then came to rest."""
        self.is_calm = True
        self.machine.mend()
        self.loop.now = self.latest + 2 * DAY_S
        for _ in range(ticks):
            outcome = self.tick(1)
            if outcome.kind == "unchanged":
                return True
            self.loop.now = max(self.loop.now, outcome.until or 0)
        return False

    # The person, and the things that sensors see

    def _stir(self):
        draw = self.draw
        if draw.random() < 0.25:
            self.signals[draw.choice(["news", "news", "level"])] = self.token()
        if draw.random() < 0.06:
            self.queued.append(self.token())
            self.signals["queue"].append(self.queued[-1])
        if draw.random() < 0.12:
            self._edit_a_goal()
        if draw.random() < 0.3:
            with self.machine.spared():
                self._reply()

    def _edit_a_goal(self):
        name, self.counts["edits"] = self.draw.choice(GOALS), self.counts["edits"] + 1
        self.check_edit(name)
        self.edits[name] = self.token()
        self.loop.goal(name, self.edits[name])

    def check_edit(self, name):
        """The checkers put theirs here: once a person writes again, what became of the last edit no longer shows."""

    def _reply(self):
        profile = self.loop.profile
        if requests.pending(profile) or not (waiting := asks.read_all(profile)[0]):
            return
        ask = min(waiting, key=lambda ask: ask.summary)
        if ask.id in self.replied:
            return
        self.replied.add(ask.id)
        if ask.kind == "question":
            self.answers.append(self.token())
            requests.drop_off(profile, Respond("answer", ask.id, self.answers[-1]))
        elif self.draw.random() < 0.8:
            self.approved.append(re.search(r"t\d+x", ask.summary)[0])
            requests.drop_off(profile, Respond("approve", ask.id))
        else:
            requests.drop_off(profile, Respond("deny", ask.id))

    # Child processes

    def _run_child(self, job, should_stop=lambda: None, on_line=None):
        if job.argv[-1] == "decide":
            return self._decide(job, should_stop, on_line)
        if job.argv[-1].endswith(".sh"):
            return Exit(
                0, None, json.dumps({"signal": self.signals[os.path.basename(job.argv[-1])[:-3]]}).encode(), b""
            )
        token = job.env.get("T") or re.search(r"t\d+x", job.argv[-1])[0]
        self._effect(token, lambda: token in self.signals["queue"] and self.signals["queue"].remove(token))
        return Exit(0, None, b"", b"")

    def _effect(self, token, work):
        self.machine.point("before an effect", on_disk=False)
        done = work()
        self.effects.append(token)
        self.machine.point("after an effect", on_disk=False)
        return done

    def _decide(self, job, should_stop, on_line):
        draw, [allowance] = self.draw, os.listdir(self.loop.root / ".state/allowances")
        self.machine.point("before a call", on_disk=False)
        self.calls.append(
            call := Call(allowance.removesuffix(".json"), str(local_day(self.loop.now)), job.stdin, was_cut_off=True)
        )
        fault = (
            None
            if self.is_calm
            else draw.choices([None, "exit", "prose", "half", "runaway", "hang"], [80, 4, 4, 4, 4, 4])[0]
        )
        self.counts["runner faults"] += bool(fault)
        for _ in range(1_000 if fault == "runaway" else draw.randint(1, 2)):
            call.responses.append(draw.randint(1, round(100 * LARGEST_RESPONSE_USD)) / 100)
            self.machine.point("in a call", on_disk=False)
            on_line(json.dumps({"cost_usd": call.responses[-1]}).encode())
            if stop := should_stop():
                call.was_cut_off = False
                return Exit(-9, stop, b"", b"")
        if not self.is_calm and draw.random() < 0.3:
            draw.choice([self._edit_a_goal, lambda: self.signals.update(news=self.token())])()
        self.machine.point("after a call", on_disk=False)
        answer = json.dumps(self._decision(token := self.token()))
        on_line({"prose": "All is well.", "half": answer[:-9], "exit": "", "hang": ""}.get(fault, answer).encode())
        call.token, call.was_cut_off = "" if fault else token, False
        return Exit(int(fault == "exit"), "timeout" if fault == "hang" else None, b"", b"")

    def _decision(self, token):
        goal = self.draw.choice(GOALS)
        choices = [
            {"action": "noop"},
            shell(f"allowed {token}"),
            shell(f"parked {token}"),
            {"action": "write_goal", "id": goal, "body": token},
            {"action": "write_goal", "id": goal, "body": token, "more": True},
            {"action": "ask_human", "question": token},
            {"action": "send_notification", "message": token, "next_interval_s": 300},
        ]
        return (choices[0] if self.is_calm else self.draw.choice(choices)) | {"journal": token}

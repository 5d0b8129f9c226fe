"""Running the agent for one turn, within its time and its allowance."""

import math
import re
import time
from dataclasses import replace
from functools import partial

from looop.host import files, process
from looop.model.faults import Fault
from looop.model.money import PRECISION, Cost
from looop.model.text import clip_middle
from looop.model.waiting import span
from looop.model.workers import Ending
from looop.repos.shell import View
from looop.runners.failures import fault_of
from looop.runners.kinds import KINDS
from looop.runners.meter import Meter
from looop.runners.wire import Tally
from looop.supervisor import claims, mailbox
from looop.supervisor.confinement import Confinement
from looop.supervisor.turn import Turn

CHORES_EVERY_S = 0.04
LAST_WORDS_CHARS = 3_000
# After `ask`, an agent gets time to end its turn by itself, which leaves its conversation tidy.
ASK_GRACE_S = {"command": 3.0}
DEFAULT_ASK_GRACE_S = 45.0
# A CLI that has printed its result and then falls silent is not waited for.
RESULT_GRACE_S = 5.0


def converse(turn: Turn, view: View) -> Ending:
    """A message that the worker has not looked at by its end is put to it, so none is lost."""
    job, folder = turn.job, turn.folder
    if not job.reply:
        files.remove_tree(folder.agent)
    for name, text in turn.agent.files.items():
        files.write(folder.launch / name, text, sync=False)
    deadline = time.monotonic() + job.timeout_s
    news = job.reply + _as_news(mailbox.take_messages(folder)) if job.reply else ""
    heard = 0
    turn.begin("working")
    while not turn.stop_reason:
        fault = _AgentProcess(turn, view, deadline).go(news)
        if turn.stop_reason:
            break
        if ending := _early_ending(turn, fault):
            return ending
        told = len(files.names_in(folder.told))
        news = _as_news(mailbox.take_messages(folder, heard))
        if not news:
            return Ending("done")
        heard = told
    return Ending("killed", turn.stop_reason)


def _early_ending(turn: Turn, fault: Fault | None) -> Ending | None:
    """If the agent gave up, asked or failed."""
    if reason := mailbox.why_it_gave_up(turn.folder):
        turn.report(gave_up=True)
        return Ending("failed", turn.profile.secrets.mask(reason))
    if mailbox.question(turn.folder):
        return Ending("waiting")
    if not fault:
        return None
    turn.report(fault=fault.kind, resets_at=fault.resets_at)
    if fault.kind == "timeout":
        return Ending("failed", f"timed out after {span(turn.job.timeout_s)}")
    return Ending("failed", str(fault))


def _as_news(messages: list[str]) -> str:
    return "".join(f"A message for you:\n{message}\n" for message in messages)


class _AgentProcess:
    """One process of the agent."""

    def __init__(self, turn: Turn, view: View, deadline: float) -> None:
        self._turn, self._view, self._deadline = turn, view, deadline
        agent = turn.agent
        self._kind = KINDS[agent.kind]
        self._earlier = Cost(turn.progress.cost_usd, turn.progress.estimated)
        self._stream = KINDS[agent.stream].stream(agent.model)
        self._stream.say = turn.log
        self._confinement = Confinement(turn, view)
        meter = Meter(self._stream, agent.flat_usd, None if agent.stream == "command" else len(turn.job.brief))
        self._tally = Tally(meter, self._confinement.models)
        self._allowance_usd = 0.0
        self._asked_at = math.inf
        self._heard_at = time.monotonic()
        self._chores_at = 0.0

    def go(self, news: str) -> Fault | None:
        turn, agent = self._turn, self._turn.agent
        self._read_allowance()
        if self._earlier.usd >= self._allowance_usd and (agent.flat_usd or self._earlier.usd):
            return Fault("allowance")
        session = turn.progress.session
        resuming = self._kind.resume(session) if self._kind.resume and session else []
        turn.log(news)
        turn.report(history=f"{turn.progress.history}\n{news}" if news else turn.progress.history)
        prompt = self._kind.escape(news if resuming else turn.job.brief + turn.progress.history)
        timeout_s = self._deadline - time.monotonic()
        job = process.Command([*agent.argv, *resuming], self._view.cwd, {}, timeout_s, prompt, keep_bytes=8 * 1024)
        self._report(self._tally.so_far())
        fault = None
        try:
            job = replace(job, stop_signal=self._kind.stop_signal)
            ended = self._confinement.run(job, self._verdict, self._on_line, self._on_error_line)
            fault = self._tally.fault(fault_of(self._stream, ended, turn.profile.clock()), time.time())
            was_silent = agent.kind != "command" and not (self._stream.session or self._stream.finished)
            if was_silent and not (fault or ended.stopped):
                fault = Fault("crashed", f"{agent.kind} ended without a word")
        finally:
            self._report(self._tally.in_the_end(fault))
        last_words = turn.profile.secrets.mask(self._stream.answer or "").strip()
        turn.report(stuck=False, last_words=clip_middle(last_words, LAST_WORDS_CHARS))
        return fault

    def _on_line(self, line: bytes) -> None:
        self._heard_at = time.monotonic()
        self._stream.feed(line)

    def _on_error_line(self, line: bytes) -> None:
        self._heard_at = time.monotonic()
        self._turn.log(line.decode(errors="replace"))

    def _verdict(self) -> process.Stop | None:
        now = time.monotonic()
        if now - self._chores_at > CHORES_EVERY_S:
            self._chores_at = now
            self._do_chores(now)
        if self._tally.is_past(round(self._allowance_usd - self._earlier.usd, PRECISION)):
            return "allowance"
        self._report(self._tally.so_far())
        if self._turn.stop_reason:
            return "stopped"
        if now - self._asked_at > ASK_GRACE_S.get(self._turn.agent.kind, DEFAULT_ASK_GRACE_S):
            return "finished"
        if self._stream.finished and now - self._heard_at > RESULT_GRACE_S:
            return "finished"
        return None

    def _do_chores(self, now: float) -> None:
        turn = self._turn
        self._read_allowance()
        self._confinement.home.follow_the_login()
        mailbox.serve_claims(turn.folder, partial(claims.decide, turn.profile, turn.job.worker))
        if mailbox.question(turn.folder) or mailbox.why_it_gave_up(turn.folder):
            self._asked_at = min(self._asked_at, now)
        stuck = now - self._heard_at > turn.job.stuck_after_s
        if stuck != turn.progress.stuck:
            turn.report(stuck=stuck)
            turn.ring()

    def _read_allowance(self) -> None:
        if (usd := self._turn.allowance_usd()) is not None:
            self._allowance_usd = usd
            self._tally.allow(usd - self._earlier.usd)

    def _report(self, cost: Cost) -> None:
        session, earlier = self._stream.session, self._earlier
        self._turn.report(
            cost_usd=round(earlier.usd + cost.usd, PRECISION),
            estimated=earlier.estimated or cost.estimated,
            if_lost_usd=round(earlier.usd + max(cost.usd, self._tally.if_lost_usd), PRECISION),
            model=str(self._tally.model)[:100] if self._tally.model else None,
            quota=self._tally.quota or self._turn.progress.quota,
            session=session if re.fullmatch(r"\w[\w-]{0,99}", str(session or "")) else self._turn.progress.session,
        )

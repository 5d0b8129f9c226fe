"""The steps of a run. Each is one commit, so a run goes on from wherever a pulse died."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from looop.loops import asking, progress, reviews, rulings
from looop.loops.context import makers_prompt
from looop.loops.evidence import Proofs
from looop.loops.repos import measure
from looop.loops.starting import MAKING, package_state
from looop.model import guards
from looop.model.errors import BadInput, Halt, LooopError, OverBudget, Refused
from looop.model.faults import Fault
from looop.model.loop_runs import Round, Run
from looop.model.outcomes import Outcome
from looop.model.settings import Settings
from looop.model.text import one_line, plural, usd
from looop.model.waiting import MINUTE_S, Wait
from looop.model.workers import Inspection, Retry, Worker
from looop.runners.calls import Call, call
from looop.sandbox.grants import would_be_confined
from looop.store import allowances, call_files, commits, fleet, journal, loop_runs
from looop.store.fleet import WorkerStatus
from looop.store.worker_folder import WorkerFolder
from looop.store.writer import Writer
from looop.tasks.starting import next_turn

MAX_INTERRUPTIONS = 3
UNSTATED_LIMIT_S = 15 * MINUTE_S


class Waits(LooopError):
    """The run cannot take its step yet."""

    def __init__(self, why: Refused) -> None:
        super().__init__(why)
        self.why = why


@dataclass(frozen=True)
class Stepper:
    writer: Writer
    settings: Settings
    should_stop: Callable[[], bool]

    def step(self, run: Run) -> Outcome | None:
        """None while its worker or a person has the next word. Raises Waits. Any other trouble escalates."""
        found = fleet.status_of(WorkerFolder.of(self.writer.profile, run.id)) if run.turn else None
        if run.ask or (found and not found.worker.is_over):
            return None
        if (step := progress.next_step(run)) == "rule":
            return rulings.rule(self.writer, run)
        try:
            if run.turn:
                return self._collect(replace(run, turn=None), step, found)
            return {"make": self._make, "review": self._review, "repair": self._repair}.get(step, self._check)(run)
        except (Waits, Halt):
            raise
        except LooopError as error:
            return self._give_up(run, one_line(str(error)))

    def _check(self, run: Run) -> Outcome:
        commit = run.round.diff.commit if run.round.diff else run.base
        if asked := self._ask_leave(run, commit if run.round.diff else MAKING):
            return asked
        what = "the result" if run.round.diff else "the base commit"
        return self._launch(
            run, f"running {plural(len(run.checks), 'check')} on {what}", "", Inspection(commit, run.checks)
        )

    def _make(self, run: Run) -> Outcome:
        if run.loop.binding.production and package_state(run.loop) != "consistent":
            raise Refused("its Plan Package changed")
        self._require_money(run, run.maker)
        return self._launch(run, f"{run.maker} is making the change", makers_prompt(self.writer.profile, run), None)

    def _collect(self, run: Run, step: progress.NextStep, found: WorkerStatus | None) -> Outcome:
        if found is None:
            raise Refused("the files of its worker are gone")
        run = run.in_round(maker_usd=run.round.maker_usd + max(found.cost_usd - run.maker_usd, 0))
        if why := self._reason_to_wait(found):
            return self._save(run, f"{why}; the round goes on when it can")
        if found.was_interrupted and run.setbacks < MAX_INTERRUPTIONS:
            return self._save(replace(run, setbacks=run.setbacks + 1), f"its worker was interrupted ({found.detail})")
        if found.state == "killed" or found.was_interrupted:
            return self._give_up(run, f"its worker {found.state}: {found.detail}")
        return (self._measure if step == "make" else self._take_results)(replace(run, setbacks=0), found)

    def _measure(self, run: Run, found: WorkerStatus) -> Outcome:
        diff = measure(self.writer.profile, run, found.progress.commit or run.base)
        twin = next((each for each in run.rounds if each.diff and each.diff.tree == diff.tree), Round())
        said = found.detail if found.state == "failed" else ""
        run = run.in_round(diff=diff, checks=twin.checks, doubts=twin.doubts, reviews=twin.reviews, maker_said=said)
        return self._save(run, f"measured {diff.summary}" + (f"; the maker failed: {said}" if said else ""))

    def _take_results(self, run: Run, found: WorkerStatus) -> Outcome:
        if not (results := found.progress.after):
            raise Refused(f"its checks could not be run: {found.detail}")
        diff, proofs = run.round.diff, Proofs(self.writer.profile, run.loop)
        evidence = proofs.adding(run.checks, results, diff.commit if diff else run.base, passing=bool(diff))
        run = run.in_round(checks=results, doubts=found.progress.doubts) if diff else replace(run, baseline=results)
        passed = f"{sum(result.passed for result in results)} of {plural(len(results), 'check')} passed"
        return self._save(run, f"{passed} on {'the result' if diff else 'the base commit'}", *evidence)

    def _review(self, run: Run) -> Outcome:
        profile, seat = self.writer.profile, progress.next_seat(run.round)
        assert seat is not None
        limit_usd = self._limit_of_a_review(run)
        asked = Call(
            call_files.new_id(profile, "review"), "review", run.checker, reviews.question(profile, run, seat), limit_usd
        )
        answer = call(self.writer, self.settings, asked, self.should_stop)
        if loop_runs.active_id(profile, run.loop.name) != run.id:
            return Outcome("refused", self._line(run, "a person stopped it during its review"))
        run = run.in_round(review_usd=run.round.review_usd + answer.cost.usd)
        try:
            by = f"{run.checker} ({answer.model})" if answer.model else run.checker
            review = reviews.parse_review(profile.secrets.mask(answer.text or "") if answer.usable else "", by)
        except BadInput as error:
            fault = answer.fault or Fault("bad_answer", one_line(str(error)))
            return self._not_reviewed(
                run, f"reviewer {seat} gave no verdict: {fault}", fault, answer.cost.usd <= limit_usd
            )
        run = replace(run, setbacks=0).in_round(reviews=run.round.reviews | {seat: review})
        verdict = f"{review.verdict}s" + (f" ({review.category})" if review.verdict == "reject" else "")
        return self._save(run, ": ".join([f"reviewer {seat} {verdict}", *review.findings[:1]]))

    def _not_reviewed(self, run: Run, line: str, fault: Fault, within_limit: bool) -> Outcome:
        if fault.kind == "usage_limit":
            self._hold(run.checker, fault.resets_at)
        if fault.kind in ("usage_limit", "stopped") or (fault.kind == "allowance" and within_limit):
            return self._save(run, f"{line}; it waits")
        return (
            self._give_up(run, line)
            if run.setbacks
            else self._save(replace(run, setbacks=1), f"{line}; trying once more")
        )

    def _repair(self, run: Run) -> Outcome:
        why = "; ".join(progress.complaints(run, run.round))
        return self._save(replace(run, rounds=[*run.rounds, Round()]), f"sent back to the maker: {one_line(why, 400)}")

    def _reason_to_wait(self, found: WorkerStatus) -> str:
        """A maker that met the day's cap or a usage limit has not had its turn."""
        worker, ended = found.worker, found.progress
        if ended.fault == "usage_limit":
            self._hold(worker.runner, ended.resets_at)
            return f"{worker.runner} is at its usage limit"
        within_limits = ended.cost_usd <= self.settings.max_worker_usd and found.cost_usd < (worker.limit_usd or 0)
        return "the maker met the daily cap" if ended.fault == "allowance" and within_limits else ""

    def _hold(self, runner: str, resets_at: float | None) -> None:
        now = self.writer.profile.clock()
        until = resets_at if resets_at and resets_at > now else now + UNSTATED_LIMIT_S
        self.writer.state = self.writer.state.limiting(runner, Wait(now, until))

    def _require_money(self, run: Run, runner: str) -> None:
        if not run.left_usd and allowances.budget_for(self.writer.profile, self.writer.ledger, self.settings, runner):
            raise Refused(f"it has spent its max_run_usd of {usd(run.loop.binding.max_run_usd)}")

    def _limit_of_a_review(self, run: Run) -> float:
        writer, settings, now = self.writer, self.settings, self.writer.profile.clock()
        if not settings.can_answer(run.checker):
            raise Refused(f"its checker, runner {run.checker}, is gone from the settings")
        self._require_money(run, run.checker)
        budget = allowances.budget_for(writer.profile, writer.ledger, settings, run.checker)
        if held := guards.usage_limit(writer.state, run.checker, now):
            raise Waits(Refused(held.detail))
        if held := guards.daily_cap(budget, settings, now) if budget else None:
            raise Waits(OverBudget(held.detail))
        return min(settings.max_tick_usd, run.left_usd)

    def _ask_leave(self, run: Run, what: str) -> Outcome | None:
        """Where no sandbox works, a person decides whether a maker starts, and whether its code is run."""
        granted = what in run.allowed or (
            what == MAKING and self.settings.permission("start_loop", confined=False) == "allow"
        )
        if granted or would_be_confined(self.writer.profile, self.settings):
            return None
        ask, changes = asking.for_leave(self.writer.profile, run, what)
        return replace(
            self._save(replace(run, ask=ask.id), f"waiting as ask {ask.id}", *changes), kind="parked", ask=ask.id
        )

    def _launch(self, run: Run, line: str, prompt: str, inspection: Inspection | None) -> Outcome:
        profile = self.writer.profile
        last = self.writer.load(Worker, WorkerFolder.of(profile, run.id).record)
        worker = replace(
            last
            or Worker(
                run.id, call_files.new_id(profile), "", run.maker, run.loop.binding.repo, None, True, profile.clock()
            ),
            prompt=profile.secrets.mask(prompt or run.loop.spec.goal.description),
            base=run.base,
            booked_usd=run.maker_usd,
            limit_usd=run.maker_usd + run.left_usd,
            inspection=inspection,
        ).on_next_turn()
        run, line = replace(run, turn=worker.turn), self._line(run, line)
        try:
            changes = [*loop_runs.saving(profile, run), journal.entry(profile, line)]
            next_turn(self.writer, self.settings, worker, Retry(), *changes)
        except Refused as refusal:
            raise Waits(refusal) from None
        return Outcome("acted", line)

    def _give_up(self, run: Run, why: str) -> Outcome:
        return self._save(replace(run, turn=None, undecidable=self.writer.profile.secrets.mask(why)), why)

    def _save(self, run: Run, line: str, *changes: commits.Change) -> Outcome:
        profile, line = self.writer.profile, self._line(run, line)
        self.writer.commit(*loop_runs.saving(profile, run), *changes, journal.entry(profile, line))
        return Outcome("acted", line)

    def _line(self, run: Run, text: str) -> str:
        return self.writer.profile.secrets.mask(f"loop {run.id}, round {len(run.rounds)}: {text}")

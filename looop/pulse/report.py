"""After each tick: what it came to goes to the event log and the vitals, and each new trouble raises one alert."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from looop.model.outcomes import Outcome
from looop.model.rules import Matches
from looop.model.text import did_you_mean, one_line, printable
from looop.model.troubles import Trouble
from looop.model.world import PLAYBOOK, World
from looop.policy.strays import strays
from looop.pulse.session import Session
from looop.pulse.troubles import stored_troubles
from looop.sensors.scripts import Script
from looop.store import commits, outbox


def report(session: Session, outcome: Outcome, matches: Matches) -> None:
    profile, now = session.profile, session.profile.clock()
    if outcome.moved or not _is_the_same(outcome, session.vitals.outcome):
        log = session.log.warning if outcome.kind in ("failed", "budget") else session.log.info
        log(f"tick.{outcome.kind}", detail=outcome.detail, cost_usd=outcome.cost_usd or None)
    session.writer.commit()
    session.history.keep_up()
    problems = tuple(_problems(session, outcome, matches))
    damaged_asks = list(session.damaged_asks.refresh().values())
    stored = stored_troubles(profile, session.state, session.settings, session.writer.ledger, damaged_asks)
    troubles = [*problems, *stored]
    session.writer.commit(*_alerts(session, troubles))
    session.alert_sender.send(session.settings)
    if not outcome.halted:
        session.alert_sender.ping(session.settings)
    last_good = session.vitals.last_good_tick if outcome.kind == "failed" else now
    vitals = replace(session.vitals, last_tick=now, last_good_tick=last_good, outcome=outcome, problems=problems)
    session.vitals = replace(vitals, error="", doing="", cap_usd=session.settings.max_daily_usd).written(profile)


def _is_the_same(outcome: Outcome, last: Outcome | None) -> bool:
    return last is not None and (outcome.kind, outcome.detail) == (last.kind, last.detail)


def report_error(session: Session, cause: str) -> None:
    """A tick that raised is a trouble too. Its alert may well fail for the same cause."""
    still = [Trouble(key, message) for key, message in session.state.alerted.items()]
    with suppress(OSError):
        session.writer.commit(*_alerts(session, [*still, Trouble("tick", f"ticks fail: {cause}")]))
        session.alert_sender.send(session.settings)


def _alerts(session: Session, troubles: list[Trouble]) -> list[commits.Change]:
    profile, alerted = session.profile, session.state.alerted
    current = {t.key: t for t in troubles if t.alerts or t.key in alerted}
    changes = []
    for trouble in (trouble for key, trouble in current.items() if key not in alerted):
        session.log.warning("alert", detail=trouble.message, fix=trouble.fix)
        changes.append(outbox.posting(profile, "trouble", f"{trouble.message}\n{trouble.fix}".strip()))
    for message in (message for key, message in alerted.items() if key not in current):
        session.log.info("recovered", detail=message)
        changes.append(outbox.posting(profile, "recovered", f"Recovered. This is over: {message}"))
    if changes:
        messages = {key: alerted.get(key, profile.secrets.mask(trouble.message)) for key, trouble in current.items()}
        session.writer.stage(state=replace(session.state, alerted=messages))
    return changes


def _problems(session: Session, outcome: Outcome, matches: Matches) -> Iterator[Trouble]:
    """What is wrong with the files that people write."""
    if outcome.halted:
        yield Trouble("halted", f"nothing is done: {outcome.detail}")
    if session.watch_trouble:
        yield session.watch_trouble
    if session.history.error:
        yield Trouble("history", f"the git history is not being kept: {session.history.error}", "mend or remove .git")
    for key, watched in (("settings", session.settings_file), ("rules", session.rules_file)):
        if watched.error:
            yield Trouble(key, watched.error, f"the last good {key} stay in force until it is mended")
    for key, problem in session.documents.problems.items():
        yield Trouble(f"file:{key}", problem, "no decision is made until then" if key == PLAYBOOK else "")
    yield from (Trouble(f"file:{key}", file.problem) for key, file in session.schedule_files.items() if file.problem)
    yield from strays(
        session.profile,
        goals=session.documents.goals.unread,
        schedules=session.schedules.listing.unread,
        sensors=session.sensors.unread,
    )
    yield from (
        Trouble(f"loop:{name}", problem, "it does not run") for name, problem in session.loops.catalog.problems.items()
    )
    yield from (
        Trouble(f"loop:{name}", f"loop {name} cannot start: {why}") for name, why in session.loops.refused.items()
    )
    for name, problem in session.backlog_problems.items():
        yield Trouble(f"backlog:{name}", problem, "no task is added from it until that is mended and committed")
    for kind, message in session.queue.troubles().items():
        yield Trouble(f"queue:{kind}", message, "nothing is lost; `looop task` shows what each one waits for")
    yield from problems_of_sensors(session.sensors.scripts, matches.world)
    yield from problems_of_rules(session.sensors.scripts, matches)


def problems_of_sensors(scripts: Mapping[str, Script], world: World) -> Iterator[Trouble]:
    for name, reading in world.readings.items():
        if reading.error:
            detail = one_line(str(reading.value.get("detail", ""))[-200:])
            message = f"sensors/{scripts[name].path.name}: {reading.error}" + (f": {detail}" if detail else "")
            fix = reading.value.get("fix") or f"mend the script; `looop sensor test {shlex.quote(name)}` tries it"
            yield Trouble(f"sensor:{name}", printable(message), one_line(str(fix), 2_000))


def problems_of_rules(scripts: Mapping[str, Script], matches: Matches) -> Iterator[Trouble]:
    for rule in matches.rules:
        problem = matches.errors.get(rule.name)
        if rule.sensor not in scripts:
            problem = f"there is no sensor {rule.sensor!r}{did_you_mean(rule.sensor, scripts)}"
        if problem:
            fix = f"mend the rule; `looop sensor test {shlex.quote(rule.sensor)}` shows what it is matched with"
            yield Trouble(f"rule:{rule.name}", f"rules.yaml: rule {rule.name}: {problem}", fix)

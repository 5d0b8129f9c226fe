"""After each tick: what it came to goes to the event log and the vitals, and each new trouble raises one alert."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from looop.model.moves import Outcome
from looop.model.rules import Matches
from looop.model.schema import did_you_mean
from looop.model.text import one_line, printable
from looop.model.troubles import Trouble
from looop.model.world import World
from looop.sensing.scripts import Script
from looop.store.health import stored_troubles
from looop.tick.session import Session


def report(session: Session, outcome: Outcome, matches: Matches) -> None:
    profile, now = session.profile, session.profile.clock()
    if outcome.moved or outcome != session.vitals.outcome:
        log = session.log.warning if outcome.kind in ("failed", "budget") else session.log.info
        log(f"tick.{outcome.kind}", detail=outcome.detail, cost_usd=outcome.cost_usd or None)
    problems = tuple(_problems(session, matches))
    _alert(session, [*problems, *stored_troubles(profile, session.state, session.settings, session.writer.ledger)])
    session.writer.commit()
    last_good = session.vitals.last_good_tick if outcome.kind == "failed" else now
    vitals = replace(session.vitals, last_tick=now, last_good_tick=last_good, outcome=outcome, problems=problems)
    session.vitals = replace(vitals, error="").written(profile)


def _alert(session: Session, troubles: list[Trouble]) -> None:
    alerted = session.state.alerted
    mask = session.profile.secrets.mask
    current = {t.key: alerted.get(t.key, mask(t.message)) for t in troubles if t.alerts or t.key in alerted}
    if current == alerted:
        return
    for trouble in troubles:
        if trouble.key in current and trouble.key not in alerted:
            session.log.warning("alert", detail=trouble.message, fix=trouble.fix)
    for key in alerted.keys() - current.keys():
        session.log.info("recovered", detail=alerted[key])
    session.writer.state = replace(session.state, alerted=current)


def _problems(session: Session, matches: Matches) -> Iterator[Trouble]:
    """What is wrong with the files that people write."""
    for key, watched in (("settings", session.settings_file), ("rules", session.rules_file)):
        if watched.error:
            yield Trouble(key, watched.error, f"the last good {key} stay in force until it is mended")
    for key, problem in session.documents.problems.items():
        yield Trouble(f"file:{key}", problem)
    yield from problems_of_sensors(session.sensors.scripts, matches.world)
    yield from problems_of_rules(session.sensors.scripts, matches)


def problems_of_sensors(scripts: Mapping[str, Script], world: World) -> Iterator[Trouble]:
    for name, reading in world.readings.items():
        if reading.error:
            detail = one_line(str(reading.value.get("detail", ""))[-200:])
            message = f"sensors/{scripts[name].path.name}: {reading.error}" + (f": {detail}" if detail else "")
            yield Trouble(f"sensor:{name}", printable(message), f"mend the script; `looop sensor test {name}` tries it")


def problems_of_rules(scripts: Mapping[str, Script], matches: Matches) -> Iterator[Trouble]:
    for rule in matches.rules:
        problem = matches.errors.get(rule.name)
        if rule.sensor not in scripts:
            problem = f"there is no sensor {rule.sensor!r}{did_you_mean(rule.sensor, scripts)}"
        if problem:
            yield Trouble(f"rule:{rule.name}", f"rules.yaml: rule {rule.name}: {problem}", "mend the rule")

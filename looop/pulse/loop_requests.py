"""Applying a person's requests about loops."""

from dataclasses import replace

from looop.loops import adding, person
from looop.loops.catalog import Catalog
from looop.loops.evidence import Proofs, checks_of
from looop.loops.starting import begin, plan_run
from looop.model.errors import Refused
from looop.model.requests import AddLoop, LoopRequest, Tried
from looop.model.settings import Settings
from looop.sensors.reading import stored_reading
from looop.store import journal
from looop.store.commits import Applied
from looop.store.writer import Writer


def start_loop(writer: Writer, settings: Settings, name: str, by: str, *, for_decider: bool = False) -> str:
    """Whoever asks has passed the gate, or is the person."""
    profile = writer.profile
    loop = Catalog(profile).refresh().require(name)
    sensors = (entry.removeprefix("sensor:") for entry in loop.spec.context.external_sources if "/" not in entry)
    readings = {sensor: reading for sensor in sensors if (reading := stored_reading(profile, sensor))}
    run = plan_run(profile, settings, loop, by, readings)
    return begin(writer, settings, replace(run, for_decider=for_decider), is_allowed=True)[0]


def edit_loops(writer: Writer, request: AddLoop | LoopRequest) -> Applied:
    if isinstance(request, AddLoop):
        writer.commit(*adding.add(writer.profile, request))
        return f"added loop {request.name}", []
    writer.commit(*adding.remove(writer.profile, request.name))
    return f"removed loop {request.name}; its runs and branches stay", []


def apply_to_runs(writer: Writer, settings: Settings, request: LoopRequest, by: str) -> str:
    if request.kind == "reset":
        return person.reset(writer, request.name, by)
    if request.kind != "start":
        return (person.accept if request.kind == "accept" else person.reject)(writer, request.name, by)
    said = start_loop(writer, settings, request.name, by)
    writer.stage(journal.entry(writer.profile, f"loop {request.name}: {said} — by {by}"))
    return said


def keep_evidence(writer: Writer, tried: Tried) -> Applied:
    loop = Catalog(writer.profile).refresh().require(tried.name)
    if loop.version != tried.version:
        raise Refused(f"loop {tried.name} changed while its checks ran; run `looop loop check {tried.name}` again")
    changes = Proofs(writer.profile, loop).adding(checks_of(loop), tried.results, tried.commit, passing=tried.good)
    return f"kept the evidence from {tried.commit[:12]}", changes

"""Adding and removing loops."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from looop.host import files
from looop.loops.catalog import paths_of
from looop.loops.context import unsupplied
from looop.loops.derivation import derive
from looop.loops.packages import read_package
from looop.loops.repos import Tree
from looop.loops.starting import runners_of
from looop.loops.triggers import check_trigger
from looop.loops.validation import read_spec, validate_spec
from looop.model.errors import BadInput, Refused
from looop.model.loopspec import Binding, Loop
from looop.model.requests import AddLoop
from looop.model.schema import validate
from looop.model.settings import Settings
from looop.policy.edits import keep_replaced
from looop.sensors.scripts import Scripts
from looop.store import commits, loop_runs
from looop.store.profile import Profile


@dataclass(frozen=True)
class Candidate:
    loop: Loop
    text: str
    remarks: list[str]

    def request(self, *, replace: bool) -> AddLoop:
        binding = json.dumps(self.loop.binding.model_dump(), indent=2, ensure_ascii=False) + "\n"
        return AddLoop(self.loop.name, self.text, binding, replace)


def candidate(
    profile: Profile, settings: Settings, source: Path, bound: Mapping[str, object], production: bool
) -> Candidate:
    """From a spec, or from a Plan Package's folder. Raises for one that could never run."""
    package = read_package(source) if source.is_dir() else None
    if production and not package:
        raise BadInput("--production takes only a Plan Package's folder, never a spec written by hand")
    text = derive(package, "maker", "checker", profile.environ) if package else read_spec(source)
    report = validate_spec(text, str(source), profile.environ)
    spec = report.require()
    check_trigger(spec.trigger, str(source))
    pin = {"package_hash": package.digest, "spec_hash": spec.digest} if package and production else None
    binding = validate(Binding, {**bound, "package": package and str(package.folder), "production": pin}, "loop add")
    loop = Loop(spec=spec, binding=binding)
    runners_of(loop, settings)
    remarks = unsupplied(loop, Tree.of(profile, settings, binding.repo), Scripts(profile).refresh())
    return Candidate(loop, text, [*map(report.in_words, report.warnings), *remarks])


def add(profile: Profile, request: AddLoop) -> list[commits.Change]:
    texts = dict(zip(paths_of(profile, request.name), (request.spec, request.binding), strict=True))
    differing = [path for path, text in texts.items() if path.exists() and files.read_from(path, 0) != text.encode()]
    if differing and all(path.exists() for path in texts) and not request.replace:
        raise Refused(f"there is already a loop {request.name}; --replace replaces it")
    for path in differing:
        keep_replaced(profile, path, path.relative_to(profile.root))
    return [commits.put(path, text) for path, text in texts.items()]


def remove(profile: Profile, name: str) -> list[commits.Change]:
    """Its runs, evidence and memory stay."""
    paths = [path for path in paths_of(profile, name) if path.parent == profile.loops and path.exists()]
    if not paths:
        raise Refused(f"there is no loop {name!r}")
    if active := loop_runs.active_id(profile, name):
        raise Refused(f"run {active} is under way; `looop loop reject {active}` stops it")
    for path in paths:
        keep_replaced(profile, path, path.relative_to(profile.root))
    return [commits.drop(path) for path in paths]

"""Adding and removing loops."""

import json
from collections.abc import Mapping
from pathlib import Path

from looop.host import files
from looop.loops.catalog import paths_of, spec_paths_of
from looop.loops.context import unsupplied
from looop.loops.derivation import derive, left_out
from looop.loops.packages import read_package
from looop.loops.published import yaml_in
from looop.loops.repos import Tree
from looop.loops.starting import runners_of
from looop.loops.validation import read_spec, validate_spec
from looop.model.errors import BadInput, Refused
from looop.model.frozen import frozen
from looop.model.loopspec import Binding, Loop
from looop.model.requests import AddLoop
from looop.model.schema import validate
from looop.model.settings import Settings
from looop.policy.edits import keep_replaced
from looop.repos.globs import out_of_scope
from looop.repos.owned_paths import owned_in
from looop.sensors.scripts import Scripts
from looop.store import commits, loop_runs
from looop.store.profile import Profile


@frozen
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
    pin = {"package_hash": package.digest, "spec_hash": spec.digest} if package and production else None
    binding = validate(Binding, {**bound, "package": package and str(package.folder), "production": pin}, "loop add")
    loop = Loop(spec=spec, binding=binding)
    runners_of(loop, settings)
    tree = Tree.of(profile, settings, binding.repo)
    owned_in(tree)
    remarks = [*map(report.in_words, report.warnings), *unsupplied(loop, tree, Scripts(profile).refresh())]
    remarks += left_out(package) if package else []
    if out_of_scope(tree.paths, spec.scope.allowed_paths) == tree.paths:
        remarks.append(f"allowed_paths matches no file of {binding.repo}, so the maker could only add new ones")
    return Candidate(loop, yaml_in(text, str(source)), remarks)


def add(profile: Profile, request: AddLoop) -> list[commits.Change]:
    """A spec that lies in `loops/` under another suffix stays if it is the one that is added, and else gives way."""
    usual, binding = paths_of(profile, request.name)
    others = [path for path in spec_paths_of(profile, request.name) if path != usual and path.exists()]
    if len(others) == 1 and not usual.exists() and _holds(others[0], request.spec):
        texts, others = {binding: request.binding}, []
    else:
        texts = {usual: request.spec, binding: request.binding}
    differing = [path for path, text in texts.items() if path.exists() and files.read_from(path, 0) != text.encode()]
    if not request.replace and (others or (differing and all(path.exists() for path in texts))):
        raise Refused(f"there is already a loop {request.name}; --replace replaces it")
    for path in (*differing, *others):
        keep_replaced(profile, path, path.relative_to(profile.root))
    return [*(commits.put(path, text) for path, text in texts.items()), *map(commits.drop, others)]


def _holds(path: Path, spec: str) -> bool:
    try:
        return yaml_in(read_spec(path), str(path)) == spec
    except BadInput:
        return False


def remove(profile: Profile, name: str) -> list[commits.Change]:
    """Its runs, evidence and memory stay."""
    own = dict.fromkeys([*spec_paths_of(profile, name), *paths_of(profile, name)])
    paths = [path for path in own if path.parent == profile.loops and path.exists()]
    if not paths:
        raise Refused(f"there is no loop {name!r}; `looop loop list` shows them")
    if active := loop_runs.active_id(profile, name):
        raise Refused(f"run {active} is under way; `looop loop reject {active}` stops it")
    for path in paths:
        keep_replaced(profile, path, path.relative_to(profile.root))
    return [commits.drop(path) for path in paths]

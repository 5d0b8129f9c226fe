"""The loops in `loops/`: `NAME.yaml`, `.yml` or `.md` is the spec, and `NAME.json` binds it to this machine."""

import re
import shlex
from pathlib import Path

from looop.host.listing import Listing
from looop.loops.validation import read_spec, validate_spec
from looop.loops.wording import adding_again
from looop.model.errors import BadInput, Refused
from looop.model.frozen import frozen
from looop.model.loopspec import Binding, Loop
from looop.model.schema import validate
from looop.model.text import did_you_mean, digest, printable
from looop.store.profile import Profile
from looop.store.settings import document_in

SPEC_SUFFIXES = (".yaml", ".yml", ".md")

_SUFFIXES = (*SPEC_SUFFIXES, ".json")
_LITTER = re.compile(r"(?i).*\.(old|disabled)|thumbs\.db|desktop\.ini|readme(\.(md|txt|rst))?")


@frozen
class _File:
    text: str
    problem: str = ""


class Catalog:
    """An invalid loop has a problem and no last good version: it never runs."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._listing = Listing(profile.loops, self._read)
        self._files: dict[str, _File] = {}
        self.loops: dict[str, Loop] = {}
        self.problems: dict[str, str] = {}
        self.digests: dict[str, str] = {}

    def refresh(self) -> "Catalog":
        if (found := self._listing.refresh()) is not self._files:
            self._files, self.loops, self.problems = found, {}, {}
            self.digests = {f"loops/{printable(name)}": digest(file.text) for name, file in found.items()}
            self.problems = {printable(name): found[name].problem for name in found if not name.endswith(_SUFFIXES)}
            for name in sorted({Path(name).stem for name in found if name.endswith(_SUFFIXES)}):
                try:
                    self.loops[name] = self._load(name)
                except BadInput as error:
                    self.problems[printable(name)] = printable(str(error))
        return self

    @property
    def goals(self) -> dict[str, str]:
        return {name: loop.spec.goal.description for name, loop in self.loops.items()}

    def require(self, name: str) -> Loop:
        if name in self.problems:
            raise Refused(f"loop {name} cannot run: {self.problems[name]}")
        if name not in self.loops:
            raise Refused(
                f"there is no loop {name!r}{did_you_mean(name, self.loops) or '; `looop loop list` shows them'}"
            )
        return self.loops[name]

    def _read(self, name: str) -> _File | None:
        path = self._profile.loops / name
        if _LITTER.fullmatch(name):
            return None
        if not name.endswith(_SUFFIXES):
            fix = "name a spec NAME.yaml or NAME.md, directly in loops/, and move anything else out"
            return _File("", printable(f"{path} is not read; {fix}"))
        try:
            return _File(read_spec(path))
        except BadInput as error:
            return _File("", str(error))

    def _load(self, name: str) -> Loop:
        usual, binding_path = paths_of(self._profile, name)
        found = [path for path in spec_paths_of(self._profile, name) if path.name in self._files]
        if not found:
            raise BadInput(f"{usual} is missing; put it back, or run `looop loop remove {shlex.quote(name)}`")
        spec_path, *others = found
        if others:
            raise BadInput(f"{spec_path} and {others[0].name} are both specs of loop {name}; remove one")
        spec_file, binding_file = self._files[spec_path.name], self._files.get(binding_path.name)
        if not binding_file:
            fix = f"run `looop loop add {shlex.quote(str(spec_path))} --repo NAME`"
            raise BadInput(spec_file.problem or f"{binding_path} is missing, so the spec has no repo yet; {fix}")
        if problem := spec_file.problem or binding_file.problem:
            raise BadInput(problem)
        spec = validate_spec(spec_file.text, str(spec_path), self._profile.environ).require()
        binding = validate(Binding, document_in(binding_file.text, binding_path), str(binding_path))
        if spec.name != name:
            raise BadInput(f"{spec_path}: loop.name is {spec.name}, but the file is named {name}; make them the same")
        if binding.production and binding.production.spec_hash != spec.digest:
            again = adding_again(binding.package, binding.repo)
            raise BadInput(f"{spec_path}: it was edited, but a production spec comes only from its plan; run {again}")
        return Loop(spec=spec, binding=binding)


def paths_of(profile: Profile, name: str) -> tuple[Path, Path]:
    return profile.loops / f"{name}.yaml", profile.loops / f"{name}.json"


def spec_paths_of(profile: Profile, name: str) -> list[Path]:
    """Wherever its spec may be."""
    return [profile.loops / f"{name}{suffix}" for suffix in SPEC_SUFFIXES]

"""The loops in `loops/`: `NAME.yaml` is the spec, and `NAME.json` binds it to this machine."""

from dataclasses import dataclass
from pathlib import Path

from looop.host.listing import Listing
from looop.loops.triggers import check_trigger
from looop.loops.validation import read_spec, validate_spec
from looop.model.errors import BadInput, Refused
from looop.model.loopspec import Binding, Loop
from looop.model.schema import validate_json
from looop.model.text import did_you_mean, digest, printable
from looop.store.profile import Profile


@dataclass(frozen=True)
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
            for name in sorted({Path(name).stem for name in found}):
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
            raise Refused(f"there is no loop {name!r}{did_you_mean(name, self.loops)}")
        return self.loops[name]

    def _read(self, name: str) -> _File | None:
        try:
            return _File(read_spec(self._profile.loops / name)) if name.endswith((".yaml", ".yml", ".json")) else None
        except BadInput as error:
            return _File("", str(error))

    def _load(self, name: str) -> Loop:
        spec_path, binding_path = paths_of(self._profile, name)
        spec_file, binding_file = self._files.get(spec_path.name), self._files.get(binding_path.name)
        if not (spec_file and binding_file):
            lacking = binding_path if spec_file else spec_path
            raise BadInput(f"{lacking} is missing; `looop loop add SPEC --repo NAME` makes both of a loop's files")
        if problem := spec_file.problem or binding_file.problem:
            raise BadInput(problem)
        spec = validate_spec(spec_file.text, str(spec_path), self._profile.environ).require()
        binding = validate_json(Binding, binding_file.text, str(binding_path))
        if spec.name != name:
            raise BadInput(f"{spec_path}: loop.name is {spec.name}, but should be the file's name")
        if binding.production and binding.production.spec_hash != spec.digest:
            raise BadInput(f"{spec_path}: a production spec is derived, never edited; add its Plan Package again")
        check_trigger(spec.trigger, str(spec_path))
        return Loop(spec=spec, binding=binding)


def paths_of(profile: Profile, name: str) -> tuple[Path, Path]:
    return profile.loops / f"{name}.yaml", profile.loops / f"{name}.json"

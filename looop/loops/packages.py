"""A Plan Package: six files in a folder `TASK-NNNN`, two of which say that the plan, as it is now, was reviewed."""

import re
from collections.abc import Iterator
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.text import canonical, sha256

FILES = ("pbi-input.md", "plan.md", "todo.md", "test-cases.md", "review-self.md", "review-external.md")
MAX_FILE_BYTES = 256 * 1024

_MARKERS = (("review-self.md", "C1-VERDICT", "PASS"), ("review-external.md", "C2-VERDICT", "approve"))


@frozen
class Package:
    folder: Path
    texts: dict[str, str]
    hashes: dict[str, str]
    """Of the raw bytes."""

    @property
    def digest(self) -> str:
        return sha256(canonical(self.hashes))

    def unreviewed(self) -> Iterator[str]:
        now = f"plan={self.hashes['plan.md']}"
        for name, prefix, wanted in _MARKERS:
            lines = [line for line in self.texts[name].split("\n") if line.startswith(prefix)]
            found = len(lines) == 1 and re.fullmatch(rf"{prefix}: (\S+) plan=(sha256:[0-9a-f]{{64}})", lines[0])
            if not found:
                yield f"{self.folder / name}: should have exactly one line '{prefix}: {wanted} plan=sha256:DIGEST'"
            elif found[1] != wanted:
                yield f"{self.folder / name}: its verdict is {found[1][:40]}, not {wanted}; review the plan again"
            elif found[2] != self.hashes["plan.md"]:
                yield f"{self.folder / name}: this review is stale, as plan.md has changed; review it again, as {now}"


def read_package(folder: Path) -> Package:
    """Raises BadInput, with a line for each file that cannot be used."""
    folder = folder.resolve()
    texts, hashes = {}, {}
    problems = []
    if not re.fullmatch("TASK-[0-9]{4}", folder.name):
        problems.append(f"{folder}: should be named TASK- and four digits")
    for name in FILES:
        try:
            data = files.read_bytes(folder / name, MAX_FILE_BYTES)
            texts[name], hashes[name] = files.decode(data or b"", str(folder / name)), sha256(data or b"")
            if not texts[name].strip():
                problems.append(f"{folder / name}: is {'missing' if data is None else 'empty'}")
        except BadInput as error:
            problems.append(str(error))
    if problems:
        raise BadInput("\n".join(problems))
    return Package(folder, texts, hashes)

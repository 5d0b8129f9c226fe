"""Mounts for a sandbox that cannot map paths: a home of symlinks, and variables that say where things really are."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.errors import LooopError
from looop.model.frozen import frozen


@frozen
class Layout:
    mounts: Sequence[Mount]
    """Each that is not at its `path` has a `source`."""
    temporary: Path

    def real(self, path: Path) -> Path:
        around = [mount for mount in self.mounts if path.is_relative_to(mount.path)]
        mount = max(around, key=lambda each: (len(each.path.parts), bool(each.source)), default=None)
        return mount.source / path.relative_to(mount.path) if mount and mount.source else path

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        paths = {name: Path(value) for name, value in env.items() if os.path.isabs(value) and os.pathsep not in value}
        moved = {name: str(real) for name, path in paths.items() if (real := self.real(path)) != path}
        # zsh and claude would use /tmp, which is the person's.
        temporary = {
            "TMPDIR": self.temporary,
            "TMPPREFIX": self.temporary / "zsh",
            "CLAUDE_CODE_TMPDIR": self.temporary,
        }
        return {**env, **moved, **{name: str(path) for name, path in temporary.items()}}


@contextmanager
def laid_out(mounts: Sequence[Mount], home: Path) -> Iterator[Layout]:
    """One of the `mounts` gives it a home of its own. Of two sources for one path, the later is used."""
    scratch = Path(tempfile.mkdtemp(prefix="looop-")).resolve()
    links: list[Path] = []
    try:
        temporary = scratch / "tmp"
        temporary.mkdir()
        on_disk = [_on_disk(mount, scratch / str(number)) for number, mount in enumerate(mounts)]
        moved = {mount.path: mount for mount in on_disk if mount.source}
        placed = [*(mount for mount in on_disk if not mount.source), *moved.values()]
        own_home = moved[home].source
        assert own_home is not None
        for mount in _in_home(placed, home):
            links += _link(mount, own_home, mount.path.relative_to(home))
        yield Layout([*placed, Mount("scratch", temporary)], temporary)
    finally:
        for link in links:
            with suppress(OSError):
                if link.parent.resolve() == link.parent and link.is_symlink():
                    link.unlink()
        files.remove_tree(scratch)


def _on_disk(mount: Mount, folder: Path) -> Mount:
    if mount.how != "scratch":
        return replace(mount, source=mount.source and mount.source.resolve())
    folder.mkdir()
    return replace(mount, source=folder)


def _in_home(mounts: Sequence[Mount], home: Path) -> list[Mount]:
    """Those with a source come first: the others can still be reached where they really are."""
    found = [mount for mount in mounts if home in mount.path.parents and mount.how != "hide"]
    return sorted(found, key=lambda mount: (not mount.source, len(mount.path.parts)))


def _link(mount: Mount, home: Path, name: Path) -> list[Path]:
    """An earlier command may have had this home, so no symlink in it is followed."""
    link = home / name
    in_the_way = (home / folder for folder in name.parents)
    if any(each.is_symlink() or each.is_file() for each in in_the_way):
        if mount.source:
            raise LooopError(f"the sandbox needs {mount.path}, but a file or a symlink is in its way")
        return []
    if os.path.lexists(link) and not mount.source:
        return []
    if link.is_symlink() or not link.is_dir():
        link.unlink(missing_ok=True)
    files.remove_tree(link)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(mount.source or mount.path)
    return [link]

"""bubblewrap: an empty machine with no network, into which only the named paths are let."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from looop.host import files, process, self_test
from looop.model.errors import LooopError
from looop.model.frozen import frozen

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap", "/sys")
PROBE_TIMEOUT_S = 10
NOT_INSTALLED = "bubblewrap (bwrap) is not installed"

# Only root can read these, which matters when looop runs as root.
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")

_overlays: dict[tuple[str, int], bool] = {}


@frozen
class Mount:
    how: Literal["hide", "scratch", "read", "write"]
    """`hide` leaves an empty place that cannot be written; `scratch`, one that can and is thrown away."""
    path: Path
    source: Path | None = None
    below: Path | None = None
    """A folder whose files show through `source`, as in an overlay. It is never changed."""


def command(search_path: str, mounts: Sequence[Mount], cwd: Path) -> list[str]:
    """The words that go before a command. A deeper mount wins over one above it, and a later one over its equal."""
    words = [shutil.which("bwrap", path=search_path) or "bwrap", "--unshare-all", "--die-with-parent"]
    words += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    for folder in SYSTEM:
        words += (
            ["--symlink", os.readlink(folder), folder] if os.path.islink(folder) else ["--ro-bind-try", folder, folder]
        )
    secrets = [Mount("hide", Path(path)) for path in _SYSTEM_SECRETS if os.path.exists(path)]
    scratch = [Mount("scratch", Path(path)) for path in ("/tmp", "/var/tmp", "/run")]
    sealed = ["/"]
    _refuse_symlinks(mounts)
    for mount in sorted([*secrets, *scratch, *mounts], key=lambda mount: len(mount.path.parts)):
        path = str(mount.path)
        if mount.how == "hide" and os.path.isfile(path):
            words += ["--ro-bind", os.devnull, path]
        elif mount.how in ("hide", "scratch"):
            words += ["--tmpfs", path]
            sealed += [path] if mount.how == "hide" else []
        elif mount.below and mount.source:
            work = overlay_work_folder(mount.source)
            work.mkdir(exist_ok=True)
            words += ["--overlay-src", str(mount.below), "--overlay", str(mount.source), str(work), path]
        else:
            words += ["--ro-bind-try" if mount.how == "read" else "--bind", str(mount.source or path), path]
    return [*words, *(word for path in sealed for word in ("--remount-ro", path)), "--chdir", str(cwd), "--"]


def overlay_work_folder(source: Path) -> Path:
    """The kernel needs one beside each overlay's `source`."""
    return source.with_name(f"{source.name}-overlay")


def _refuse_symlinks(mounts: Sequence[Mount]) -> None:
    """bubblewrap makes each mount point, and a symlink that an earlier command left could lead that outside."""
    for outer in (mount for mount in mounts if mount.how == "write" and mount.source):
        for inner in (mount.path.relative_to(outer.path) for mount in mounts if outer.path in mount.path.parents):
            for layer in filter(None, (outer.source, outer.below)):
                if (layer / inner).resolve() != layer.resolve() / inner:
                    raise LooopError(f"the sandbox needs {outer.path / inner}, but a symlink is in its way")


def has_overlays(search_path: str, folder: Path) -> bool:
    """It takes bubblewrap 0.11, Linux 5.11 and a file system that can hold one, so it is found by trying."""
    if (key := (search_path, folder.stat().st_dev)) not in _overlays:
        _overlays[key] = _try_an_overlay(search_path, folder)
    return _overlays[key]


def _try_an_overlay(search_path: str, folder: Path) -> bool:
    probe = Path(tempfile.mkdtemp(dir=folder))
    try:
        (probe / "below/inner").mkdir(parents=True)
        (probe / "source").mkdir()
        mount = Mount("write", Path("/probe"), probe / "source", probe / "below")
        argv = [*command(search_path, [mount], mount.path), "/bin/sh", "-c", "echo > inner/probe"]
        return process.run(process.Command(argv, Path("/"), {}, PROBE_TIMEOUT_S, sweep=False)).ok
    finally:
        files.remove_tree(probe)


def why_not(search_path: str) -> str:
    """Empty if the sandbox works here, which is found by trying it."""
    if not shutil.which("bwrap", path=search_path):
        return NOT_INSTALLED
    return self_test.why_it_fails(_entry_for_self_test, search_path)


def _entry_for_self_test(search_path: str, places: self_test.Places) -> list[str]:
    mounts = [Mount("hide", places.root), Mount("read", places.readable), Mount("write", places.writable)]
    return command(search_path, mounts, places.writable)

"""What a `setup` has made: the files that it added to a checkout and to its home."""

import filecmp
import os
import re
import stat
from collections import defaultdict
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.secrets import MASK
from looop.repos.checkout import Checkout, folders_of
from looop.repos.repo import Entries

MAX_SEARCHED_BYTES = 4 * 1024 * 1024

_SOURCE = re.compile(r".*\.(py|pyx|[cm]?[jt]sx?|rb|sh|bash|pl|lua|php|rs|go|c|cc|cpp|h|java|sql)")
_INSTALLED_FROM_A_FOLDER = re.compile(rb'"url": ?"file:///looop/(?!downloads)')


def copies_sources(checkout: Checkout, found: dict[str, os.DirEntry[str]], inputs: Entries, home: Path) -> bool:
    """Whether the set-up left a copy of the repo's own code, which a later commit would make stale."""
    tracked = checkout.tracked
    made = [Path(entry) for path, entry in found.items() if path not in tracked]
    made += [Path(entry) for _, entry in files.walk(home) if entry.is_file(follow_symlinks=False)]
    if any(_is_installed_copy(path) for path in made if path.name == "direct_url.json" or path.suffix == ".egg"):
        return True
    originals = defaultdict(list)
    for path in filter(_SOURCE.fullmatch, (tracked.keys() & found.keys()) - inputs.keys()):
        if not found[path].is_symlink() and found[path].stat().st_size:
            originals[found[path].name].append(found[path])
    # What is among the dependencies came from a registry, unless a manifest asks for a folder of the repo.
    manifests = (checkout.repo.text(checkout.commit, path) for path in inputs if path.endswith("package.json"))
    names_a_folder = any(re.search(r'"file:|"injected"', text) for text in manifests)
    registries = {"site-packages", ".cache", "registry", "mod"} | (set() if names_a_folder else {"node_modules"})
    return any(
        filecmp.cmp(original, path, shallow=False)
        for path in made
        if path.name in originals and not path.is_symlink() and registries.isdisjoint(_below(path, checkout.root, home))
        for original in originals[path.name]
    )


def _below(path: Path, *roots: Path) -> tuple[str, ...]:
    return next(path.relative_to(root).parts for root in roots if path.is_relative_to(root))


def _is_installed_copy(path: Path) -> bool:
    """pip and uv note where they installed a package from, and whether as editable."""
    if path.suffix == ".egg":
        return path.parent.name == "site-packages"
    note = b"" if path.is_symlink() else files.read_from(path, 0, 4_096)
    return bool(_INSTALLED_FROM_A_FOLDER.search(note)) and not re.search(rb'"editable": ?true', note)


def remove_sources(checkout: Checkout, not_made: Iterable[str]) -> None:
    """Leaves only the product in the checkout's folder."""
    unwanted = {*not_made, *(f"{part.prefix}.git" for part in checkout.repo.parts(checkout.commit))}
    folders = folders_of(unwanted)
    for path, entry in files.walk(checkout.root, folders.__contains__):
        if path not in unwanted:
            continue
        if entry.is_dir(follow_symlinks=False):
            files.remove_tree(Path(entry))
        else:
            os.unlink(entry)
    real = checkout.root.resolve()
    for folder in sorted(folders, reverse=True):
        if (real / folder).resolve() == real / folder:
            with suppress(OSError):
                (real / folder).rmdir()


def mask_secrets(folder: Path, secrets: set[str], but: Container[str] = ()) -> None:
    """A set-up may have written a registry's token down, as into a `.npmrc`."""
    if not secrets:
        return
    pattern = re.compile(b"|".join(re.escape(secret.encode()) for secret in secrets))
    for path, entry in files.walk(folder):
        if path not in but and entry.is_file(follow_symlinks=False) and entry.stat().st_size <= MAX_SEARCHED_BYTES:
            with suppress(PermissionError):
                masked, count = pattern.subn(MASK.encode(), Path(entry).read_bytes())
                if count:
                    files.write(Path(entry), masked, mode=entry.stat().st_mode & 0o777, sync=False)


def size_of(folder: Path) -> int:
    return sum(entry.stat(follow_symlinks=False).st_blocks * 512 for _, entry in files.walk(folder))


def remove_mount_points(home: Path) -> bool:
    """bubblewrap leaves an empty, read-only file wherever it showed one. Returns whether any other file is there."""
    has_files = False
    for _, entry in files.walk(home):
        found = entry.stat(follow_symlinks=False)
        if found.st_mode == stat.S_IFREG | 0o444 and not found.st_size:
            os.unlink(entry)
        else:
            has_files |= not stat.S_ISDIR(found.st_mode)
    return has_files

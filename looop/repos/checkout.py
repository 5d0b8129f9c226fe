"""A checkout that looks like the person's own, and that knows which of its files anyone has touched since.

git runs in a checkout's own repository only just after looop has written that. Whatever ran there since is untrusted.
"""

import glob
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.host.bubblewrap import overlay_work_folder
from looop.host.git import Git, listed
from looop.model import fixes
from looop.model.errors import RepoTrouble
from looop.model.frozen import frozen
from looop.repos.mirror import packed
from looop.repos.repo import SUBMODULE, Entries, Entry, Part, Repo
from looop.repos.source import HEADS
from looop.store.profile import Below

_LFS_FILTER = ("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")


@frozen
class Notes:
    """What looop knows about a checkout. It is kept beside it, out of reach."""

    root: Path

    unready = Below("unready")
    commit = Below("commit")
    stamps = Below("stamps.json")
    """Of the tracked files as they were checked out."""
    rebuilt = Below("rebuilt.json")
    """Of those that `setup` or `build` then changed."""
    provided = Below("provided")
    """The paths that came from `copy`, `setup` or `build`."""
    view = Below("view")
    """How it was given its prepared environment, if it has one."""
    indexes = Below("indexes")
    home = Below("home")
    """What its own `setup` left in the home, in a sandbox that cannot map paths. Commands can write this."""


def stamp(found: os.stat_result, entry: Entry) -> str:
    """It differs once the file has been written, replaced or moved. Empty where the clock is too coarse to tell."""
    if found.st_ctime_ns % 10**9 == 0:
        return ""
    return f"{entry.mode} {entry.id} {found.st_ino} {found.st_size} {found.st_ctime_ns}"


class Checkout:
    def __init__(self, repo: Repo, root: Path) -> None:
        self.repo, self.root = repo, root
        self.notes = notes_of(root)

    @property
    def commit(self) -> str:
        """The one that was checked out."""
        return files.read_from(self.notes.commit, 0).decode() or self.repo.base

    def reset(self, commit: str, branch: str) -> None:
        """Makes it hold `commit` and nothing else. A file that is already right is not written again."""
        parts, tracked = self.repo.parts(commit), self.repo.files(commit)
        files.write(self.notes.unready, "", sync=False)
        files.make_folder(self.root)
        stamps = self._keep_only_what_is_right(tracked)
        for part in parts:
            self._check_out(part, branch)
        for path in tracked.keys() - stamps.keys():
            stamps[path] = stamp(os.lstat(f"{self.root}/{path}"), tracked[path])
        files.write(self.notes.stamps, json.dumps(stamps), sync=False)
        files.write(self.notes.commit, commit, sync=False)
        self._copy_ignored_files(tracked)

    def mark_ready(self) -> None:
        self.notes.unready.unlink()

    def untouched(self, entries: Entries, found: dict[str, os.DirEntry[str]]) -> set[str]:
        """Those of `entries` that are as they were when the checkout was handed over."""
        known = _read(self.notes.stamps) | _read(self.notes.rebuilt)
        return {
            path for path in entries.keys() & found.keys() if _is_unchanged(found[path], entries[path], known.get(path))
        }

    @property
    def tracked(self) -> Entries:
        return self.repo.files(self.commit)

    @property
    def provided(self) -> set[str]:
        return set(os.fsdecode(files.read_from(self.notes.provided, 0)).split("\0")[:-1])

    def provide(self, paths: bytes, tops: Iterable[str]) -> None:
        """Notes files that are no part of any work, and has the checkout's git ignore the folders that they are in."""
        files.append(self.notes.provided, paths, sync=False)
        patterns = "".join("/" + re.sub(r"([][*?\\ ])", r"\\\1", top) + "\n" for top in tops if "\n" not in top)
        exclude = self.root / ".git/info/exclude"
        if exclude.resolve() == self.root.resolve() / ".git/info/exclude":
            files.write(exclude, files.read_from(exclude, 0) + os.fsencode(patterns), sync=False)

    def provide_what_was_made(self) -> None:
        """Whatever has been added or changed so far is looop's doing, not a worker's."""
        tracked, found = self.tracked, self.files()
        changed = (tracked.keys() & found.keys()) - self.untouched(tracked, found)
        stamps = {path: stamp(os.lstat(found[path]), tracked[path]) for path in changed}
        files.write(self.notes.rebuilt, json.dumps(stamps))
        added = found.keys() - tracked.keys() - self.provided
        self.provide(os.fsencode(listed(added)), tops_of(added, tracked))

    def files(self) -> dict[str, os.DirEntry[str]]:
        """Each file and symlink. A nested `.git` is listed as one, whatever it is."""
        found = {}
        for path, entry in files.walk(self.root, lambda path: not f"/{path}".endswith("/.git")):
            if entry.name == ".git" or entry.is_symlink() or entry.is_file():
                found[path] = entry
            elif entry.name.startswith(".git") and not entry.is_dir():
                os.unlink(entry)  # git would wait for ever on a pipe in the place of .gitignore.
        for part in self.repo.parts(self.commit):
            found.pop(f"{part.prefix}.git", None)
        return found

    def _keep_only_what_is_right(self, tracked: Entries) -> dict[str, str]:
        """Returns the stamps of those files."""
        known = _read(self.notes.stamps)
        for note in (self.notes.stamps, self.notes.rebuilt, self.notes.provided, self.notes.view):
            note.unlink(missing_ok=True)

        def is_right(path: str, file: os.DirEntry[str]) -> bool:
            return path in tracked and _is_unchanged(file, tracked[path], known.get(path))

        kept = _remove_all_but(self.root, folders_of(tracked) if known else set(), is_right)
        return {path: known[path] for path in kept}

    def _check_out(self, part: Part, branch: str) -> None:
        repo, folder = self.repo, self.root / part.prefix
        git_dir, kept_index = folder / ".git", self.notes.indexes / part.prefix / ".git"
        repo.mirror.borrow(git_dir, repo.results, work_tree=True)
        if part.prefix:
            self._describe_submodule(git_dir, part)
        else:
            self._describe(git_dir, part, branch)
        if kept_index.exists():
            # The stamps have vouched for each file that is left. A later time keeps git from reading them all again.
            kept_index.rename(git_dir / "index")
            os.utime(git_dir / "index", (time.time() + 1,) * 2)
        git = Git(folder, repo.profile.user_env, git_dir, self._lfs_config(part))
        git("read-tree", "--reset", "-u", part.commit)
        kept_index.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(git_dir / "index", kept_index)

    def _describe(self, git_dir: Path, part: Part, branch: str) -> None:
        source = self.repo.source
        (git_dir / "packed-refs").write_bytes(packed(self.repo.branch.refs | {HEADS + branch: part.commit}))
        (git_dir / "HEAD").write_bytes(os.fsencode(f"ref: {HEADS}{branch}\n"))
        (git_dir / "info/exclude").write_bytes(source.ignored)
        settings = list(_LFS_FILTER) if source.has_filter("lfs") else []
        if source.origin_url:
            settings += [
                f"remote.origin.url={source.origin_url}",
                "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*",
            ]
        if any(entry.mode == SUBMODULE for entry in part.entries.values()):
            settings.append("submodule.active=.")
        files.append(git_dir / "config", os.fsencode("".join(map(_as_config, settings))), sync=False)

    def _describe_submodule(self, git_dir: Path, part: Part) -> None:
        (git_dir / "HEAD").write_text(f"{part.commit}\n")
        if not self.repo.git.succeeds("rev-list", "--count", part.commit):
            (git_dir / "shallow").write_text(f"{part.commit}\n")

    def _lfs_config(self, part: Part) -> list[str]:
        """LFS files come from the person's own store, and never from a server that a commit names."""
        source = self.repo.source
        git_dir = source.submodule_git_dir(part.prefix) if part.prefix else source.git_dir
        if not (git_dir and source.has_filter("lfs")):
            return []
        storage = git_dir / source.config.get("lfs.storage", "lfs")
        return [*_LFS_FILTER, f"lfs.storage={storage}", "lfs.url=file:///dev/null", "lfs.skipDownloadErrors=true"]

    def _copy_ignored_files(self, tracked: Entries) -> None:
        repo, copied = self.repo, set[str]()
        top = Path(repo.settings.copy_from or repo.source.top)
        for pattern in repo.settings.copy:
            patterns = (each.replace("[", "[[]") for each in repo.globs([pattern]))
            matches = (glob.glob(each, root_dir=top, recursive=True, include_hidden=True) for each in patterns)
            paths = {path for found in matches for path in found if (top / path).is_file()}
            if not paths:
                problem = f"repos.{repo.settings.name}.copy: there is no {pattern} in {top}"
                dropping = fixes.to_unset(f"repos.{repo.settings.name}.copy", pattern)
                raise RepoTrouble(problem, f"make that file, or do without it: {dropping}")
            copied |= {path for path in paths - tracked.keys() if ".git" not in path.split("/")}
        for path in copied:
            if (target := self.root / path).resolve() == self.root.resolve() / path:
                with suppress(FileExistsError, NotADirectoryError):
                    files.make_folder(target.parent)
                    shutil.copy(top / path, target)
        if copied:
            self.provide(os.fsencode(listed(copied)), copied)


def notes_of(root: Path) -> Notes:
    return Notes(root.with_name(f"{root.name}-notes"))


def remove_checkout(root: Path) -> None:
    """With its notes, and an overlay's work folder."""
    if root.exists():
        with suppress(OSError):  # A full disk must not stand in the way of making room.
            files.write(notes_of(root).unready, "", sync=False)
    for folder in (root, overlay_work_folder(root), notes_of(root).root):
        files.remove_tree(folder)


def move_checkout(root: Path, target: Path) -> None:
    """It counts as half made there, until it is reset."""
    remove_checkout(target)
    files.write(notes_of(root).unready, "", sync=False)
    notes_of(root).root.rename(notes_of(target).root)
    root.rename(target)
    remove_checkout(root)


def remove_untracked(root: Path) -> None:
    stamps = _read(notes_of(root).stamps)
    _remove_all_but(root, folders_of(stamps), lambda path, _: path in stamps)


def _remove_all_but(root: Path, folders: set[str], keeps: Callable[[str, os.DirEntry[str]], bool]) -> set[str]:
    """Returns the files that it has kept."""
    kept = set()
    _remove_attributes(str(root))
    for path, entry in files.walk(root, folders.__contains__):
        if not entry.is_dir(follow_symlinks=False):
            if keeps(path, entry):
                kept.add(path)
            else:
                os.unlink(entry)
        elif path in folders:
            _remove_attributes(entry.path)
        else:
            files.remove_tree(Path(entry))
    return kept


def is_whole(root: Path) -> bool:
    """False while it is half made, or half removed."""
    return root.is_dir() and not notes_of(root).unready.exists()


def folders_of(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def tops_of(paths: Iterable[str], tracked: Iterable[str] = ()) -> list[str]:
    """The highest folders that hold some of `paths` and nothing tracked, and those of `paths` that are in no such."""
    shared, paths = folders_of(tracked) | {""}, set(paths)
    return sorted(path for path in (paths | folders_of(paths)) - shared if path.rpartition("/")[0] in shared)


def _is_unchanged(file: os.DirEntry[str], entry: Entry, known: str | None) -> bool:
    return bool(known) and stamp(file.stat(follow_symlinks=False), entry) == known


def _remove_attributes(folder: str) -> None:
    """An overlay marks a folder that was made anew, and would then hide the environment's files in it."""
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in (name for name in os.listxattr(folder) if name.startswith("user.")):
                os.removexattr(folder, name)


def _as_config(setting: str) -> str:
    name, _, value = setting.partition("=")
    section, *subsection, key = name.split(".")
    header = " ".join([section, *(f'"{each}"' for each in subsection)])
    return f"[{header}]\n\t{key} = {json.dumps(value, ensure_ascii=False)}\n"


def _read(path: Path) -> dict[str, str]:
    """Without its stamps, every file counts as touched."""
    with suppress(ValueError):
        return dict(json.loads(files.read_from(path, 0)))
    return {}

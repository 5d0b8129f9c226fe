"""Prepared environments: the product of a repo's `setup`, made once for each value of its inputs."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.host.git import listed
from looop.model.frozen import frozen
from looop.model.text import canonical, digest
from looop.repos import product
from looop.repos.checkout import Checkout, tops_of
from looop.repos.inputs import inputs_of, toolchain
from looop.repos.repo import Repo
from looop.repos.setup import DOWNLOADS, Trust, run_setup, tool_variables
from looop.repos.shell import Shell, View
from looop.store.profile import Below


@frozen
class Manifest:
    tops: list[str]
    """The files and folders that hold the product."""
    has_home: bool
    size_bytes: int


@frozen
class Environment:
    root: Path

    tree = Below("tree")
    home = Below("home")
    listing = Below("files")
    manifest_file = Below("manifest.json")
    """Written last. Its time says when the environment was last used."""

    @property
    def lock(self) -> Path:
        """Held by each user, shared. Whoever makes or removes the environment holds it alone."""
        return self.root.with_suffix(".lock")

    @property
    def manifest(self) -> Manifest:
        return Manifest(**json.loads(self.manifest_file.read_bytes()))


def usual_place(repo: Repo) -> Path:
    """Where every view has the checkout, since virtual environments and editable installs hold their paths."""
    return Path("/looop/repo", repo.settings.name)


def view_of(repo: Repo, place: Path, mounts: list[Mount], downloads: Path) -> View:
    """Of a checkout that is seen at `place`."""
    folders = [place / folder for folder in repo.package_and_parents]
    programs = [folder / name for folder in folders for name in (".venv/bin", "node_modules/.bin")]
    lenders = [Mount("read", git_dir / "objects") for git_dir in (repo.mirror.path, repo.results)]
    env = (tool_variables(repo, downloads) if repo.settings.setup else {}) | repo.settings.env
    return View(place / repo.package, [*mounts, *lenders], env, programs)


class Environments:
    def __init__(self, repo: Repo, shell: Shell, own_folder: Path, *, lends_credentials: bool) -> None:
        """One that is prepared from a worker's commit goes into `own_folder`, and serves that work alone."""
        self._repo, self._shell, self._own_folder = repo, shell, own_folder
        self._lends_credentials = lends_credentials
        self._key = cache(self._work_out_key)

    @contextmanager
    def using(self, commit: str) -> Iterator[Environment]:
        """Raises SetupFailed."""
        while True:
            environment = self._wanted_by(commit)
            with files.locked(environment.lock, shared=True, while_waiting=self._shell.stop_if_wanted):
                if environment.manifest_file.exists():
                    os.utime(environment.manifest_file)
                    yield environment
                    return
            self._make(commit, environment)

    def trust_in(self, commit: str) -> Trust:
        is_persons = commit == self._repo.base
        return Trust(is_persons_commit=is_persons, has_credentials=is_persons or self._lends_credentials)

    def _wanted_by(self, commit: str) -> Environment:
        shared, base = self._repo.folder.environments, self._repo.base
        key = self._key(commit)
        is_shared = commit == base or key == self._key(base)
        if any(_copies_mark(folder, key).exists() for folder in (shared, self._own_folder)):
            key = digest(key + self._repo.tree_of(commit))[:24]
            is_shared = commit == base
        return Environment((shared if is_shared else self._own_folder) / key)

    def _work_out_key(self, commit: str) -> str:
        repo, settings = self._repo, self._repo.settings
        submodules = [part.prefix for part in repo.parts(commit)]
        machine = [toolchain(repo.profile), repo.package_settings.digest, str(repo.profile.home)]
        causes = [settings.setup, settings.env, repo.package, inputs_of(repo, commit), submodules, machine]
        return digest(canonical(causes))[:24]

    def _make(self, commit: str, environment: Environment) -> None:
        repo = self._repo
        if environment.root.parent != self._own_folder:
            commit = repo.base  # What is shared never comes from a worker's commit.
        elif not repo.folder.learned_hosts():
            with self.using(repo.base):
                pass
        making = environment.root.with_suffix(".making")
        with files.locked(making, while_waiting=self._shell.stop_if_wanted), repo.folder.scratch() as scratch:
            if environment.manifest_file.exists() or environment != self._wanted_by(commit):
                return
            draft = Environment(scratch / "draft")
            if self._prepare(commit, draft):
                files.write(_copies_mark(environment.root.parent, self._key(commit)), "")
            self._keep(draft, self._wanted_by(commit))

    def _prepare(self, commit: str, draft: Environment) -> bool:
        """Returns whether it holds copies of the commit's sources."""
        repo, checkout, place = self._repo, Checkout(self._repo, draft.tree), usual_place(self._repo)
        self._shell.begin("preparing its environment")
        checkout.reset(commit, repo.branch.name)
        files.make_folder(draft.home)
        mounts = [Mount("write", place, draft.tree), Mount("write", repo.profile.home, draft.home)]
        run_setup(repo, self._shell, view_of(repo, place, mounts, DOWNLOADS), self.trust_in(commit))

        has_home = product.remove_mount_points(draft.home)
        found, not_made = checkout.files(), {*checkout.tracked, *checkout.provided}
        has_copies = product.copies_sources(checkout, found, inputs_of(repo, commit), draft.home)
        made = found.keys() - not_made
        tops = tops_of(made, checkout.tracked)
        product.remove_sources(checkout, not_made)
        files.remove_tree(checkout.notes.root)
        product.mask_secrets(draft.root, repo.package_settings.secrets)
        files.write(draft.listing, os.fsencode(listed(made)), sync=False)
        manifest = Manifest(tops, has_home=has_home, size_bytes=product.size_of(draft.root))
        files.write(draft.manifest_file, json.dumps(asdict(manifest)), sync=False)
        return has_copies

    def _keep(self, draft: Environment, environment: Environment) -> None:
        os.sync()  # A power cut must not leave a cached environment with empty files.
        if not environment.manifest_file.exists():
            files.remove_tree(environment.root)
            files.make_folder(environment.root.parent)
            draft.root.rename(environment.root)


def _copies_mark(folder: Path, key: str) -> Path:
    """It exists if that set-up copies tracked sources, and so has to run again for each commit."""
    return folder / f"{key}.copies"

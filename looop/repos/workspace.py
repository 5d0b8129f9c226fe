"""A checkout together with its environment: what a worker or a check is given."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.frozen import frozen
from looop.model.workers import Check, CheckResult
from looop.repos.checkout import Checkout
from looop.repos.environments import Environment, Environments, usual_place, view_of
from looop.repos.product import mask_secrets
from looop.repos.setup import DOWNLOADS, SetupFailed, run_setup
from looop.repos.shell import Shell, View
from looop.repos.spare import take_spare
from looop.repos.views import copy_into, throw_away_view

# With these, the tools use what is installed, and do not look for the network first.
_OFFLINE = {"UV_NO_SYNC": "1", "pnpm_config_verify_deps_before_run": "false"}


@frozen
class Workspace:
    checkout: Checkout
    shell: Shell
    environments: Environments

    def prepare(self, commit: str, branch: str, installed_for: str | None = None) -> CheckResult | None:
        """A clean checkout with the environment of `installed_for`, built. Returns how `build` ended, if there is one.

        Raises SetupFailed.
        """
        checkout, settings = self.checkout, self.checkout.repo.settings
        installed_for = installed_for or commit
        take_spare(checkout.repo.folder, checkout.root)
        if settings.setup and self.shell.sandbox.maps_paths:
            with self.environments.using(installed_for) as environment:
                checkout.reset(commit, branch)
                self._add(environment, installed_for)
        else:
            checkout.reset(commit, branch)
            if settings.setup:  # No path can be mapped, so no environment can be shared.
                self._set_up_in_place(commit)
        if not settings.build:
            return None
        with self.view() as view:
            return self.shell.run(Check(settings.build, by_person=True), view)

    def prepare_for_work(self, commit: str, branch: str) -> None:
        """A `build` that fails is the worker's to mend, and so is a `setup` that its own earlier commit broke."""
        repo = self.checkout.repo
        try:
            self.prepare(commit, branch)
        except SetupFailed as failure:
            if failure.is_of_the_repo:
                raise
            if self.shell.sandbox.maps_paths:
                self.prepare(commit, branch, installed_for=repo.base)
        if repo.settings.build or (repo.settings.setup and not self.shell.sandbox.maps_paths):
            self.checkout.provide_what_was_made()

    @contextmanager
    def view(self) -> Iterator[View]:
        """Each has a home of its own. What is written in the checkout stays."""
        checkout, repo, sandbox = self.checkout, self.checkout.repo, self.shell.sandbox
        how, _, commit = files.read_from(checkout.notes.view, 0).decode().partition(" ")
        is_set_up_in_place = sandbox.confines and not sandbox.maps_paths
        if not (repo.settings.setup and (how or is_set_up_in_place)):
            yield self._view_in_place()
            return
        with ExitStack() as stack:
            scratch, home = stack.enter_context(repo.folder.scratch()), repo.profile.home
            mounts = [Mount("scratch", DOWNLOADS)]
            mounts += repo.package_settings.for_running().mounts(home, scratch / "settings")
            if is_set_up_in_place:
                place, tree, view = checkout.root, checkout.root, self._view_in_place()
            else:
                environment, place = stack.enter_context(self.environments.using(commit)), usual_place(repo)
                tree = environment.tree
                if environment.manifest.has_home:
                    mounts.append(throw_away_view(self.shell, environment.home, scratch / "home", home))
                own = Mount("write", place, checkout.root, tree if how == "overlay" else None)
                view = view_of(repo, place, [own], DOWNLOADS)
            env = _OFFLINE | _virtual_environment(view, place, tree) | dict(view.env)
            yield replace(view, mounts=[*view.mounts, *mounts], env=env)

    def _view_in_place(self) -> View:
        checkout, repo, sandbox = self.checkout, self.checkout.repo, self.shell.sandbox
        mounts = [Mount("write", checkout.root)]
        if sandbox.maps_paths or not (sandbox.confines and repo.settings.setup):
            return view_of(repo, checkout.root, mounts, repo.folder.downloads)
        files.make_folder(checkout.notes.home)
        mounts.append(Mount("write", repo.profile.home, checkout.notes.home))
        return view_of(repo, checkout.root, mounts, DOWNLOADS)

    def _set_up_in_place(self, commit: str) -> None:
        """It runs the code of `commit`, and so is trusted as that is."""
        checkout, repo = self.checkout, self.checkout.repo
        self.shell.begin("running its setup")
        files.remove_tree(checkout.notes.home)
        trust = self.environments.trust_in(commit)
        run_setup(repo, self.shell, self._view_in_place(), trust)
        if self.shell.sandbox.confines and trust.has_credentials:
            mask_secrets(checkout.notes.home, repo.package_settings.secrets)
            mask_secrets(checkout.root, repo.package_settings.secrets, but=checkout.tracked.keys() | checkout.provided)

    def _add(self, environment: Environment, commit: str) -> None:
        checkout = self.checkout
        how = "overlay" if self.shell.sandbox.has_overlays(checkout.root.parent) else "copy"
        if how == "copy":
            copy_into(self.shell, environment.tree, checkout.root)
        checkout.provide(environment.listing.read_bytes(), environment.manifest.tops)
        files.write(checkout.notes.view, f"{how} {commit}", sync=False)


def _virtual_environment(view: View, place: Path, tree: Path) -> dict[str, str]:
    for programs in view.first_on_path:
        if (tree / programs.parent.relative_to(place) / "pyvenv.cfg").exists():
            return {"VIRTUAL_ENV": str(programs.parent)}
    return {}

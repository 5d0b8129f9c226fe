"""A checkout together with its environment: what a worker or a check is given."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.workers import Check, CheckResult
from looop.repos.checkout import Checkout
from looop.repos.environments import Environment, Environments, usual_place, view_of
from looop.repos.setup import DOWNLOADS, SetupFailed, run_setup
from looop.repos.shell import Shell, View
from looop.repos.spare import take_spare
from looop.repos.views import copy_into, throw_away_view

# With these, the tools use what is installed, and do not look for the network first.
_OFFLINE = {"UV_NO_SYNC": "1", "pnpm_config_verify_deps_before_run": "false"}


@dataclass(frozen=True)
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
        if settings.setup and self.shell.sandbox.confines:
            with self.environments.using(installed_for) as environment:
                checkout.reset(commit, branch)
                self._add(environment, installed_for)
        else:
            checkout.reset(commit, branch)
            if settings.setup:  # No path can be mapped, so no environment can be shared.
                self.shell.begin("running its setup")
                with self.view() as view:
                    run_setup(checkout.repo, self.shell, view, self.environments.trust_in(installed_for))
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
            self.prepare(commit, branch, installed_for=repo.base)
        if repo.settings.build or (repo.settings.setup and not self.shell.sandbox.confines):
            self.checkout.provide_what_was_made()

    @contextmanager
    def view(self) -> Iterator[View]:
        """Each has a home of its own. What is written in the checkout stays."""
        checkout, repo = self.checkout, self.checkout.repo
        how, _, commit = files.read_from(checkout.notes.view, 0).decode().partition(" ")
        if not (how and repo.settings.setup):
            yield view_of(repo, checkout.root, [Mount("write", checkout.root)], repo.folder.downloads)
            return
        with ExitStack() as stack:
            environment, place = stack.enter_context(self.environments.using(commit)), usual_place(repo)
            below = environment.tree if how == "overlay" else None
            mounts = [Mount("write", place, checkout.root, below), Mount("scratch", DOWNLOADS)]
            scratch, home = stack.enter_context(repo.folder.scratch()), repo.profile.home
            mounts += repo.package_settings.for_running().mounts(home, scratch / "settings")
            if environment.manifest.has_home:
                mounts.append(throw_away_view(self.shell, environment.home, scratch / "home", home))
            view = view_of(repo, place, mounts, DOWNLOADS)
            yield replace(view, env=_OFFLINE | _virtual_environment(view, place, environment) | dict(view.env))

    def _add(self, environment: Environment, commit: str) -> None:
        checkout = self.checkout
        how = "overlay" if self.shell.sandbox.has_overlays(checkout.root.parent) else "copy"
        if how == "copy":
            copy_into(self.shell, environment.tree, checkout.root)
        checkout.provide(environment.listing.read_bytes(), environment.manifest.tops)
        files.write(checkout.notes.view, f"{how} {commit}", sync=False)


def _virtual_environment(view: View, place: Path, environment: Environment) -> dict[str, str]:
    for programs in view.first_on_path:
        if (environment.tree / programs.parent.relative_to(place) / "pyvenv.cfg").exists():
            return {"VIRTUAL_ENV": str(programs.parent)}
    return {}

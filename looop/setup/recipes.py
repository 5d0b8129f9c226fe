"""Recipes: the goal, sensors and rules for one common job, added to a profile. Nothing of a person's is overwritten."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ruamel.yaml import YAML

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.github import Address
from looop.policy.edits import keep_replaced
from looop.repos.folder import RepoFolder
from looop.repos.source import Source
from looop.sensors.builtin.scripts import commits_of, script
from looop.setup import repos
from looop.store import seed
from looop.store.profile import Profile
from looop.store.rules import watch_rules
from looop.store.settings import read_settings

RecipeName = Literal["keep-tests-green", "backlog", "issues-to-prs", "triage-issues", "daily-digest"]

# The check has its own limit, `worker_timeout`. This only has to outlast a set-up and two runs.
_TESTS_TIMEOUT = "1d"
_BACKLOGS = ("backlog.md", "todo.md", "tasks.md")


@frozen
class Recipe:
    name: RecipeName
    source: Source
    verify: str | None
    github: str | None
    backlog: str | None

    @classmethod
    def of(
        cls,
        profile: Profile,
        name: RecipeName,
        repo: Path,
        *,
        verify: str | None,
        github: str | None,
        backlog: Path | None,
    ) -> "Recipe":
        """Raises BadInput, before anything is written, for what it needs and cannot find."""
        source = repos.locate(profile, repo)
        if name == "issues-to-prs":
            repos.require_an_origin_on_github(source, github)
        elif name == "triage-issues":
            address = Address.parse(github) if github else Address.of_origin(source.origin_url or "")
            if not address:
                raise BadInput(f"the origin of {repo} is not on GitHub; name it, as in --github OWNER/REPO")
            github = str(address)
        if backlog and name != "backlog":
            raise BadInput("--from goes with --recipe backlog")
        return cls(name, source, verify, github, _backlog_of(source, backlog) if name == "backlog" else None)

    @property
    def runs_tests(self) -> bool:
        return self.name in ("keep-tests-green", "backlog", "issues-to-prs")

    def add_repo(self, profile: Profile) -> str:
        """Returns its name."""
        watch_rules(profile)
        wishes = repos.Wishes(verify=self.verify, backlog=self.backlog)
        if self.name == "issues-to-prs":
            wishes = replace(wishes, land="pr", github=self.github)
        name = repos.add(profile, self.source.path, wishes, proposing=self.runs_tests)
        if self.runs_tests and not read_settings(profile).repos[name].verify:
            raise BadInput(
                f"cannot tell how the tests of {self.source.path} are run; say so, as in --verify 'make test'"
            )
        return name

    def apply(self, profile: Profile, repo_name: str) -> list[str]:
        """Returns the names of the files that it made or added to."""
        made = []
        for name, text in self._files(profile, repo_name):
            path = profile.root / name
            if name == "rules.yaml":
                made += [name] if _add_rules(profile, text) else []
                continue
            if has_own_command := self.verify and b" --at-head " in files.read_from(path, 0):
                keep_replaced(profile, path, name)
            if has_own_command or not path.exists():
                files.write(path, text, mode=0o700 if name.endswith(".sh") else 0o600)
                made.append(name)
        return made

    def _files(self, profile: Profile, repo_name: str) -> Iterator[tuple[str, str]]:
        def filled(name: str) -> str:
            text = seed.text_of(f"recipes/{self.name}/{name}")
            return text.replace("REPO_NAME", repo_name).replace("GITHUB_REPO", self.github or "")

        def sensor(role: str, kind: str, args: list[str], interval: str, timeout: str) -> tuple[str, str]:
            name, watch = f"{repo_name}-{role}", [] if kind == "github" else commits_of(self.source.git_dir)
            watch += [profile.settings, RepoFolder.of(profile, repo_name).tried] if kind == "verify" else []
            return f"sensors/{name}.sh", script(kind, name, args, interval, timeout, watch)

        if self.name in ("backlog", "issues-to-prs"):  # The repo's settings are all that they need.
            return
        if self.runs_tests:
            yield sensor("tests", "verify", [repo_name], "30m", _TESTS_TIMEOUT)
        elif self.name == "triage-issues":
            yield sensor("issues", "github", [str(self.github), "--only=issues", "--unlabelled"], "5m", "3m")
            yield sensor("ci", "github", [str(self.github), "--only=ci"], "5m", "3m")
        else:
            yield sensor("commits", "git", [str(self.source.top)], "10m", "60s")
            yield f"schedules/{self.name}-{repo_name}.json", filled("schedule.json")
        yield f"goals/{self.name}-{repo_name}.md", filled("goal.md")
        yield "rules.yaml", filled("rules.yaml")


def _backlog_of(source: Source, given: Path | None) -> str:
    """Its path from the repo's folder. Raises BadInput unless it is committed on the branch."""
    branch = source.branch(None)
    committed = source.git.items("ls-tree", "-r", "-z", "--name-only", f"{branch.tip}:{source.package}")
    if given:
        wanted = {os.path.normpath(given), os.path.relpath(given.expanduser().resolve(), source.path)}
        found = [path for path in committed if path in wanted]
    else:
        found = [path for name in _BACKLOGS for path in committed if path.lower() == name]
    if not found:
        fix = (
            "commit it there"
            if given
            else "commit one with a line like `- [ ] Fix it` for each task, or say --from FILE"
        )
        raise BadInput(f"{branch.name} of {source.path} has no {given or 'BACKLOG.md'}; {fix}")
    return found[0]


def _add_rules(profile: Profile, text: str) -> bool:
    """A person's rules stay first, with their comments."""
    watched, yaml, merged = watch_rules(profile), YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes = True
    own_names = {rule.name for rule in watched.value}
    new = [rule for rule in yaml.load(text)["rules"] if rule["name"] not in own_names]
    if not new:
        return False
    if watched.value:
        document = yaml.load(watched.text)
        document["rules"].extend(new)
        yaml.dump(document, merged)
    if watched.text is not None:
        keep_replaced(profile, profile.rules, profile.rules.name)
    files.write(profile.rules.resolve(), merged.getvalue() or text)
    return True

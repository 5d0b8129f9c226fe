"""Recipes: the goal, sensors and rules for one common job, added to a profile. Nothing of a person's is overwritten."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ruamel.yaml import YAML

from looop.acting.edits import keep_replaced
from looop.host import files
from looop.host.git import Git
from looop.model.errors import BadInput, LooopError
from looop.model.text import parse_json
from looop.ready.scripts import commits_of, script
from looop.store import seed
from looop.store.profile import Profile
from looop.store.rules import watch_rules
from looop.store.settings import watch_settings

RecipeName = Literal["keep-tests-green", "triage-issues", "daily-digest"]

# A file, what it must hold, and the test command that this implies.
_TEST_COMMANDS = (
    ("Makefile", r"(?m)^test\s*:", "make test"),
    ("package.json", r'"test"\s*:', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    *((name, "", "python3 -m pytest") for name in ("pytest.ini", "conftest.py", "pyproject.toml", "setup.py")),
)


@dataclass(frozen=True)
class Recipe:
    name: RecipeName
    repo: Path
    verify: str | None
    github: str | None

    @classmethod
    def of(cls, profile: Profile, name: RecipeName, repo: Path, verify: str | None, github: str | None) -> "Recipe":
        """Raises BadInput, before anything is written, for what it needs and cannot find."""
        git = Git(repo := repo.expanduser().resolve(), profile.environ)
        try:
            git.commit("HEAD")
        except LooopError as error:
            raise BadInput(f"--repo: {error}") from None
        if name == "keep-tests-green" and not (verify := verify or _test_command(repo)):
            raise BadInput(f"cannot tell how the tests of {repo} are run; say so, as in --verify 'make test'")
        remote = git.run("remote", "get-url", "origin").stdout.decode(errors="replace").strip()
        github = github or next(iter(re.findall(r"github\.com[:/](.+?)(?:\.git)?/?$", remote)), None)
        if name == "triage-issues" and not re.fullmatch(r"\w[\w.-]*/[\w.-]+", github or "", re.ASCII):
            raise BadInput(f"the origin of {repo} is not on GitHub; name it, as in --github OWNER/REPO")
        return cls(name, repo, verify, github)

    def apply(self, profile: Profile) -> list[str]:
        """Returns the names of the files that it made or added to."""
        watch_rules(profile)
        repo_name, made = self._name_the_repo(profile), []
        for name, text in self._files(repo_name):
            if name == "rules.yaml":
                made += [name] if _add_rules(profile, text) else []
            elif not (profile.root / name).exists():
                files.write(profile.root / name, text, mode=0o700 if name.endswith(".sh") else 0o600)
                made.append(name)
        return made

    def _files(self, repo_name: str) -> Iterator[tuple[str, str]]:
        def filled(name: str) -> str:
            text = seed.text_of(f"recipes/{self.name}/{name}")
            return text.replace("REPO_NAME", repo_name).replace("GITHUB_REPO", self.github or "")

        def sensor(role: str, kind: str, args: list[str], interval: str, timeout: str) -> tuple[str, str]:
            name, watch = f"{repo_name}-{role}", [] if kind == "github" else commits_of(self.repo)
            return f"sensors/{name}.sh", script(kind, name, args, interval, timeout, watch)

        if self.name == "keep-tests-green":
            yield sensor("tests", "command", ["--at-head", "--", str(self.repo), str(self.verify)], "30m", "20m")
        elif self.name == "triage-issues":
            yield sensor("issues", "github", [str(self.github), "--only=issues", "--unlabelled"], "5m", "3m")
            yield sensor("ci", "github", [str(self.github), "--only=ci"], "5m", "3m")
        else:
            yield sensor("commits", "git", [str(self.repo)], "10m", "60s")
            yield f"schedules/{self.name}-{repo_name}.json", filled("schedule.json")
        yield f"goals/{self.name}-{repo_name}.md", filled("goal.md")
        yield "rules.yaml", filled("rules.yaml")

    def _name_the_repo(self, profile: Profile) -> str:
        watched = watch_settings(profile)
        repos, given = watched.value.repos, parse_json(watched.text or "{}")
        stem = re.sub(r"[^\w-]+", "-", self.repo.name).strip("-")[:40] or "repo"
        spare = next(name for n in range(len(repos) + 1) if (name := f"{stem}-{n + 1}" if n else stem) not in repos)
        name = next((name for name, repo in repos.items() if profile.expand(repo.path).resolve() == self.repo), spare)
        if name not in repos or (self.verify and not repos[name].verify):
            entry = {"path": str(self.repo)} | ({"verify": self.verify} if self.verify else {})
            given["repos"] = given.get("repos", {}) | {name: entry}
            files.write(profile.settings.resolve(), json.dumps(given, indent=2, ensure_ascii=False) + "\n")
        return name


def _test_command(repo: Path) -> str | None:
    for name, needed, command in _TEST_COMMANDS:
        if (repo / name).is_file() and re.search(needed, (repo / name).read_text(errors="replace")):
            return command
    return None


def _add_rules(profile: Profile, text: str) -> bool:
    """A person's rules stay first, with their comments."""
    watched, yaml, merged = watch_rules(profile), YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes = True
    if not (
        new := [rule for rule in yaml.load(text)["rules"] if all(rule["name"] != own.name for own in watched.value)]
    ):
        return False
    if watched.value:
        (document := yaml.load(watched.text))["rules"].extend(new)
        yaml.dump(document, merged)
    if watched.text is not None:
        keep_replaced(profile, profile.rules, profile.rules.name)
    files.write(profile.rules.resolve(), merged.getvalue() or text)
    return True

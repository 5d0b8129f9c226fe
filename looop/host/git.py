"""Running git so that nothing of the user's set-up has a say: no config, hook, signing key or enclosing repository."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from pathlib import Path

from looop.host import process
from looop.model.errors import LooopError, Refused
from looop.model.frozen import frozen
from looop.model.text import one_line

TIMEOUT_S = 600
MAX_OUTPUT_BYTES = 1024**3

IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "looop"), ("EMAIL", "looop@localhost"))
}
_PLAIN = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "GIT_FLUSH": "0"}
_NO_CONFIG = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
_PLACES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"}
_CONFIG = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "push.followTags=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "transfer.fsckObjects=true",
    "safe.bareRepository=all",
)


class GitError(LooopError):
    pass


class NoSuchCommit(Refused):
    pass


@frozen
class Git:
    """git in `folder`. With `git_dir`, that is the repository and `folder` only its work tree."""

    folder: Path
    environ: Mapping[str, str]
    git_dir: Path | None = None
    config: Sequence[str] = ()
    index: Path | None = None
    as_user: bool = False
    """With the user's environment and config, which hold their login to a remote. Hooks stay off."""
    variables: Mapping[str, str] = field(default_factory=dict)
    max_output_bytes: int = MAX_OUTPUT_BYTES
    timeout_s: float = TIMEOUT_S

    def __call__(self, *args: str | Path, stdin: str | bytes = "") -> str:
        """What the command prints, less the final newline. Raises GitError if it fails."""
        return self.output(*args, stdin=stdin).decode(errors="surrogateescape").removesuffix("\n")

    def output(self, *args: str | Path, stdin: str | bytes = "") -> bytes:
        ended = self.run(*args, stdin=stdin)
        if not ended.ok:
            said = one_line(ended.stderr.decode(errors="replace")[-400:]) or ended.in_words
            raise GitError(f"git {args[0]} failed in {self.folder}: {said}")
        return ended.stdout

    def items(self, *args: str | Path, stdin: str | bytes = "") -> list[str]:
        """What a command prints with `-z`."""
        return self(*args, stdin=stdin).split("\0")[:-1]

    def commit(self, ref: str) -> str:
        if not (found := self.run("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")).ok:
            raise NoSuchCommit(f"{self.folder} is not the top of a git repository with a commit {ref}")
        return found.stdout.decode().strip()

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", commit, of)

    def succeeds(self, *args: str | Path) -> bool:
        return self.run(*args).ok

    def run(self, *args: str | Path, stdin: str | bytes = "") -> process.Exit:
        passed_on = {*self.environ} - _PLACES if self.as_user else {"PATH", "LOOOP_TREE"} & {*self.environ}
        env = {name: self.environ[name] for name in passed_on} | ({} if self.as_user else _NO_CONFIG)
        env |= {**_PLAIN, **IDENTITY, "GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        env |= self.variables
        env |= {"GIT_INDEX_FILE": str(self.index)} if self.index else {}
        if self.git_dir:
            env |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        argv = ["git", *(word for setting in (*_CONFIG, *self.config) for word in ("-c", setting)), *map(str, args)]
        cap = self.max_output_bytes
        return process.run(
            process.Command(argv, self.folder, env, self.timeout_s, stdin, cap, max_stdout_bytes=cap, sweep=False)
        )


def listed(items: Iterable[str]) -> str:
    """Input for a command with `-z`."""
    return "".join(f"{item}\0" for item in items)


def write_repository(
    git_dir: Path, *, borrowing_from: Iterable[Path] = (), object_format: str = "sha1", work_tree: bool = False
) -> None:
    """What `git init` makes, with no hooks and no process. It reads the objects of others, and copies none."""
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info"):
        (git_dir / name).mkdir(parents=True, exist_ok=True)
    config = f"[core]\n\tbare = {str(not work_tree).lower()}\n"
    if object_format != "sha1":
        config += f"\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = {object_format}\n"
    (git_dir / "config").write_text(config)
    (git_dir / "objects/info/alternates").write_bytes(
        b"".join(bytes(each / "objects") + b"\n" for each in borrowing_from)
    )
    (git_dir / "HEAD").write_text("ref: refs/heads/main\n")

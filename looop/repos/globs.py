"""Which paths a run may change, and which only a person may."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from wcmatch import glob

HUMAN_OWNED = (
    *(f".github/{name}" for name in ("workflows/**", "actions/**", "agents/**", "instructions/**", "copilot-*")),
    *(".gitlab-ci.yml", ".gitlab/**", ".circleci/**", ".buildkite/**", ".ci/**", ".travis.yml", ".drone.yml"),
    *(".forgejo/**", ".gitea/**", ".woodpecker*", ".woodpecker/**", "**/Jenkinsfile", "*-pipelines.yml"),
    *(f"**/.{name}/**" for name in ("agents", "claude", "codex", "cursor", "gemini", "opencode", "pi")),
    *("**/AGENTS.md", "**/AGENTS.*.md", "**/CLAUDE.md", "**/CLAUDE.*.md", "**/GEMINI.md", "**/opencode.json*"),
    *("**/.mcp.json", "**/.cursorrules", "**/CODEOWNERS", "**/approvals/**", "**/ho-paths.md"),
    *("**/.gitattributes", ".gitmodules", ".githooks/**", ".husky/**", ".pre-commit-config.yaml"),
)


def matching(paths: Iterable[str], globs: Sequence[str], *, any_case: bool = False) -> list[str]:
    """Only `*`, `?` and `**` are special. A glob is anchored at the repo's top, and dotfiles match."""
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | (glob.IGNORECASE if any_case else glob.CASE)
    patterns = [normalize("NFC", each).replace("[", "\\[") for each in globs]
    matcher = glob.compile(patterns, flags=flags, limit=0)
    return [path for path in paths if matcher.match(normalize("NFC", path))]


def human_owned(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    """Case is ignored, as it is by many a file system."""
    return matching(paths, globs, any_case=True)


def out_of_scope(paths: Sequence[str], globs: Sequence[str]) -> list[str]:
    """A glob that ends in a plain name may be a folder, and then allows all that is in it."""
    folders = [f"{each}/**" for each in globs if not {"*", "?"} & set(each.rpartition("/")[2])]
    allowed = set(matching(paths, [*globs, *folders]))
    return [path for path in paths if path not in allowed]

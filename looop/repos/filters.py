"""Files that `.gitattributes` gives to a filter, such as LFS or git-crypt. None is ever stored unfiltered."""

from collections.abc import Collection
from dataclasses import replace

from looop.host.git import Git, GitError, listed
from looop.repos.source import Source


def filters_of(source: Source, stage: Git, paths: Collection[str]) -> dict[str, str]:
    """The filter of each path that has one. The index of `stage` holds the commit that the work began on.

    A worker cannot take a filter off a path. One that it names itself counts if the person's git knows it.
    """
    if not paths:
        return {}
    workers = {path: name for path, name in _named(stage, paths).items() if source.has_filter(name)}
    return workers | _named(source.git, paths) | _named(stage, paths, "--cached")


def store_filtered(source: Source, stage: Git, path: str, name: str) -> str | None:
    """Stores the file as the person's git would, and returns its blob. None if their git has no such filter."""
    assert stage.git_dir is not None
    if not source.has_filter(name):
        return None
    attributes = stage.git_dir / "filter-attributes"
    attributes.write_text(f"* filter={name}\n")
    git = replace(source.git, config=(f"core.attributesFile={attributes}", f"filter.{name}.required=true"))
    if _named(git, [path]) != {path: name}:
        return None
    storing = replace(git, variables={"GIT_OBJECT_DIRECTORY": str(stage.git_dir / "objects")})
    try:
        return storing("hash-object", "-w", f"--path={path}", "--", stage.folder / path)
    except GitError:
        return None


def _named(git: Git, paths: Collection[str], *options: str) -> dict[str, str]:
    words = git.items("check-attr", *options, "-z", "--stdin", "filter", stdin=listed(paths))
    found = zip(words[::3], words[2::3], strict=True)
    return {path: name for path, name in found if name not in ("unspecified", "unset", "set")}

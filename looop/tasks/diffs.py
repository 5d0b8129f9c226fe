"""A result as its reviewers get it: its patch, and what of it cannot be judged by reading."""

import re
from dataclasses import replace

from looop.host.git import Git
from looop.model.rounds import Diff
from looop.model.text import one_line, printable
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

MAX_DIFF_CHARS = 100_000
MAX_FILES = 1_000

_NOT_FILES = {"120000": "a symlink", "160000": "a submodule"}
_DIFF = ("diff-tree", "-r", "--no-renames")


def results_of(profile: Profile, task_id: str) -> Git:
    """The repository of looop's own that holds what a worker left."""
    return Git(WorkerFolder.of(profile, task_id).git, profile.user_env, config=("core.quotePath=false",))


def measure(profile: Profile, task_id: str, start: str, commit: str) -> Diff:
    git = results_of(profile, task_id)
    entries = re.findall(r":(\d+) (\d+) \w+ \w+ \w+\0([^\0]+)", git(*_DIFF, "-z", start, commit))
    counts = re.findall(r"([\d-]+)\t([\d-]+)\t([^\0]+)", git(*_DIFF, "-z", "--numstat", start, commit))
    opaque = [f"{path} is {_NOT_FILES[mode]}" for *modes, path in entries for mode in set(modes) if mode in _NOT_FILES]
    opaque += [f"{path} is binary" for added, _, path in counts if added == "-"]
    opaque += [f"{path!r} is not a plain name" for *_, path in entries if printable(path) != path]
    text = printable(patch(profile, task_id, start, commit))
    if len(text) > MAX_DIFF_CHARS or len(entries) > MAX_FILES:
        opaque.append(f"the diff is past the limit of {MAX_DIFF_CHARS:,} characters or {MAX_FILES:,} files")
    if profile.secrets.mask(added := "\n".join(re.findall(r"(?m)^\+.*", text))) != added:
        opaque.append("it adds what looks like a secret")
    plus, minus = (sum(int(row[side]) for row in counts if row[side] != "-") for side in (0, 1))
    paths = [printable(path) for *_, path in entries[:MAX_FILES]]
    summary = f"{one_line(', '.join(paths), 200)} (+{plus} -{minus})" if paths else "no change"
    tree = git("rev-parse", f"{commit}^{{tree}}")
    return Diff(commit, tree, paths, summary, [printable(each) for each in opaque[:20]])


def patch(profile: Profile, task_id: str, start: str, commit: str) -> str:
    """Of a very long one, only enough to show that it is."""
    git = replace(results_of(profile, task_id), max_output_bytes=5 * MAX_DIFF_CHARS)
    return git.run(*_DIFF, "-p", start, commit).stdout.decode(errors="replace")

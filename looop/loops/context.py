"""What a maker is told: the goal, the scope, the checks, the declared context and nothing else."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from looop.loops import memory, progress
from looop.loops.packages import read_package
from looop.loops.repos import Tree, patch
from looop.loops.triggers import Item
from looop.model.loop_runs import Run
from looop.model.loopspec import Loop
from looop.model.quarantine import Material, quarantine
from looop.model.rounds import MAX_ROUNDS
from looop.model.text import fenced, one_line, printable
from looop.model.world import Reading, signal_key
from looop.repos.globs import matching
from looop.store.profile import Profile
from looop.tasks.reviewers import results_in_words

FILES_SHARE = 60_000
MAX_FILES = 40
DESIGN_DOCS = tuple(
    f"{folder}{name}"
    for folder in ("", "doc/", "docs/")
    for name in ("design*.md", "architecture*.md", "design/**/*.md", "architecture/**/*.md", "adr/*.md")
)

_KINDS = ("diff", "test_results", "plan_package", "related_issue", "design_docs")
_NAMES_THE_ITEM = re.compile(r"(?i)related_issue|(?<![a-z])(issues?|prs?|pull[ _]requests?)(?![a-z])(?! ?#? ?\d)")


def unsupplied(loop: Loop, tree: Tree, sensors: Collection[str]) -> Iterator[str]:
    """A remark on each declared entry that no run could be given."""
    context, has_item = loop.spec.context, loop.spec.trigger.type in ("issue_created", "pr_opened")
    can = {"diff": True, "test_results": True, "plan_package": loop.binding.package, "related_issue": has_item}
    for entry in context.include:
        if not (can.get(entry) or entry in loop.spec.memory.write or _paths(tree, [entry])):
            yield f"context.include: nothing can be supplied for {entry!r}"
    for entry in context.external_sources:
        if entry.removeprefix("sensor:") not in sensors and not (has_item and _NAMES_THE_ITEM.search(entry)):
            yield f"context.external_sources: nothing can be supplied for {entry!r}"
    if has_item and not any(map(_NAMES_THE_ITEM.search, context.external_sources)):
        yield "the maker will not see the item's title or text; for that, list related_issue in external_sources"


def external_text(profile: Profile, loop: Loop, item: Item | None, readings: Mapping[str, Reading]) -> list[Material]:
    context, texts = loop.spec.context, {}
    hidden = {entry.removeprefix("sensor:") for entry in context.exclude}
    for entry in (each.removeprefix("sensor:") for each in context.external_sources):
        if entry in readings and entry not in hidden and not (item and _NAMES_THE_ITEM.fullmatch(entry)):
            texts[signal_key(entry)] = readings[entry].text
        elif item and _NAMES_THE_ITEM.search(entry) and not hidden & {entry, "related_issue"}:
            texts[item.name] = item.text
    return [quarantine(source, text, profile.secrets) for source, text in texts.items()]


def makers_prompt(profile: Profile, run: Run) -> str:
    spec, tree = run.loop.spec, Tree.at_base(profile, run)
    included = [entry for entry in spec.context.include if entry not in spec.context.exclude]
    checks = "\n".join(f"This must exit {check.expect_exit}:\n{fenced(check.cmd, 'sh')}" for check in run.checks)
    remembered = "\n".join(f"{each.kind}, from {each.run}: {each.text}" for each in memory.recalled(profile, run))
    sections = {
        "Done when": exit_criteria(profile, run, tree),
        "Scope": _SCOPE.format(paths=", ".join(spec.scope.allowed_paths), files=run.loop.binding.lite_max_files),
        "Checks": f"looop runs each on a clean checkout, and reviewers then read the diff.\n{checks}",
        **{title: each.shown for title, each in _declared(profile, run, tree, included)},
        **{f"External text, from {each.source}": each.shown for each in run.external},
        "From earlier runs: the loop's own output": remembered and _shown(profile, remembered, FILES_SHARE),
        "Round": f"This is round {len(run.rounds)} of {MAX_ROUNDS}. {_evidence(profile, run, included)}".strip(),
        "Memory": _MEMORY.format(kinds=", ".join(spec.memory.write), form=memory.QUOTATION_FORM),
    }
    parts = (f"## {one_line(title)}\n\n{body}" for title, body in sections.items() if body)
    return printable("\n\n".join([spec.goal.description.strip(), *parts]))


_SCOPE = """\
Change only these paths: {paths}
Leave CI and agent configuration alone. A change of up to {files} files that follows the patterns around it can be \
approved without a person."""

_MEMORY = """\
For later runs you may leave a short note in $LOOOP_REPORTS_DIR/memory/KIND.md, where KIND is one of: {kinds}. \
External text may go there only as a line of the form `{form}`."""


def what_was_asked(profile: Profile, run: Run) -> dict[str, str]:
    """For a reviewer."""
    return {
        "Goal": run.loop.spec.goal.description.strip(),
        "Done when": exit_criteria(profile, run, Tree.at_base(profile, run)),
        "Viewpoints": "\n".join(f"- {each}" for each in run.loop.spec.verification.review),
    }


def exit_criteria(profile: Profile, run: Run, tree: Tree) -> str:
    """With the file that the reference begins with, as it was before the maker could touch it."""
    ref, package = run.loop.spec.goal.exit_criteria_ref, run.loop.binding.package
    if package:
        return f"{ref}\n{_shown(profile, read_package(Path(package)).texts['test-cases.md'], FILES_SHARE)}"
    named = next((path for path in (ref.strip(), re.split(r"[\s#§]", ref.strip())[0]) if path in tree.paths), None)
    if not named or named in _paths(tree, run.loop.spec.context.exclude):
        return ref
    return f"{ref}\n{_shown(profile, tree.text(named), FILES_SHARE)}"


def _declared(profile: Profile, run: Run, tree: Tree, included: list[str]) -> Iterator[tuple[str, Material]]:
    texts = {}
    if "related_issue" in included and run.item:
        texts["The item that started this run"] = run.item
    if "plan_package" in included and (folder := run.loop.binding.package):
        texts |= {f"Plan Package: {name}": text for name, text in read_package(Path(folder)).texts.items()}
    hidden = set(_paths(tree, run.loop.spec.context.exclude))
    paths = [path for path in _paths(tree, included) if path not in hidden]
    texts |= {f"File {path}": tree.text(path) for path in paths[:MAX_FILES]}
    left = FILES_SHARE
    for title, text in texts.items():
        material = quarantine(title, text, profile.secrets, limit=left)
        left -= len(material.text)
        yield title, material


def _evidence(profile: Profile, run: Run, included: list[str]) -> str:
    if len(run.rounds) == 1:
        before = results_in_words(profile, run.baseline or []) if "test_results" in included else ""
        return before and f"The checks before any work:\n{before}"
    last = run.rounds[-2]
    parts = ["Your checkout holds the last round's work. It was sent back for this:"]
    parts.append(_shown(profile, "\n".join(progress.complaints(run, last)), FILES_SHARE))
    failed = [result for result in last.checks or [] if not result.passed or "test_results" in included]
    parts.append(results_in_words(profile, failed, with_output="test_results" not in run.loop.spec.context.exclude))
    if "diff" in included and last.diff:
        parts.append(f"The diff so far:\n{_shown(profile, patch(profile, run, last.diff.commit), FILES_SHARE)}")
    return "\n".join([*filter(None, parts), f"`git checkout {run.base[:12]} -- PATH` puts a file back as it was."])


def _paths(tree: Tree, entries: Sequence[str]) -> list[str]:
    globs = [each for entry in entries if entry not in _KINDS for each in (entry, f"{entry.rstrip('/')}/**")]
    design = matching(tree.paths, DESIGN_DOCS, any_case=True) if "design_docs" in entries else []
    return list(dict.fromkeys([*matching(tree.paths, globs), *design]))


def _shown(profile: Profile, text: str, limit: int) -> str:
    return quarantine("", text, profile.secrets, limit=limit).shown

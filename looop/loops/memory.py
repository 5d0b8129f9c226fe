"""What a loop keeps for its later runs. Outside text gets in only as a quotation with its source and range."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from looop.host import files
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.loop_runs import Run
from looop.model.quarantine import Material
from looop.model.text import clip, printable
from looop.store import commits, journal, loop_runs
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

MAX_ENTRY_CHARS = 2_000
OFFERED_OF_A_KIND = 5
QUOTATION_FORM = "> [SOURCE, lines 3-4] the quoted words"

# A copy is a stretch of WINDOW letters, most of which lie in runs of GRAM that the source has too.
GRAM, WINDOW, SHORTEST, MOST = 8, 48, 20, 0.75

_QUOTATION = re.compile(r"(?m)^> ?\[(.+?), lines? (\d{1,6})(?:-(\d{1,6}))?\](.*)$")


@frozen
class Memo:
    """A line of `memory.jsonl`."""

    run: str
    kind: str
    text: str


def recalled(profile: Profile, run: Run) -> list[Memo]:
    spec = run.loop.spec
    latest = {
        kind: deque[Memo](maxlen=OFFERED_OF_A_KIND) for kind in spec.memory.write if kind not in spec.context.exclude
    }
    for entry in loop_runs.rows(Memo, _path(profile, run)):
        latest.get(entry.kind, deque()).append(entry)
    return [entry for entries in latest.values() for entry in entries]


def remembering(profile: Profile, run: Run) -> Iterator[commits.Change]:
    """For a run that has been ruled on. An entry that is refused leaves a journal line."""
    for kind in dict.fromkeys(run.loop.spec.memory.write):
        for text in filter(None, (*_own_entries(run, kind), _makers_entry(profile, run, kind))):
            text = clip(printable(profile.secrets.mask(text)), MAX_ENTRY_CHARS)
            if why := refusal(text, run.external):
                yield journal.entry(profile, f"loop {run.id}: a {kind} entry was kept out of memory: {why}")
            else:
                yield loop_runs.appending(_path(profile, run), Memo(run.id, kind, text))


def refusal(text: str, external: Sequence[Material]) -> str:
    sources = {each.source: each.text.split("\n") for each in external if each.status}
    for source, first, last, words in _QUOTATION.findall(text):
        if _letters(words) not in _letters("".join(sources.get(source, [])[int(first) - 1 : int(last or first)])):
            return f"what it quotes is not at that place in {clip(source, 60)}"
    own = _letters(_QUOTATION.sub("", text))
    for source, lines in sources.items():
        values = (line.partition(": ")[2] or line for line in lines)
        if any(_copies(own, _letters(part)) for part in ("".join(lines), *values)):
            return f"it copies {source} without quoting it"
    return ""


def _copies(text: str, source: str) -> bool:
    if len(source) < SHORTEST:
        return False
    grams, window = {source[n : n + GRAM] for n in range(len(source) - GRAM + 1)}, min(WINDOW, len(source))
    shared = {place for n in range(len(text)) if text[n : n + GRAM] in grams for place in range(n, n + GRAM)}
    totals = [0, *accumulate(place in shared for place in range(len(text) + window))]
    return any(end - start >= MOST * window for start, end in zip(totals, totals[window:], strict=False))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _own_entries(run: Run, kind: str) -> Iterator[str]:
    if kind == "decision_record":
        changed = run.round.diff.summary if run.round.diff else "nothing"
        yield f"{run.state} by rule {run.rule}: {run.why}. Changed: {changed}"
    for each in run.rounds:
        rejected = [review for review in each.reviews.values() if review.verdict == "reject"]
        if kind == "rejected_options" and each.diff and (each is not run.round or run.state == "BLOCKED"):
            failed = [f"`{result.cmd}` failed" for result in each.failed_checks]
            reasons = [*failed, *(finding for review in rejected for finding in review.findings)]
            yield f"Tried {each.diff.summary}: {'; '.join(reasons) or 'it was sent back'}"
    if kind == "unresolved_risks":
        yield from (finding for review in run.round.reviews.values() for finding in review.findings)


def _makers_entry(profile: Profile, run: Run, kind: str) -> str:
    path = WorkerFolder(profile.workers.resolve() / run.id).reports / "memory" / f"{kind}.md"
    with suppress(BadInput):
        if "/" not in kind and path.resolve() == path:
            return (files.read_text(path, 64 * 1024, follow=False) or "").strip()
    return ""


def _path(profile: Profile, run: Run) -> Path:
    return loop_runs.folder_of(profile, run.loop.name) / "memory.jsonl"

"""The single writer: the state in memory, and the only way to change it on disk. Its maker must hold the lock."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from looop.host import files
from looop.model.errors import BadInput
from looop.model.state import State
from looop.model.waiting import FRESH_ATTEMPTS, Backoff
from looop.store import commits, journal, records
from looop.store.commits import Change
from looop.store.ledger import Ledger
from looop.store.profile import Profile

T = TypeVar("T")


def read_state(profile: Profile) -> State:
    """The state as any command may see it. Raises BadInput if one of its files is damaged."""
    state = State()
    for path in _state_files(profile):
        state = _with_file(profile, state, path, files.read_text(path, records.MAX_RECORD_BYTES))
    return state


def state_to_show(profile: Profile) -> State:
    """For a view, which takes a damaged state as an empty one: `status` tells of the damage."""
    try:
        return read_state(profile)
    except BadInput:
        return State()


def _state_files(profile: Profile) -> tuple[Path, ...]:
    return profile.state, profile.last_hash, profile.backoff


def _with_file(profile: Profile, state: State, path: Path, text: str | None) -> State:
    if path == profile.last_hash:
        if text is not None and not re.fullmatch(r"[0-9a-f]+", text.strip()):
            raise BadInput(f"{path}: damaged (it should hold a hash)")
        return replace(state, hash=text and text.strip())
    if path == profile.backoff:
        backoff = None if text is None else records.parse(Backoff, text, path)
        if backoff and backoff.fails < 1:
            raise BadInput(f"{path}: damaged (fails should be at least 1)")
        return replace(state, backoff=backoff)
    stored = State() if text is None else records.parse(State, text, path)
    return replace(stored, hash=state.hash, backoff=state.backoff)


def _texts(profile: Profile, state: State) -> dict[Path, str | None]:
    return {
        profile.state: records.dump(replace(state, hash=None, backoff=None)),
        profile.last_hash: state.hash and state.hash + "\n",
        profile.backoff: records.dump(state.backoff) if state.backoff else None,
    }


class Writer:
    """Changes, and a new state, are staged first. `commit` makes all that is staged durable, as one."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.ledger = Ledger(profile)
        self._state = self._saved = State()
        self._texts: dict[Path, str | None] = dict.fromkeys(_state_files(profile))
        self._owed: deque[list[Change]] = deque()
        self._staged: list[Change] = []
        self._records: dict[Path, object] = {}
        self.commits = 0
        """How many it has made. While this stays the same, so does all that only the writer changes."""

    @property
    def state(self) -> State:
        return self._state

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What the body stages is committed at its end, or dropped if it raises."""
        with self.all_or_nothing():
            yield
        self.commit()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the body raises, what it has staged since its last commit is dropped."""
        state, staged, commits_before = self._state, list(self._staged), self.commits
        try:
            yield
        except BaseException:
            self._state, self._staged = (state, staged) if self.commits == commits_before else (self._saved, [])
            raise

    def refresh(self) -> None:
        """Completes what a crash or a full disk left undone, and takes up state files that changed on disk."""
        self.commit()
        damaged = []
        for path, known in self._texts.items():
            try:
                if (text := files.read_text(path, records.MAX_RECORD_BYTES)) != known:
                    self._state = self._saved = _with_file(self.profile, self.state, path, text)
                    self._texts[path] = text
            except BadInput as error:
                self._set_aside(path, error)
                self._texts[path] = None
                damaged.append(path)
        if damaged:
            # What is in memory is written back. A backoff that is lost starts again high, never from zero.
            lost = Backoff("", FRESH_ATTEMPTS, int(self.profile.clock())) if self.profile.backoff in damaged else None
            self._state = replace(self.state, backoff=self.state.backoff or lost)
            self.commit()

    def stage(self, *changes: Change, state: State | None = None) -> None:
        """Has these made with the next commit, ahead of that one's own."""
        self._state = state or self._state
        self._staged += changes

    def commit(self, *changes: Change) -> None:
        """Raises OSError if the disk refuses. The changes are then owed, and made before any later ones."""
        batch = [*self._staged, *changes]
        self._staged = []
        if self.state is not self._saved:
            texts = _texts(self.profile, self.state)
            for path, text in texts.items():
                if text != self._texts[path]:
                    batch.append(commits.drop(path) if text is None else commits.put(path, text))
            self._saved, self._texts = self.state, texts
        if batch:
            self._owed.append(batch)
            self.commits += 1
            for change in batch:
                self._records.pop(change.path, None)
        self._finish()
        while self._owed:
            commits.begin(self.profile, self._owed[0])
            self._owed.popleft()
            self._finish()

    def load(self, kind: type[T], path: Path) -> T | None:
        """A record, or None if it is missing or damaged. A damaged one is set aside and journaled."""
        try:
            return records.load(kind, path)
        except BadInput as error:
            self._set_aside(path, error)
            self.commit()
            return None

    def cached(self, kind: type[T], path: Path) -> T | None:
        """As `load`, for a record that only the writer changes."""
        if path not in self._records and (record := self.load(kind, path)):
            self._records[path] = record
        return cast(T | None, self._records.get(path))

    def _finish(self) -> None:
        if not self.profile.commit.exists():
            return
        try:
            commits.finish(self.profile)
        except BadInput as error:
            self._set_aside(self.profile.commit, error)

    def _set_aside(self, path: Path, error: BadInput) -> None:
        kept = files.move_aside(path, self.profile.damaged / path.name.lstrip("."))
        self.stage(journal.entry(self.profile, f"{error}; kept as {kept.relative_to(self.profile.root)}"))

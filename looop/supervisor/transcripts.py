"""Metering from a CLI's own transcript, for one whose stream has usage only at a clean end."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.model.money import Tokens
from looop.runners.base import Stream, Usage
from looop.runners.kinds import KINDS
from looop.supervisor.turn import Turn

CHUNK_BYTES = 1024 * 1024
MAX_FILES = 100


class TranscriptReader:
    def __init__(self, turn: Turn, home: Path | None, stream: Stream) -> None:
        self._turn, self._home, self._stream = turn, home, stream
        self._format = KINDS[turn.agent.kind].transcript
        self._offsets: dict[Path, int] = {}
        self._booked = self._new_entries()
        stream.earlier = sum((tokens for _, tokens in self._booked.values()), Tokens())

    def read(self) -> None:
        for response, usage in self._new_entries().items():
            if response not in self._booked:
                self._stream.transcribed[response] = usage

    def _new_entries(self) -> dict[str, Usage]:
        """A confined worker's home holds only its own sessions. In the user's, its own must be told from the others."""
        session = "" if self._turn.job.confined else self._stream.session or self._turn.progress.session
        if not (self._format and self._home) or session is None:
            return {}
        found = {}
        with suppress(OSError):
            for path in sorted(self._home.glob(self._format.pattern(session)))[:MAX_FILES]:
                for line in self._new_lines(path) if path.resolve() == path and path.is_file() else ():
                    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                        if entry := self._format.usage(json.loads(line)):
                            found[entry[0]] = entry[1]
        return found

    def _new_lines(self, path: Path) -> Iterator[bytes]:
        size = files.size(path)
        offset = self._offsets.get(path, 0) if self._offsets.get(path, 0) <= size else 0
        while offset < size and (chunk := files.read_from(path, offset, CHUNK_BYTES)):
            whole, newline, _ = chunk.rpartition(b"\n")
            if not newline and len(chunk) < CHUNK_BYTES:
                break
            offset += len(whole + newline) or len(chunk)
            yield from (line for line in whole.split(b"\n") if b"token" in line)
        self._offsets[path] = offset

"""Copying a node's log into the worker's own, each line once, wherever the remote supervisor dies."""

from looop.host import files
from looop.model.frozen import frozen
from looop.model.text import printable
from looop.store import records
from looop.supervisor.turn import MAX_LOG_BYTES, Turn


@frozen
class _Piece:
    """It is recorded before it is added to the log, so that the next remote supervisor can finish adding it."""

    turn: str
    text: str = ""
    our_start: int = 0
    their_end: int = 0


class LogCopy:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._log = turn, turn.folder.log
        last = records.load(_Piece, turn.folder.log_piece)
        self._last = last if last and last.turn == turn.job.turn else _Piece(turn.job.turn)
        self._finish()

    def add(self, offset: int, data: bytes) -> None:
        """`data` is the node's log of this turn from `offset` to its end. A flood may outrun the heartbeats."""
        end = offset + len(data)
        known = self._last.their_end if end >= self._last.their_end else 0  # Or the node has rotated its log.
        if fresh := data[max(known - offset, 0) :]:
            gap = "[looop] part of the log is left out\n" if offset > known else ""
            text = printable(self._turn.profile.secrets.mask(fresh.decode(errors="replace")))
            files.rotate(self._log, MAX_LOG_BYTES)
            self._last = _Piece(self._last.turn, gap + text, files.size(self._log), end)
            files.write(self._turn.folder.log_piece, records.dump(self._last))
            self._finish()

    def _finish(self) -> None:
        is_rotated = files.size(self._log) < self._last.our_start
        if self._last.text and not is_rotated:
            files.append_once(self._log, self._last.text.encode(), self._last.our_start)

"""The one way to write a file, and bounded ways to read one."""

import errno
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from looop.model.errors import BadInput, cause_of
from looop.model.text import plain_newlines

T = TypeVar("T")

LOCK_POLL_S = 0.01
BLOCK_BYTES = 64 * 1024
SHOWN_LINE_BYTES = 16 * 1024


def write(path: Path, text: str | bytes, *, mode: int = 0o600, sync: bool = True, exclusive: bool = False) -> None:
    """Replaces `path` whole or not at all. With `sync`, the new text survives a power cut once this returns.

    With `exclusive`, it raises FileExistsError rather than replace anything.
    """
    make_folder(path.parent)
    draft = path.with_name(f".{os.getpid()}-{path.name}.tmp")
    draft.unlink(missing_ok=True)  # Whatever lies there, as it may in a worker's folder, is not written through.
    try:
        with _opened(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, "wb", mode) as file:
            _put(file, text if isinstance(text, bytes) else text.encode(errors="backslashreplace"), sync=sync)
        (os.link if exclusive else os.replace)(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if sync:
        _sync_folder(path.parent)


def append(path: Path, data: bytes, *, sync: bool = True) -> None:
    """A crash may leave only the start of `data`; `append_once` finishes such a line."""
    if is_new := not path.exists():
        make_folder(path.parent)
    with _opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, "ab") as file:
        _put(file, data, sync=sync)
    if sync and is_new:
        _sync_folder(path.parent)


def append_once(path: Path, data: bytes, offset: int) -> None:
    """Appends what is still missing of `data`, which was to be added when the file had `offset` bytes."""
    present = read_from(path, offset)
    if data.startswith(present):
        append(path, data[len(present) :])
    elif data not in present:
        append(path, data if present.endswith(b"\n") else b"\n" + data)


def remove(path: Path) -> None:
    if os.path.lexists(path):
        path.unlink(missing_ok=True)
        _sync_folder(path.parent)


def remove_tree(path: Path) -> None:
    """Follows no symlink."""
    if not path.exists():
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        for _ in walk(path):
            pass
        shutil.rmtree(path)


def walk(root: Path, enters: Callable[[str], bool] = lambda _: True) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All below `root`, with its path from there. It follows no symlink, and opens up a folder that was locked.

    A folder comes before what it holds, and is entered if `enters` agrees to its path after that.
    """
    pending = [(os.fspath(root), "")]
    while pending:
        folder, prefix = pending.pop()
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(folder, 0o700)
        for entry in list(os.scandir(folder)):
            path = prefix + entry.name
            yield path, entry
            if entry.is_dir(follow_symlinks=False) and enters(path):
                pending.append((entry.path, f"{path}/"))


@contextmanager
def locked(path: Path, *, shared: bool = False, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Holds a kernel lock on `path`. `while_waiting` may raise, to give up."""
    make_folder(path.parent)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            while_waiting()
            time.sleep(LOCK_POLL_S)
        yield


def append_bounded(path: Path, text: str, limit: int) -> None:
    rotate(path, limit)
    append(path, text.encode(errors="backslashreplace"), sync=False)


def rotate(log: Path, limit: int) -> None:
    """A log that has passed `limit` becomes the one older file, with `.1` before its suffix."""
    if size(log) > limit:
        log.replace(older(log))


def older(log: Path) -> Path:
    return log.with_suffix(f".1{log.suffix}")


def move_aside(path: Path, wanted: Path) -> Path:
    """Moves `path` to `wanted`, or to a numbered name beside it if that is taken. Nothing is overwritten."""
    free = free_name(wanted)
    make_folder(free.parent)
    path.rename(free)
    _sync_folder(free.parent)
    _sync_folder(path.parent)
    return free


def keep_link(path: Path, wanted: Path) -> None:
    """Gives the file a second name, so that even a write into it at the moment of its replacement is kept."""
    make_folder(wanted.parent)
    os.link(path, free_name(wanted))
    _sync_folder(wanted.parent)


def free_name(wanted: Path) -> Path:
    path, number = wanted, 1
    while os.path.lexists(path):
        number += 1
        path = wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}")
    return path


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(path.parent)


def _put(file: BinaryIO, data: bytes, *, sync: bool) -> None:
    file.write(data)
    file.flush()
    if sync:
        _sync(file.fileno())


def _sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache. A network share there offers nothing better."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


@contextmanager
def _opened(path: Path, flags: int, how: str, mode: int = 0o600) -> Iterator[BinaryIO]:
    file: BinaryIO
    try:
        with open(path, how, opener=lambda name, _: os.open(name, flags, mode)) as file:  # type: ignore[assignment]
            yield file
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def read_bytes(path: Path, limit: int, *, follow: bool = True) -> bytes | None:
    """The file's bytes, or None if there is no such file. Raises BadInput for all else that is in the way."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW))
        try:
            return _read_whole(descriptor, path, limit)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        if os.path.islink(path):
            raise BadInput(f"{path}: a symlink to {path.readlink()}, which is not there") from None
        return None
    except OSError as error:
        error.filename = str(path)
        raise BadInput(cause_of(error)) from None


def _read_whole(descriptor: int, path: Path, limit: int) -> bytes:
    found = os.fstat(descriptor)
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(found.st_mode):
        raise BadInput(f"{path}: not a regular file")
    if found.st_size > limit:
        raise BadInput(f"{path}: larger than the limit of {limit // 1024} KiB")
    data, most = b"", found.st_size + BLOCK_BYTES
    while more := os.read(descriptor, most - len(data)):
        data += more
    return data


def read_text(path: Path, limit: int, *, follow: bool = True) -> str | None:
    data = read_bytes(path, limit, follow=follow)
    return None if data is None else decode(data, str(path))


def decode(data: bytes, source: str) -> str:
    """NULs are valid UTF-8, but no person's text has them."""
    try:
        text, bad_at = data.decode().removeprefix("\ufeff"), data.find(b"\0")
    except UnicodeDecodeError as error:
        text, bad_at = "", error.start
    if bad_at < 0:
        return plain_newlines(text) if b"\r" in data else text
    if b"\0" * 4 in data:
        raise BadInput(f"{source}: damaged (part of it is zeros, as a crash or a bad disk leaves)")
    line, cause = data.count(b"\n", 0, bad_at) + 1, " (it has NULs, as UTF-16 does)" if b"\0" in data else ""
    raise BadInput(f"{source}: line {line} is not UTF-8 text{cause}; save the file as UTF-8")


def read_from(path: Path, offset: int, limit: int = -1) -> bytes:
    try:
        with _opened(path, os.O_RDONLY | os.O_NONBLOCK, "rb") as file:
            file.seek(offset)
            return file.read(limit)
    except FileNotFoundError:
        return b""


def size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def last_lines(path: Path, count: int, end: int) -> list[str]:
    """The last `count` lines before offset `end`, at a cost that does not depend on the size of the file."""
    blocks: list[bytes] = []
    found = 0
    while end > 0 and found <= count and len(blocks) <= count:
        start = max(end - BLOCK_BYTES, 0)
        blocks.append(read_from(path, start, end - start))
        found, end = found + blocks[-1].count(b"\n"), start
    lines = b"".join(reversed(blocks)).splitlines()
    return [line[:SHOWN_LINE_BYTES].decode("utf-8-sig", "replace") for line in lines[max(len(lines) - count, 0) :]]


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []


def stems_in(folder: Path, suffix: str) -> list[str]:
    return [name.removesuffix(suffix) for name in names_in(folder) if name.endswith(suffix)]


class Watched(Generic[T]):
    """A text file that is parsed again only when it changes. A bad edit leaves the last good value in force."""

    def __init__(self, path: Path, limit: int, parse: Callable[[str | None], T]) -> None:
        self._path, self._limit, self._parse = path, limit, parse
        self.text = read_text(path, limit)
        self.value = parse(self.text)
        self.error = ""

    def refresh(self) -> T:
        try:
            if (text := read_text(self._path, self._limit)) != self.text:
                self.value, self.text = self._parse(text), text
            self.error = ""
        except BadInput as error:
            self.error = str(error)
        return self.value

"""Measuring what a command's processes hold, and what they have written."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_TMPFS = re.compile(rb"(?m)^\d+ \d+ (\d+):(\d+) \S+ (\S+) .* - tmpfs ")
_MAPPING = re.compile(rb"(?ms)^[0-9a-f]+-[0-9a-f]+ \S+ \S+ (\w+):(\w+) .*?^Pss: +(\d+).*?^Anonymous: +(\d+)")


def tasks_of(processes: Iterable[psutil.Process]) -> int:
    """As the kernel counts them for RLIMIT_NPROC: on Linux, each thread is one."""
    count = 0
    for each in processes:
        with suppress(psutil.Error):
            count += each.num_threads() if sys.platform == "linux" else 1
    return count


def tasks_of_this_user() -> int:
    everyones = psutil.process_iter(["uids"])
    return tasks_of(each for each in everyones if each.info["uids"] and each.info["uids"].real == os.getuid())


def holds_more_than(processes: Sequence[psutil.Process], limit_bytes: float) -> bool:
    """Resident sizes are cheap, and never too low. Only if they pass the limit is it worked out what is shared."""
    in_tmpfs = _own_tmpfs(processes)
    room = limit_bytes - sum(in_tmpfs.values())
    if sum(map(_resident, processes)) <= room:
        return False
    return sum(_share(each, set(in_tmpfs)) for each in processes) > room


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _share(process: psutil.Process, counted_devices: set[int]) -> int:
    """Its part of the pages that it shares, and none of those that the kernel can read from disk again."""
    try:
        totals = dict(re.findall(rb"(\w+): +(\d+) kB", Path(f"/proc/{process.pid}/smaps_rollup").read_bytes()))
        own_kb, shared_kb = int(totals[b"Pss_Anon"]), int(totals[b"Pss_Shmem"])
        counted_kb = _mapped_kb(process, counted_devices) if shared_kb else 0
    except (OSError, KeyError):
        return _resident(process)
    return 1024 * (own_kb + max(shared_kb - counted_kb, 0))


def _mapped_kb(process: psutil.Process, devices: set[int]) -> int:
    mappings = _MAPPING.findall(Path(f"/proc/{process.pid}/smaps").read_bytes())
    return sum(
        max(int(share_kb) - int(copied_kb), 0)
        for major, minor, share_kb, copied_kb in mappings
        if os.makedev(int(major, 16), int(minor, 16)) in devices
    )


def _own_tmpfs(processes: Sequence[psutil.Process]) -> dict[int, int]:
    """The bytes in each tmpfs that they see and this process does not, by its device."""
    one_of_each_view = {}
    for each in processes:
        with suppress(OSError):
            one_of_each_view[os.readlink(f"/proc/{each.pid}/ns/mnt")] = each.pid
    ours = {device for device, _ in _tmpfs_seen_by(os.getpid())}
    used = {}
    for device, path in (found for pid in one_of_each_view.values() for found in _tmpfs_seen_by(pid)):
        with suppress(OSError):
            if device not in ours and os.stat(path).st_dev == device:
                size = os.statvfs(path)
                used[device] = (size.f_blocks - size.f_bfree) * size.f_frsize
    return used


def _tmpfs_seen_by(pid: int) -> Iterator[tuple[int, bytes]]:
    with suppress(OSError):
        for major, minor, escaped in _TMPFS.findall(Path(f"/proc/{pid}/mountinfo").read_bytes()):
            place = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped)
            yield os.makedev(int(major), int(minor)), b"/proc/%d/root%s" % (pid, place)


def free_bytes(folders: Iterable[Path]) -> int:
    """On all the disks that hold them."""
    free = {}
    for folder in folders:
        with suppress(OSError):
            size = os.statvfs(folder)
            free[folder.stat().st_dev] = size.f_bfree * size.f_frsize
    return sum(free.values())


def written_bytes(folders: Iterable[Path], since: float, is_wanted: Callable[[], bool]) -> int:
    """The size on disk of all that has changed `since`, so that what was there before costs nothing."""
    total, seen, pending = 0, set(), [str(folder) for folder in folders]
    while pending and is_wanted():
        for path, found, is_folder in _entries(pending.pop()):
            if is_folder or found.st_nlink > 1:
                if (found.st_dev, found.st_ino) in seen:
                    continue
                seen.add((found.st_dev, found.st_ino))
            if is_folder:
                pending.append(path)
            if found.st_ctime >= since:
                total += found.st_blocks * 512
    return total


def _entries(folder: str) -> Iterator[tuple[str, os.stat_result, bool]]:
    """It is in use, so any of them may be gone."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                yield entry.path, entry.stat(follow_symlinks=False), entry.is_dir(follow_symlinks=False)

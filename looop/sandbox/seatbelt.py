"""Seatbelt, the sandbox of macOS: a profile that denies all, and then allows the named paths and one port."""

import os
from collections.abc import Sequence
from pathlib import Path

from looop.host import self_test
from looop.host.bubblewrap import Mount

PROGRAM = "/usr/bin/sandbox-exec"

# Not all of /System, below which the volume with the users' homes is mounted.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/opt", "/nix", "/private/etc", "/private/var/select", "/Applications/Xcode.app"),
    *(f"/System/{name}" for name in ("Library", "Cryptexes", "iOSSupport", "Volumes/Preboot/Cryptexes")),
    *(f"/Library/{name}" for name in ("Apple", "Developer", "Frameworks", "Java", "Perl", "Ruby")),
    *(f"/private/var/db/{name}" for name in ("timezone", "dyld", "xcode_select_link")),
)
_SYSTEM_SECRETS = ("/private/etc/master.passwd", "/private/etc/ssh")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/dtracehelper")
# Not all of them: kern.procargs2 gives the environment of the person's other processes.
_SYSCTLS = (
    *("hw.", "machdep.cpu.", "vm.loadavg", "sysctl.", "net.routetable.", "kern.proc.pid.", "kern.proc.pgrp."),
    *(f"kern.{name}" for name in ("os", "max", "argmax", "boottime", "hostname", "ngroups", "usrstack", "version")),
    "kern.secure_kernel",
)
# Users and groups, and the folder for temporary files. Not the keychain, the pasteboard, DNS or launching apps.
_SERVICES = (
    *("com.apple.system.opendirectoryd.libinfo", "com.apple.system.opendirectoryd.membership"),
    "com.apple.bsd.dirhelper",
)


def is_installed() -> bool:
    return os.path.exists(PROGRAM)


def why_not(search_path: str) -> str:
    """Empty if the sandbox works here, which is found by trying it."""
    return self_test.why_it_fails(_entry_for_self_test, search_path)


def _entry_for_self_test(_: str, places: self_test.Places) -> list[str]:
    mounts = [Mount("read", places.readable), Mount("scratch", places.writable)]
    return command(mounts, port=1)  # With a port, the rule for the gateway is tried too.


def command(mounts: Sequence[Mount], port: int | None) -> list[str]:
    """The words that go before a command. Seatbelt judges a file by its real path."""
    text, paths = profile_for([Mount(each.how, (each.source or each.path).resolve()) for each in mounts], port)
    return [PROGRAM, "-p", text, *(f"-D{name}={path}" for name, path in paths.items()), "--"]


def profile_for(mounts: Sequence[Mount], port: int | None) -> tuple[str, dict[str, Path]]:
    """The profile and its parameters. The last rule that fits wins, so the deeper mounts come later."""
    system = [Mount("read", Path(path)) for path in _SYSTEM] + [Mount("hide", Path(path)) for path in _SYSTEM_SECRETS]
    ordered = sorted([*system, *mounts], key=lambda mount: len(mount.path.parts))
    named = {f"PATH_{number}": mount for number, mount in enumerate(ordered)}
    rules = ["(version 1)", "(deny default)", *_for_any_program()]
    for name, mount in named.items():
        rules += _for_mount(mount, f'(param "{name}")')
    rules.append("(allow file-read-metadata)")  # Finding a file takes that of each folder and symlink on the way.
    if port:
        rules.append(f'(allow network-outbound (remote tcp "localhost:{port}"))')
    return "\n".join(rules), {name: mount.path for name, mount in named.items()}


def _for_any_program() -> list[str]:
    terminals = '(require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty"))'
    return [
        "(allow process-fork process-exec file-map-executable pseudo-tty ipc-posix-sem)",
        "(allow signal process-info* (target same-sandbox))",
        "(allow system-socket (socket-domain AF_UNIX))",
        f"(allow sysctl-read {_any_of('sysctl-name-prefix', _SYSCTLS)})",
        f"(allow mach-lookup {_any_of('global-name', _SERVICES)})",
        '(allow file-read* (literal "/"))',
        f'(allow file-read* file-write-data file-ioctl {_any_of("literal", _DEVICES)} (subpath "/dev/fd") {terminals})',
    ]


def _for_mount(mount: Mount, path: str) -> list[str]:
    below = f"(subpath {path})"
    if mount.how == "hide":
        return [f"(deny file-read* file-write* {below})"]
    if mount.how == "read":
        return [f"(allow file-read* {below})", f"(deny file-write* {below})"]
    # looop goes on using the folder, so it must not be swapped for a symlink.
    rules = [f"(allow file-read* file-write* {below})", f"(deny file-write-unlink (literal {path}))"]
    if mount.how == "scratch":
        rules.append(f"(allow network-bind network-inbound (local unix-socket {below}))")
        rules.append(f"(allow network-outbound (remote unix-socket {below}))")
    return rules


def _any_of(test: str, values: Sequence[str]) -> str:
    return " ".join(f'({test} "{value}")' for value in values)

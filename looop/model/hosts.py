"""Which hosts a worker may reach. An entry is `host`, `host:port` or `*.domain`."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_ENTRY = re.compile(r"((?:\*\.)?[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::(\d{1,5}))?")
_BASE_URL = re.compile(r"base_?url\W{1,4}(https?)://([^\s\"',}/?#]+)")


def split_entry(entry: str) -> tuple[str, int | None]:
    found = _ENTRY.fullmatch(entry.lower())
    if not found or not 0 < int(found[2] or 1) < 65_536:
        raise ValueError(f"{entry[:80]!r} should be a host, host:port or *.domain, with no scheme or path")
    return found[1].strip("[]").rstrip("."), int(found[2]) if found[2] else None


def check_entry(entry: str) -> str:
    split_entry(entry)
    return entry


def entry_for(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_local(host: str) -> bool:
    """Whether it names this machine or its link, where a cloud keeps the machine's credentials."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host.lower().rstrip('.')}".endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_link_local or address.is_unspecified


def allows(entries: Iterable[str], host: str, port: int) -> bool:
    host = host.lower().rstrip(".")
    return any(
        (host == name or (name.startswith("*.") and host.endswith(name[1:]))) and only_port in (None, port)
        for name, only_port in map(split_entry, entries)
    )


def bypasses_proxy(no_proxy: str, host: str, port: int) -> bool:
    """By the usual forms of NO_PROXY: `*`, a domain, `host:port`, an address or a range."""
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.removesuffix(f":{port}").strip("[]")
        if name == "*" or f".{host.lower()}".endswith(f".{name.lstrip('*.')}"):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False):
                return True
    return False


def base_urls_in(text: str) -> list[str]:
    """An entry for each `base_url` in a runner's variables, arguments or settings: that is where its model is."""
    entries = []
    for scheme, place in _BASE_URL.findall(text.lower()):
        entry = place.rpartition("@")[2]
        if found := _ENTRY.fullmatch(entry):
            entries.append(entry if found[2] else f"{entry}:{443 if scheme == 'https' else 80}")
    return entries

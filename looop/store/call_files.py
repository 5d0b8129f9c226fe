"""`runs/`: the prompt and output of each call to a runner. Only the latest are kept."""

import os
import re
import shutil
from datetime import UTC, datetime

from looop.host import files
from looop.store.profile import Profile

KEPT = 200
MAX_BYTES = 4 * 1024 * 1024

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}(-[a-z]+)?")


def new_id(profile: Profile, kind: str = "") -> str:
    """Each kind of call is pruned apart, so that a replay never pushes out what it replays."""
    stamp = f"{datetime.fromtimestamp(profile.clock(), UTC):%Y%m%d-%H%M%S}"
    return "-".join(filter(None, [stamp, os.urandom(3).hex(), kind]))


def file_away(profile: Profile, call_id: str, name: str, text: str) -> None:
    if text:
        files.write(profile.runs / call_id / name, profile.secrets.mask(text), sync=False)


def filed(profile: Profile, call_id: str, name: str) -> str | None:
    return files.read_text(profile.runs / call_id / name, MAX_BYTES) if _ID.fullmatch(call_id) else None


def prune(profile: Profile, latest: str) -> None:
    kind = latest.split("-")[3:]
    alike = [name for name in files.names_in(profile.runs) if _ID.fullmatch(name) and name.split("-")[3:] == kind]
    for name in [name for name in alike if name != latest][: -(KEPT - 1)]:
        shutil.rmtree(profile.runs / name, ignore_errors=True)

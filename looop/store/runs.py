"""`runs/`: the prompt and output of each call to a runner. Only the latest are kept."""

import os
import re
import shutil
from datetime import UTC, datetime

from looop.host import files
from looop.store.profile import Profile

KEPT = 200

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


def new_id(profile: Profile) -> str:
    return f"{datetime.fromtimestamp(profile.clock(), UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def file_away(profile: Profile, run_id: str, name: str, text: str) -> None:
    if text:
        files.write(profile.runs / run_id / name, profile.secrets.mask(text), sync=False)


def prune(profile: Profile, latest: str) -> None:
    older = [name for name in files.names_in(profile.runs) if _ID.fullmatch(name) and name != latest]
    for name in older[: -(KEPT - 1)]:
        shutil.rmtree(profile.runs / name, ignore_errors=True)

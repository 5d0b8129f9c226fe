"""Finding out, without starting it, what a runner would fail to find."""

import os
import re
import shlex
import shutil
from pathlib import Path

from looop.host import files
from looop.model.settings import Runner
from looop.runners.environment import find_program, search_path
from looop.store.profile import Profile

_BUILTIN = re.compile(r"[.:[]|case|cd|echo|eval|exec|exit|export|for|if|printf|read|set|test|trap|until|while")


def missing_program(profile: Profile, runner: Runner) -> str:
    """What starting the runner would fail to find: its program, or that program's interpreter."""
    path = search_path(profile, runner)
    if runner.kind == "openai":
        return ""
    if runner.kind != "command":
        program, wanted = find_program(profile, runner), runner.program or runner.kind
    else:
        wanted = _first_program(runner.tick or "")
        if not wanted:
            return ""
        program = shutil.which(profile.root / os.path.expanduser(wanted) if "/" in wanted else wanted, path=path)
    if not program:
        return f"{wanted} was not found, or cannot be run (PATH is {path})"
    shebang = files.read_from(Path(program), 0, 256).partition(b"\n")[0].decode(errors="replace")
    words = shebang[2:].split() if shebang.startswith("#!") else []
    needed = [word for word in words if not word.startswith("-") and "=" not in word]
    needed = needed[:2] if needed and needed[0].endswith("/env") else needed[:1]
    absent = next((word for word in needed if not shutil.which(word, path=path)), None)
    return f"{program} needs {absent}, which was not found (PATH is {path})" if absent else ""


def _first_program(command: str) -> str:
    """The program that a shell command starts with; empty if it starts with something that the shell does itself."""
    try:
        word = shlex.split(command)[0]
    except ValueError:
        return ""
    return "" if _BUILTIN.fullmatch(word) or any(character in word for character in "=$`(){};|&<>") else word

"""How a worker and looop talk: through files in the worker's folder. The worker writes `mail/` and reads `told/`.

Nothing in `mail/` is trusted. Its files are read without following links, within a size limit, and only as data.
"""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from looop.host import files
from looop.model.errors import BadInput, LooopError
from looop.model.text import clip, parse_json
from looop.store.worker_folder import WorkerFolder

VARIABLE = "LOOOP_WORKER_DIR"
MAX_BYTES = 256 * 1024
MAX_QUESTION_CHARS = 3_000
MAX_OPTIONS = 20
CLAIM_WITHIN_S = 30

_QUESTION, _HEARD, _GAVE_UP = "question.json", "heard.json", "gave-up.json"


def own_folder(environ: Mapping[str, str]) -> WorkerFolder:
    if VARIABLE not in environ:
        raise BadInput("only a worker can run this command")
    return WorkerFolder(Path(environ[VARIABLE]))


def ask(folder: WorkerFolder, text: str, options: list[str]) -> None:
    files.write(folder.mail / _QUESTION, json.dumps({"question": text, "options": options}))


def question(folder: WorkerFolder) -> tuple[str, list[str]] | None:
    match _read(folder.mail / _QUESTION):
        case {"question": str(text), "options": [*options]} if _tidy(text):
            return _tidy(text), [_tidy(str(option)) for option in options[:MAX_OPTIONS] if _tidy(str(option))]
    return None


def give_up(folder: WorkerFolder, reason: str) -> None:
    files.write(folder.mail / _GAVE_UP, json.dumps(reason))


def why_it_gave_up(folder: WorkerFolder) -> str:
    """Empty unless it did."""
    reason = _read(folder.mail / _GAVE_UP)
    return _tidy(reason) if isinstance(reason, str) else ""


def forget_last_turn(folder: WorkerFolder) -> None:
    for name in (_QUESTION, _GAVE_UP):
        with suppress(OSError):
            (folder.mail / name).unlink()


def tell(folder: WorkerFolder, message: str, message_id: str) -> None:
    if not any(name.endswith(message_id) for name in files.names_in(folder.told)):
        files.write(folder.told / f"{len(files.names_in(folder.told)):06}-{message_id}", message)


def all_told(folder: WorkerFolder) -> dict[str, str]:
    return {name: (folder.told / name).read_text("utf-8") for name in files.names_in(folder.told)}


def take_messages(folder: WorkerFolder, heard_at_least: int = 0) -> list[str]:
    """The messages that the worker has not heard yet, which count as heard from now on."""
    names = files.names_in(folder.told)
    news = names[max(heard(folder), heard_at_least) :]
    if news:
        with suppress(OSError):
            note_heard(folder, len(names))
    return [(folder.told / name).read_text("utf-8") for name in news]


def heard(folder: WorkerFolder) -> int:
    """How many of its messages the worker has heard."""
    count = _read(folder.mail / _HEARD)
    return count if isinstance(count, int) else 0


def note_heard(folder: WorkerFolder, count: int) -> None:
    files.write(folder.mail / _HEARD, str(count), sync=False)


def request_claim(folder: WorkerFolder, name: str, *, wanted: bool) -> str:
    """Asks the supervisor to claim or free `name`. Returns why not, or nothing."""
    path = folder.mail / f"{os.urandom(6).hex()}.claim"
    files.write(path, json.dumps({"name": name, "wanted": wanted}), sync=False)
    deadline = time.monotonic() + CLAIM_WITHIN_S
    while (refusal := _read(path.with_suffix(".reply"))) is None:
        if time.monotonic() > deadline:
            raise LooopError("the worker's supervisor does not answer")
        time.sleep(0.02)
    path.with_suffix(".reply").unlink()
    return str(refusal)


def serve_claims(folder: WorkerFolder, decide: Callable[[str, bool], str]) -> None:
    with suppress(OSError):
        for path in [folder.mail / name for name in files.names_in(folder.mail) if name.endswith(".claim")][:10]:
            match _read(path):
                case {"name": str(name), "wanted": bool(wanted)}:
                    files.write(path.with_suffix(".reply"), json.dumps(decide(name, wanted)), sync=False)
            path.unlink()


def stop_reason(folder: WorkerFolder) -> str:
    """Why the writer wants this turn stopped, if it does."""
    return files.read_from(folder.stop, 0, 1024).decode(errors="replace")


def _read(path: Path) -> Any:
    with suppress(BadInput, ValueError):
        return parse_json(files.read_text(path, MAX_BYTES, follow=False) or "")
    return None


def _tidy(text: str) -> str:
    return clip(text.replace("\0", "").strip(), MAX_QUESTION_CHARS)

"""A person's own shell command as a runner."""

import json
from contextlib import suppress

from looop.runners.base import Invocation, Kind, Launch, Question, Stream, Workplace, amount

MAX_ANSWER_CHARS = 300 * 1024


def ask(launch: Launch, question: Question) -> Invocation:
    return Invocation(["/bin/sh", "-c", str(launch.runner.tick)], question.text)


def work(launch: Launch, _place: Workplace) -> Invocation:
    return Invocation(["/bin/sh", "-c", str(launch.runner.worker)])


class CommandStream(Stream):
    """Lines like {"cost_usd": 0.01} add up. All other lines are the answer."""

    def feed(self, line: bytes) -> None:
        with suppress(ValueError, RecursionError, OverflowError):
            event = json.loads(line) if b'"cost_usd"' in line else None
            if isinstance(event, dict) and "cost_usd" in event and "action" not in event:
                return self._on_cost(event["cost_usd"])
        text, answer = line.decode(errors="replace"), self.answer or ""
        self.say(text)
        if len(answer) < MAX_ANSWER_CHARS:
            self.answer = f"{answer}{text}\n"
        return None

    def _on_cost(self, usd: object) -> None:
        if amount(usd) or (usd == 0 and usd is not False):
            self.reported_usd = (self.reported_usd or 0) + amount(usd)
        else:
            self.unmetered += 1


KIND = Kind(CommandStream, ask, work)

"""opencode."""

import json

from looop.model.money import Tokens
from looop.runners.base import CUT_OFF, Error, Event, Invocation, Kind, Launch, Question, Stream, amount, tokens_in

_AGENT = "looop-decide"


def ask(launch: Launch, question: Question) -> Invocation:
    """Without `--title` it makes one more call, whose cost is not in the stream."""
    argv = launch.command(
        "run", "--format", "json", "--pure", "--title", "looop", *launch.model("-m"), "--agent", _AGENT
    )
    agent = {"mode": "primary", "prompt": question.system, "permission": {"*": "deny"}}
    env = {
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_DISABLE_CLAUDE_CODE": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps({"agent": {_AGENT: agent}, "share": "disabled", "snapshot": False}),
    }
    return Invocation(argv, question.prompt, env)


class OpencodeStream(Stream):
    def on_event(self, event: Event) -> None:
        self.session = event.get("sessionID", self.session)
        match event:
            case {"type": "step_start"}:
                self.finished = False
                self.unmetered += 1
            case {"type": "text", "part": {"text": str(text)}}:
                self.answer = text
            case {"type": "step_finish", "part": part}:
                self._on_step(part)
            case {"type": "error", "error": error}:
                data = error.get("data", {})
                status = 401 if error.get("name") == "ProviderAuthError" else data.get("statusCode")
                self.error = Error(str(data.get("message", error.get("name"))), status)

    def _on_step(self, step: Event) -> None:
        usage = step.get("tokens", {})
        tokens = tokens_in(usage | usage.get("cache", {}), "input", "output", "read", "write")
        self.add_response(step.get("cost"), self.model, tokens + Tokens(output=int(amount(usage.get("reasoning")))))
        self.unmetered = max(self.unmetered - 1, 0)
        self.finished = step.get("reason") == "stop"
        self.error = CUT_OFF if step.get("reason") == "length" else None


KIND = Kind(OpencodeStream, ask, variables=("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"))

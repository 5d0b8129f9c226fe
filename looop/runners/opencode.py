"""opencode."""

import json

from looop.model.money import Tokens
from looop.runners.base import (
    CUT_OFF,
    Error,
    Event,
    Home,
    Invocation,
    Kind,
    Launch,
    Question,
    Stream,
    Workplace,
    amount,
    tokens_in,
)

_AGENT = "looop-decide"
_SETTINGS = [f"~/.config/opencode/opencode.{ending}" for ending in ("json", "jsonc")]
_HOME = Home(".local/share/opencode", "auth.json", settings=dict.fromkeys(_SETTINGS, ("provider", "model")))


def _invocation(launch: Launch, config: Event, *args: str, prompt: str = "") -> Invocation:
    """Without `--title` it makes one more call, whose cost is not in the stream."""
    argv = launch.command("run", "--format", "json", "--pure", "--title", "looop", *launch.model("-m"), *args)
    env = {f"OPENCODE_DISABLE_{what}": "1" for what in ("PROJECT_CONFIG", "CLAUDE_CODE", "AUTOUPDATE")}
    config = config | {"share": "disabled", "snapshot": False}
    return Invocation(argv, prompt, env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def ask(launch: Launch, question: Question) -> Invocation:
    agent = {"mode": "primary", "prompt": question.system, "permission": {"*": "deny"}}
    return _invocation(launch, {"agent": {_AGENT: agent}}, "--agent", _AGENT, prompt=question.prompt)


def work(launch: Launch, place: Workplace) -> Invocation:
    """Subagents are off, as the stream tells nothing of what they do."""
    outside = "allow" if place.confined else {f"{folder}/*": "allow" for folder in place.writable}
    invocation = _invocation(launch, {"permission": {"external_directory": outside, "task": "deny"}})
    if place.confined:
        invocation.env.update(OPENCODE_CONFIG=f"~/{_HOME.folder}/opencode.json", OPENCODE_DISABLE_MODELS_FETCH="1")
    return invocation


class OpencodeStream(Stream):
    _has_begun = False

    def on_event(self, event: Event) -> None:
        self.session = event.get("sessionID", self.session)
        match event:
            case {"type": "step_start"}:
                self.finished, self._has_begun = False, True
                self.unmetered += 1
            case {"type": "text", "part": {"text": str(text)}}:
                self.answer = text
                self.say(text)
            case {"type": "tool_use", "part": {"tool": tool, "state": state}}:
                self.say_tool(tool, state.get("input"))
                self.say_result(state.get("output") or state.get("error"))
            case {"type": "step_finish", "part": part}:
                self._on_step(part)
            case {"type": "error", "error": {"name": "UnknownError", "data": {"ref": _}}} if not self._has_begun:
                self.error = Error("opencode has no login for this provider, or does not know the model", 401)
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


KIND = Kind(
    OpencodeStream,
    ask,
    work,
    resume=lambda session: ["--session", session],
    home=_HOME,
    providers=("anthropic", "openai", "google", "openrouter", "opencode"),
    variables=("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"),
)

"""Claude Code."""

import json
import math
import signal
from dataclasses import replace
from pathlib import Path

from looop.model.faults import FaultKind
from looop.model.money import Tokens
from looop.runners.base import (
    Error,
    Event,
    Home,
    Invocation,
    KeyCommand,
    Kind,
    Launch,
    Question,
    Stream,
    Workplace,
    amount,
    each,
    tokens_in,
)
from looop.runners.documents import read_document

MODEL = "opus"
CHARS_PER_TOKEN = 2

_MESSAGE_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_RESULT_USAGE = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_ENDINGS: dict[str, FaultKind] = {
    "error_max_budget_usd": "allowance",
    "error_max_structured_output_retries": "bad_answer",
    "error_max_turns": "bad_answer",
}
_OWN_SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}}
_OWN_VARIABLES = ("ANTHROPIC_", "CLAUDE_", "CLOUD_ML_", "VERTEX_", "API_TIMEOUT_MS", "MAX_THINKING_TOKENS")
# Without this, `@path` in a prompt uploads that file.
_NO_ATTACHMENTS = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}


def _command(launch: Launch, *args: str) -> list[str]:
    cap = ["--max-budget-usd", f"{launch.allowance_usd:.8f}"] if 0 < launch.allowance_usd < math.inf else []
    return launch.command(
        *("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
        *("--safe-mode", "--strict-mcp-config", "--disable-slash-commands", *launch.model("--model", MODEL), *cap),
        *args,
    )


def ask(launch: Launch, question: Question) -> Invocation:
    argv = _command(
        launch,
        *("--no-session-persistence", "--tools", "", "--effort", "low", "--system-prompt", question.system),
        *("--json-schema", json.dumps(question.schema, separators=(",", ":"))),
    )
    # By default a dead login is retried for minutes.
    return Invocation(argv, question.prompt, _NO_ATTACHMENTS | {"CLAUDE_CODE_MAX_RETRIES": "2"})


def work(launch: Launch, place: Workplace) -> Invocation:
    argv = _command(
        launch,
        *("--tools", "Bash,Read,Edit,Write", "--allowedTools", "Bash", *each("--add-dir", *place.writable)),
        *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
        *(() if place.confined else ("--settings", json.dumps(_OWN_SANDBOX))),
    )
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    home = {"CLAUDE_CONFIG_DIR": "~/.claude"} if place.confined else {}  # So that all its state outlasts a turn.
    return Invocation(argv, env=_NO_ATTACHMENTS | quiet | home)


def _own_variables(folder: Path, home: Path) -> dict[str, str | KeyCommand]:
    """Its settings' `env` and `apiKeyHelper`, or the key of a Console login."""
    settings = read_document(folder / "settings.json")
    found: dict[str, str | KeyCommand] = {}
    if helper := settings.get("apiKeyHelper"):
        found["ANTHROPIC_API_KEY"] = found["ANTHROPIC_AUTH_TOKEN"] = KeyCommand(str(helper))
    elif "claudeAiOauth" not in read_document(folder / ".credentials.json"):
        state = (home if folder == home / ".claude" else folder) / ".claude.json"
        if key := read_document(state).get("primaryApiKey"):
            found["ANTHROPIC_API_KEY"] = str(key)
    own = {name: str(value) for name, value in (settings.get("env") or {}).items() if name.startswith(_OWN_VARIABLES)}
    return found | {name: value for name, value in own.items() if name != "CLAUDE_CONFIG_DIR"}


class ClaudeStream(Stream):
    _resets_at: float | None = None
    _responding: str = ""

    def on_event(self, event: Event) -> None:
        self.session = event.get("session_id", self.session)
        match event:
            case {"type": "system", "subtype": "init"}:
                self.model = event.get("model", self.model)
            case {"type": "system", "subtype": "api_retry"}:
                status = event.get("error_status")
                self.error = Error(f"{event.get('error')} (HTTP {status})" if status else "connection lost", status)
                self.unmetered += not (status or self.unpriced)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                goes_on = limit.get("isUsingOverage") or str(limit.get("overageStatus")).startswith("allowed")
                self._resets_at = (
                    amount(limit.get("resetsAt")) if limit["status"] == "rejected" and not goes_on else None
                )
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                self._responding = message["id"]
                self._count(message["id"], message)
            case {"type": "stream_event", "event": {"type": "message_delta"} as delta}:
                self._count(event.get("api_message_id", self._responding), delta)
            case {"type": "assistant", "message": message} if not event.get("is_api_error_message"):
                self._on_message(message)
            case {"type": "user", "message": {"content": [*blocks]}}:
                for block in blocks:
                    self.say_result(block.get("content"))
            case {"type": "result"}:
                self._on_result(event)

    def _count(self, message_id: str, message: Event) -> None:
        """A message's usage is repeated as it grows, so the largest of each count is the true one."""
        model, known = self.unpriced.get(message_id, (message.get("model", self.model), Tokens()))
        self.unpriced[message_id] = (model, known + (tokens_in(message["usage"], *_MESSAGE_USAGE) - known))

    def _on_message(self, message: Event) -> None:
        self.error, self.finished = None, False
        self._count(message["id"], message)
        if not self._responding:  # Without partial messages, the output is not counted before the result.
            model, known = self.unpriced[message["id"]]
            written = Tokens(output=len(json.dumps(message["content"])) // CHARS_PER_TOKEN)
            self.unpriced[message["id"]] = (model, known + written)
        for block in message["content"]:
            # The native cap drops a decision that was paid for, so it is taken from here too.
            if block.get("name") == "StructuredOutput":
                self.answer = json.dumps(block["input"], ensure_ascii=False)
            elif block["type"] == "tool_use":
                self.say_tool(block["name"], block["input"])
            elif block["type"] == "text":
                self.say(block["text"])

    def _on_result(self, result: Event) -> None:
        self.finished, self.unmetered = True, 0
        self._book(result)
        if not result.get("is_error"):
            structured = result.get("structured_output")
            self.answer = json.dumps(structured, ensure_ascii=False) if structured else result.get("result")
            self.error = None
            return
        message = result.get("result") or "; ".join(result.get("errors", [])) or result["subtype"]
        self.error = Error(str(message), result.get("api_error_status"), _ENDINGS.get(result["subtype"]))
        if self._resets_at and not self.error.kind and self.error.status in (429, None):
            self.error = replace(self.error, kind="usage_limit", resets_at=self._resets_at)

    def _book(self, result: Event) -> None:
        """`total_cost_usd` includes earlier results and earlier runs; the usage since the last result does not."""
        since_last = result.get("model_usage_since_last_result")
        if since_last is None:
            if total := amount(result.get("total_cost_usd")):
                self.reported_usd, self.unpriced = total, {}
            return
        self.unpriced = {key: value for key, value in self.unpriced.items() if key.startswith("response ")}
        for model, usage in since_last.items():
            self.add_response(usage.get("costUSD"), model, tokens_in(usage, *_RESULT_USAGE))
            self.price_is_a_guess |= usage.get("costBasis") == "unknown"


KIND = Kind(
    ClaudeStream,
    ask,
    work,
    resume=lambda session: ["--resume", session],
    home=Home(".claude", ".credentials.json", "CLAUDE_CONFIG_DIR", variables_of=_own_variables),
    providers=("anthropic",),
    variables=("CLAUDE_CONFIG_DIR",),
    stop_signal=signal.SIGINT,  # It then reports its cost before it exits; on SIGTERM it does not.
)

"""Google's Gemini CLI."""

import json

from looop.model.money import Tokens
from looop.runners.base import WORKING_FOLDER, Error, Event, Invocation, Kind, Launch, Question, Stream, tokens_in

MODEL = "pro"

_DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
_SETTINGS = {
    "advanced": {"ignoreLocalEnv": True},
    "context": {"fileName": "looop-reads-no-context-file", "includeDirectoryTree": False},
    "general": {"maxAttempts": 3},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
}


def ask(launch: Launch, question: Question) -> Invocation:
    argv = launch.command(
        *("-o", "stream-json", "--skip-trust", *launch.model("-m", MODEL), "-e", "none"),
        *("--allowed-mcp-server-names", "none", "--policy", str(launch.folder / "deny.toml")),
    )
    # Settings in the working folder override the user's. System settings would too, but only if root owns them.
    env = {"GEMINI_SYSTEM_MD": str(launch.folder / "system.txt"), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    settings = {f"{WORKING_FOLDER}/.gemini/settings.json": json.dumps(_SETTINGS)}
    files = {"system.txt": question.system, "deny.toml": _DENY_ALL, **settings}
    return Invocation(argv, without_attachments(question.prompt), env, files)


def without_attachments(prompt: str) -> str:
    """A bare `@path` uploads that file, even with all tools off."""
    return prompt.replace("@", "\\@")


class GeminiStream(Stream):
    _responding = False

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "init"}:
                self.session, self.model = event.get("session_id"), event.get("model", self.model)
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._on_response()
                self.answer = f"{self.answer or ''}{text}"
            case {"type": "tool_use"}:
                self._on_response()
            case {"type": "tool_result"}:
                self._responding = False
            case {"type": "result"}:
                self._on_result(event)

    def _on_response(self) -> None:
        if not self._responding:
            self._responding, self.answer = True, None
            self.unmetered += 1

    def _on_result(self, result: Event) -> None:
        self.finished = True
        if result.get("status") != "success":
            error = result.get("error", {})
            out_of_turns = error.get("type") == "FatalTurnLimitedError"
            self.error = Error(str(error.get("message", "failed")), kind="bad_answer" if out_of_turns else None)
        for model, usage in result["stats"]["models"].items():
            # `output_tokens` leaves out thinking, so output is what the total has beyond the input.
            tokens = tokens_in(usage, "input", "total_tokens", "cached")
            if tokens := tokens - Tokens(output=tokens.input + tokens.cache_read):
                self.unpriced[model], self.unmetered = (model, tokens), 0


KIND = Kind(GeminiStream, ask, variables=("GEMINI_CLI_HOME", "GOOGLE_CLOUD_PROJECT"))

"""Google's Gemini CLI."""

import io
import json
import sys
from pathlib import Path

from looop.host import files
from looop.model.money import Tokens
from looop.runners.base import (
    WORKING_FOLDER,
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
    each,
    tokens_in,
)

MODEL = "pro"

_DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
_ALLOW_SHELL = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "allow"\npriority = 500\nallowRedirection = true\n'
_SETTINGS = {
    "advanced": {"ignoreLocalEnv": True},
    "context": {"fileName": "looop-reads-no-context-file", "includeDirectoryTree": False},
    "general": {"maxAttempts": 3},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
}


def _command(launch: Launch, *args: str) -> list[str]:
    return launch.command(
        *("-o", "stream-json", "--skip-trust", *launch.model("-m", MODEL), "-e", "none"),
        *("--allowed-mcp-server-names", "none", "--policy", str(launch.folder / "policy.toml"), *args),
    )


def ask(launch: Launch, question: Question) -> Invocation:
    # Settings in the working folder override the user's. System settings would too, but only if root owns them.
    env = {"GEMINI_SYSTEM_MD": str(launch.folder / "system.txt"), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    settings = {f"{WORKING_FOLDER}/.gemini/settings.json": json.dumps(_SETTINGS)}
    texts = {"system.txt": question.system, "policy.toml": _DENY_ALL, **settings}
    return Invocation(_command(launch), question.prompt, env, texts)


def work(launch: Launch, place: Workplace) -> Invocation:
    own_sandbox = ["-s"] if not place.confined and sys.platform == "darwin" else []
    argv = _command(
        launch, "--approval-mode", "auto_edit", *each("--include-directories", *place.writable), *own_sandbox
    )
    return Invocation(argv, files={"policy.toml": _ALLOW_SHELL})


def _own_variables(folder: Path, _home: Path) -> dict[str, str | KeyCommand]:
    if not (text := files.read_text(folder / ".env", 1024 * 1024)):
        return {}
    from dotenv import dotenv_values

    found = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in found.items() if value and name.startswith(("GEMINI_", "GOOGLE_"))}


def _tokens(usage: Event, input_key: str, total_key: str) -> Tokens:
    """Its input includes cached tokens, and its output leaves out thinking: that is only in the total."""
    counted = tokens_in(usage, input_key, total_key, "cached")
    return counted - Tokens(input=counted.cache_read, output=counted.input)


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
                self.say(self.answer or "")
                self.answer = None
                self.say_tool(event["tool_name"], event["parameters"])
            case {"type": "tool_result"}:
                self._responding = False
                self.say_result(event.get("output"))
            case {"type": "result"}:
                self._on_result(event)

    def _on_response(self) -> None:
        if not self._responding:
            self._responding, self.answer = True, None
            self.unmetered += 1

    def _on_result(self, result: Event) -> None:
        self.finished = True
        self.say(self.answer or "")
        if result.get("status") != "success":
            error = result.get("error", {})
            out_of_turns = error.get("type") == "FatalTurnLimitedError"
            self.error = Error(str(error.get("message", "failed")), kind="bad_answer" if out_of_turns else None)
        for model, usage in result["stats"]["models"].items():
            if tokens := _tokens(usage, "input_tokens", "total_tokens"):
                self.unpriced[model], self.unmetered = (model, tokens), 0


KIND = Kind(
    GeminiStream,
    ask,
    work,
    resume=lambda session: ["--resume", session],
    escape=without_attachments,
    home=Home(
        ".gemini", "oauth_creds.json", settings={"settings.json": ("security", "privacy")}, variables_of=_own_variables
    ),
    providers=("google",),
    variables=("GOOGLE_CLOUD_PROJECT",),
)

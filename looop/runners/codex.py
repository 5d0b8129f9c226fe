"""OpenAI's Codex CLI."""

import json

from looop.model.money import Tokens
from looop.runners.base import (
    Error,
    Event,
    Home,
    Invocation,
    Kind,
    Launch,
    Question,
    Stream,
    Workplace,
    each,
    tokens_in,
)

_TOOLS = ("shell_tool", "view_image", "goals", "sleep_tool", "image_generation")
_KEEP_PATH = ("-c", "allow_login_shell=false")  # A login shell resets PATH, and so loses the toolchains.
_LEAN = (
    "agents.enabled=false",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    'model_reasoning_effort="low"',
)


def _command(launch: Launch, *args: str) -> list[str]:
    return launch.command(
        *("exec", "--json", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules", *launch.model("-m")),
        *each("--disable", "apps", "plugins", "hooks", "unbounded_connection_retries", "enable_request_compression"),
        *each("-c", 'approval_policy="never"', 'web_search="disabled"', "analytics.enabled=false"),
        *args,
    )


def ask(launch: Launch, question: Question) -> Invocation:
    """The gateway takes out the tools that no switch removes. Older models keep `apply_patch`, which cannot write."""
    argv = _command(
        launch,
        *("--ephemeral", "-s", "read-only", "--output-schema", str(launch.folder / "schema.json")),
        *each("--disable", *_TOOLS),
        *each(
            "-c", *_LEAN, f"model_instructions_file={json.dumps(str(launch.folder / 'system.txt'), ensure_ascii=False)}"
        ),
    )
    files = {"schema.json": json.dumps(question.schema), "system.txt": question.system}
    return Invocation(argv, question.prompt, files=files)


def work(launch: Launch, place: Workplace) -> Invocation:
    """Inside looop's sandbox its own is off: that would refuse `git commit` and the granted hosts."""
    if place.confined:
        return Invocation(_command(launch, "-s", "danger-full-access", *_KEEP_PATH))
    own = ("-s", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true")
    return Invocation(_command(launch, *own, *_KEEP_PATH, *each("--add-dir", *place.writable)))


def tokens_of(usage: Event) -> Tokens:
    """Codex counts cached tokens as input too."""
    tokens = tokens_in(usage, "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return tokens - Tokens(input=tokens.cache_read + tokens.cache_write)


class CodexStream(Stream):
    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "thread.started"}:
                self.session = event["thread_id"]
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.answer, self.error = text, None
                self.unmetered += 1
                self.say(text)
            case {"type": "item.started", "item": item}:
                self.unmetered += 1
                self.say_tool("bash" if "command" in item else item["type"], item.get("changes", item))
            case {"type": "item.completed", "item": {"aggregated_output": output}}:
                self.say_result(output)
            case {"type": "error", "message": str(message)}:
                self.error = Error(message)  # Only a warning if the turn still completes.
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.finished = True
                self.error = Error(message, kind="allowance" if message == "budget reached" else None)
                self.unmetered += self.error.kind == "allowance"
            case {"type": "turn.completed"}:
                self.finished, self.error = True, None
                if tokens := tokens_of(event["usage"]):
                    self.unpriced, self.unmetered = {"turn": (self.model, tokens)}, 0


KIND = Kind(
    CodexStream,
    ask,
    work,
    resume=lambda session: ["resume", session, "-"],
    home=Home(".codex", "auth.json", "CODEX_HOME"),
    providers=("openai",),
    variables=("CODEX_HOME",),
)

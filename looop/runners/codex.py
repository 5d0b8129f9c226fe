"""OpenAI's Codex CLI."""

import json

from looop.model.money import Tokens
from looop.runners.base import Error, Event, Invocation, Kind, Launch, Question, Stream, each, tokens_in

_TOOLS = ("shell_tool", "view_image", "goals", "apps", "plugins", "hooks", "sleep_tool", "image_generation")
_LEAN = (
    'web_search="disabled"',
    "agents.enabled=false",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    'model_reasoning_effort="low"',
)


def ask(launch: Launch, question: Question) -> Invocation:
    """No switch removes `apply_patch`; the read-only sandbox refuses it."""
    argv = launch.command(
        *("exec", "--json", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules", "--ephemeral"),
        *("-s", "read-only", *launch.model("-m"), "--output-schema", str(launch.folder / "schema.json")),
        *each("--disable", *_TOOLS, "unbounded_connection_retries"),
        *each("-c", 'approval_policy="never"', *_LEAN),
        *("-c", f"model_instructions_file={json.dumps(str(launch.folder / 'system.txt'), ensure_ascii=False)}"),
    )
    files = {"schema.json": json.dumps(question.schema), "system.txt": question.system}
    return Invocation(argv, question.prompt, files=files)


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
            case {"type": "item.started"}:
                self.unmetered += 1
            case {"type": "error", "message": str(message)}:
                self.error = Error(message)  # Only a warning if the turn still completes.
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.finished = True
                self.error = Error(message, kind="allowance" if message == "budget reached" else None)
                self.unmetered += self.error.kind == "allowance"
            case {"type": "turn.completed"}:
                self.finished, self.error = True, None
                if tokens := tokens_of(event["usage"]):
                    self.unpriced, self.unmetered = {"turn": (self.model, tokens - self.earlier)}, 0


KIND = Kind(CodexStream, ask, variables=("CODEX_HOME",))

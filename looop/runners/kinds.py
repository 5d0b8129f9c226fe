"""Every kind of runner, by name."""

from looop.runners import claude, codex, command, gemini, openai, opencode, pi
from looop.runners.base import Kind

KINDS: dict[str, Kind] = {
    "claude": claude.KIND,
    "codex": codex.KIND,
    "pi": pi.KIND,
    "gemini": gemini.KIND,
    "opencode": opencode.KIND,
    "openai": openai.KIND,
    "command": command.KIND,
}

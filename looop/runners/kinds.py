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

# Where each provider serves its models and refreshes its logins.
PROVIDER_HOSTS = {
    "anthropic": ("api.anthropic.com", "platform.claude.com", "console.anthropic.com"),
    "openai": ("api.openai.com", "chatgpt.com", "auth.openai.com"),
    "google": ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
    "openrouter": ("openrouter.ai",),
    "opencode": ("opencode.ai",),
}


def model_hosts(kind: str, model: str | None) -> list[str]:
    """A CLI that speaks to many providers gets only the one that its model names, if it names one."""
    providers = KINDS[kind].providers
    named = [provider for provider in providers if (model or "").partition("/")[0].startswith(provider)]
    return [f"{host}:443" for provider in named or providers for host in PROVIDER_HOSTS[provider]]

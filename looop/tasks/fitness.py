"""Set-ups with which no worker could reach its model. They are refused before any work, with the cause and the fix."""

import sys
from collections.abc import Sequence

from looop.model import fixes
from looop.model.errors import Refused
from looop.model.settings import AGENT_KINDS, Runner
from looop.runners.environment import runner_env
from looop.runners.providers import provider_named
from looop.sandbox.grants import is_forbidden_by_apparmor, why_no_sandbox
from looop.store.profile import Profile

_CLOUDS = {
    "CLAUDE_CODE_USE_VERTEX": ("Vertex", "*.googleapis.com"),
    "GOOGLE_GENAI_USE_VERTEXAI": ("Vertex", "*.googleapis.com"),
    "CLAUDE_CODE_USE_BEDROCK": ("Bedrock", "*.amazonaws.com"),
    "CLAUDE_CODE_USE_FOUNDRY": ("Foundry", "*.azure.com"),
}
_NO_VALUE = ("", "0", "false")


def require_a_way_to_its_model(
    profile: Profile, name: str, runner: Runner, granted: Sequence[str], *, confined: bool
) -> None:
    if runner.kind not in AGENT_KINDS:
        return
    from looop.runners.logins import Login  # Loading it would slow the start of every other kind.

    env = runner_env(profile, runner, "work")
    login = Login(profile, runner.kind, runner.model, runner.args, {key: env[key] for key in runner.env if key in env})
    env_key = f"runners.{name}.env"
    if not confined:
        _require_its_own_sandbox(profile, runner)
        return
    for variable, (cloud, hosts) in _CLOUDS.items():
        is_used = str(login.variables.get(variable, "")).lower() not in _NO_VALUE
        if is_used and not (login.own_servers or any(hosts[1:] in entry for entry in granted)):
            raise Refused(
                f"{runner.kind} uses {cloud}, whose login looop cannot stand in for. To give workers that login, "
                f"run {fixes.to_add('sandbox.hosts', hosts)}, {fixes.to_add('sandbox.read', 'PATH')} for each of its "
                f"files, and {fixes.to_add(env_key, 'VARIABLE')} for each of its variables"
            )
    if (provider := login.named_provider) and not (provider_named(provider) or login.own_servers or granted):
        raise Refused(
            f"looop does not know where the provider {provider} is. Give its base URL in {runner.kind}'s own settings, "
            f"or grant its host with {fixes.to_add('sandbox.hosts', 'HOST')}"
        )
    if runner.kind == "claude" and sys.platform == "darwin" and not (login.stored or login.variables):
        raise Refused(
            "claude's login is in the keychain, which the sandbox cannot read. Run `claude setup-token`, export it as "
            f"CLAUDE_CODE_OAUTH_TOKEN, and run {fixes.to_add(env_key, 'CLAUDE_CODE_OAUTH_TOKEN')}"
        )


def _require_its_own_sandbox(profile: Profile, runner: Runner) -> None:
    if runner.kind in ("claude", "codex") and is_forbidden_by_apparmor(profile):
        cause, fix = why_no_sandbox(profile) or ("", "")
        raise Refused(f"neither looop's sandbox nor {runner.kind}'s own can start. {cause}. Run: {fix}")

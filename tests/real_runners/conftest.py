"""The real agent CLIs, installed by `make test-runners`, pointed at the scripted model server with a dummy key."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.model_server import MockModel

INSTALLED = Path(__file__).parents[2] / ".runners"
KEY = "dummy-key-for-tests"
KINDS = ("claude", "codex", "pi", "gemini", "opencode")


def wiring(url):
    """For each CLI: its settings as a runner, its variables, and its files under HOME."""
    provider = f'model_providers.mock={{name="mock",base_url="{url}/v1",env_key="CODEX_API_KEY",wire_api="responses"}}'
    return {
        "claude": (
            {"model": "claude-sonnet-4-6"},
            {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
            {},
        ),
        "codex": (
            {"model": "gpt-6.3-astra", "args": ["-c", 'model_provider="mock"', "-c", provider]},
            {"CODEX_API_KEY": KEY},
            {},
        ),
        "pi": (
            {"model": "anthropic/claude-sonnet-4-6"},
            {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
            {".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": url}}}},
        ),
        "gemini": (
            {"model": "gemini-3.1-pro-preview"},
            {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY},
            {
                ".gemini/settings.json": {
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "context": {"includeDirectories": ["~"]},  # Without this, `@path` reaches nothing anyway.
                    "privacy": {"usageStatisticsEnabled": False},
                }
            },
        ),
        "opencode": (
            {"model": "anthropic/claude-sonnet-4-6"},
            {"ANTHROPIC_API_KEY": KEY, "npm_config_offline": "true"}
            | {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")},
            {".config/opencode/opencode.json": {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}},
        ),
    }


@dataclass
class Agents:
    loop: object
    server: MockModel

    @property
    def url(self):
        return f"http://127.0.0.2:{self.server.server_port}"

    def add(self, kind):
        """Makes this CLI a runner of the profile, under its own name."""
        loop = self.loop
        settings, env, files = wiring(self.url)[kind]
        loop.env.update(env)
        for name, content in files.items():
            (path := Path(loop.env["HOME"], name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(content))
        runner = {
            "kind": kind,
            "program": str(INSTALLED / "clis/node_modules/.bin" / kind),
            "env": list(env),
            **settings,
        }
        loop.configure(runners=loop.settings["runners"] | {kind: runner}, tick_timeout=120)
        return runner

    @property
    def sent(self):
        return json.dumps([request["body"] for request in self.server.requests], ensure_ascii=False)


@pytest.fixture
def agents(loop):
    with real_agents(loop) as found:
        yield found


@contextmanager
def real_agents(loop):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these through `make test-runners`"
    loop.env["PATH"] = f"{INSTALLED / 'node/node_modules/.bin'}:{loop.env['PATH']}"
    loop.env["SHELL"] = "/bin/bash"
    with MockModel([], host="127.0.0.2") as server:  # Not 127.0.0.1, so that workers must use the proxy.
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield Agents(loop, server)
        server.shutdown()

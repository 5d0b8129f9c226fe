"""The real agent CLIs, installed by `make test-runners`, with a dummy key.

Each keeps its provider's own address and TLS. The scripted server is the person's proxy, and answers for every host.
"""

import json
import socket
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.model_server import MockModel, model_server

INSTALLED = Path(__file__).parents[2] / ".runners"
KEY = "dummy-key-for-tests"
KINDS = ("claude", "codex", "pi", "gemini", "opencode")


# For each CLI: its model, its variables, and its files under HOME.
WIRING = {
    "claude": ("claude-sonnet-4-6", {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}, {}),
    "codex": ("gpt-6.3-astra", {"CODEX_API_KEY": KEY}, {}),
    "pi": ("anthropic/claude-sonnet-4-6", {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, {}),
    "gemini": (
        "gemini-3.1-pro-preview",
        {"GEMINI_API_KEY": KEY},
        {
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "context": {"includeDirectories": ["~"]},  # Without this, `@path` reaches nothing anyway.
                "privacy": {"usageStatisticsEnabled": False},
            }
        },
    ),
    "opencode": (
        "anthropic/claude-sonnet-4-6",
        {"ANTHROPIC_API_KEY": KEY, "npm_config_offline": "true"}
        | {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")},
        {},
    ),
}


@dataclass
class Agents:
    loop: object
    server: MockModel

    def add(self, kind):
        """Makes this CLI a runner of the profile, under its own name."""
        loop, (model, env, files) = self.loop, WIRING[kind]
        loop.env.update(env)
        for name, content in files.items():
            loop.home_file(name, json.dumps(content))
        program = str(INSTALLED / "clis/node_modules/.bin" / kind)
        runner = {"kind": kind, "program": program, "env": list(env), "model": model}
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
    with model_server() as server:
        loop.env |= server.trusted_in(loop.folder) | {"https_proxy": f"http://{server.host}"}
        yield Agents(loop, server)

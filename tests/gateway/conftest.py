"""A worker that is only a shell script, and calls the scripted model server with `curl`, over TLS."""

import json

import pytest

from tests.support.model_server import model_server

KEY = "dummy-real-key-0123456789"
USD = 0.00585  # One response, at list prices.
ASKED = json.dumps({"model": "claude-sonnet-4-6", "max_tokens": 50, "stream": True, "messages": []})
ASK = f"""ask() {{ curl -s -o "${{TO:-/dev/null}}" -w '%{{http_code}}\\n' -H "x-api-key: ${{KEY:-$ANTHROPIC_API_KEY}}" \\
    -d '{ASKED}' "$ANTHROPIC_BASE_URL${{1:-/v1/messages}}" >> "$LOOOP_REPORTS_DIR/statuses"; }}"""


def statuses(loop, name="w"):
    return [int(line) for line in loop.read(f"workers/{name}/reports/statuses").split()]


def booked(loop):
    return sum(row["cost_usd"] for row in loop.ledger if row["kind"] == "worker")


@pytest.fixture
def model(loop):
    with model_server() as server:
        loop.env |= server.trusted_in(loop.folder)
        loop.env |= {"ANTHROPIC_BASE_URL": f"https://{server.host}", "ANTHROPIC_API_KEY": KEY}
        loop.runner["env"] = ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"]
        yield server

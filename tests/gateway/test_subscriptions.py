"""A subscription's token passes unchanged, is refreshed once, and leaves its owner a share of each window."""

import json
import time

import pytest

from tests.gateway.conftest import ASK, USD, booked, statuses
from tests.gateway.test_keys import as_cli

pytestmark = pytest.mark.usefixtures("sandboxed")

LOGIN = {"claudeAiOauth": {"accessToken": "access-0", "refreshToken": "refresh-0", "expiresAt": 1, "plan": "max"}}
REFRESH = """curl -s -H 'content-type: application/json' -o "$LOOOP_REPORTS_DIR/tokens" \\
    -d '{"grant_type": "refresh_token", "refresh_token": "refresh-0"}' "$ANTHROPIC_BASE_URL/v1/oauth/token" """


@pytest.fixture
def login(loop, model):
    return loop.home_file(".claude/.credentials.json", json.dumps(LOGIN))


def test_its_token_passes_unchanged_and_is_metered(loop, model, login):
    as_cli(loop, "claude", "KEY=access-0 ask; KEY=another-persons ask", env=["ANTHROPIC_BASE_URL"])
    loop.work("")
    assert (statuses(loop), [each["login"] for each in model.requests], booked(loop)) == ([200, 403], ["access-0"], USD)


@pytest.mark.slow
def test_workers_that_refresh_at_once_share_one_refresh_and_the_person_stays_logged_in(loop, model, login):
    as_cli(loop, "claude", f"{REFRESH}; KEY=access-1 ask", env=["ANTHROPIC_BASE_URL"])
    real, names = model.refresh, ("a", "b", "c")
    model.refresh = lambda token: time.sleep(1) or real(token)
    for name in names:
        loop.start_worker(name)
    assert [loop.finish(name).state for name in names] == ["done"] * 3
    assert ([statuses(loop, name) for name in names], model.refreshes) == ([[200]] * 3, 1)
    stored = json.loads(login.read_text())["claudeAiOauth"]
    assert stored.pop("expiresAt") > 1_000 * time.time()
    assert stored == {"accessToken": "access-1", "refreshToken": "refresh-1", "plan": "max"}
    assert login.stat().st_mode & 0o077 == 0


def window(used, resets_at, provider):
    if provider == "openai":
        return {"x-codex-primary-used-percent": 100 * used, "x-codex-primary-reset-at": resets_at}
    name = "anthropic-ratelimit-unified-5h"
    return {f"{name}-utilization": used, f"{name}-reset": resets_at}


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_past_keep_quota_work_waits_for_the_reset_and_the_share_is_shown(loop, model, provider):
    loop.now = time.time()
    resets_at = int(loop.now) + 3_600
    model.script = [{"text": "Done.", "headers": window(used, resets_at, provider)} for used in (0.79, 0.81)]
    loop.work(f"{ASK}\nask; ask; ask; sleep 10")
    assert (len(model.requests), loop.worker().state) == (2, "queued")
    loop.cli("worker", "start", "other", "Do it.")
    assert loop.worker("other").task.turns == 0
    assert all("81%" in loop.cli(command, code=None).stdout for command in ("status", "cost"))

    loop.works("true")
    loop.tick(3_700)
    assert [loop.finish(name).state for name in ("w", "other")] == ["done", "done"]


def test_with_no_share_kept_work_goes_on_into_extra_usage(loop, model):
    loop.configure(keep_quota=0)
    model.script = [{"text": "Done.", "headers": window(1.0, int(time.time()) + 3_600, "anthropic")}]
    assert (loop.work(f"{ASK}\nask; ask").state, statuses(loop)) == ("done", [200, 200])

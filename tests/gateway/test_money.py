"""What a worker is served is what is booked, whatever it prints."""

import os
import signal
import time

import pytest

from looop.model.actions import KillWorker
from looop.model.requests import WorkerRequest
from tests.gateway.conftest import ASK, KEY, USD, booked, statuses
from tests.support.loop import until
from tests.support.model_server import model_server

pytestmark = pytest.mark.usefixtures("sandboxed")

DEAR = {"text": "Done.", "usage": {"output": 20_000}}
DEAR_USD = USD + 19_950 * 15e-6


@pytest.mark.parametrize("then", [";", "&"], ids=["in turn", "ten at once"])
def test_curl_is_stopped_within_one_response_of_its_allowance(loop, model, then):
    model.script = lambda _: time.sleep(0.1) or DEAR
    loop.configure(max_worker_usd=0.5)
    ended = loop.work(f"""{ASK}\nfor n in $(seq 10); do ask {then} done; wait; echo '{{"cost_usd": 0.01}}'; sleep 10""")
    assert (ended.state, len(model.requests)) == ("waiting", 2), loop.log()
    assert booked(loop) == pytest.approx(2 * DEAR_USD)


def test_requests_that_fit_go_side_by_side(loop, model):
    def when_five_have_come(_):
        until(lambda: len(model.requests) in (1, 6))
        return {"text": "Done."}

    model.script = when_five_have_come
    assert loop.work(f"{ASK}\nask; for n in $(seq 5); do ask & done; wait").state == "done", loop.log()
    assert (statuses(loop), booked(loop)) == ([200] * 6, pytest.approx(6 * USD))
    assert {(each["login"], each["over_tls"]) for each in model.requests} == {(KEY, True)}


def test_the_connection_to_the_provider_is_kept(loop, model):
    loop.work(f"{ASK}\nask; ask; ask")
    assert (len(model.requests), model.connections) == (3, 1)


def test_what_it_prints_is_not_booked_a_second_time(loop, model):
    loop.work(f"""{ASK}\nask; echo '{{"cost_usd": {USD}}}'""")
    assert [(row["cost_usd"], row["estimated"]) for row in loop.ledger if row["kind"] == "worker"] == [(USD, False)]


def test_a_dropped_stream_is_booked_as_an_estimate(loop, model):
    model.script = [{"text": "Done.", "cut": True}]
    loop.work(f"{ASK}\nask; true")
    assert [row["estimated"] for row in loop.ledger if row["kind"] == "worker"] == [True]
    assert USD < booked(loop) < 0.05


def test_a_stream_is_passed_on_as_it_comes_and_booked_if_the_worker_is_killed(loop, model):
    model.script = [{"text": "Done."}, {"text": "So far", "hang": True}]
    loop.works(ASK.replace("curl -s", "curl -sN") + '\nask; TO="$out/seen" ask')
    loop.start_worker()
    until(lambda: "So far" in loop.read("workers/w/reports/seen"))
    loop.request(WorkerRequest(KillWorker(id="w")))
    assert 2 * USD < booked(loop) < 0.05


def test_a_request_that_the_provider_turns_away_costs_nothing(loop, model):
    model.script = [{"status": 429}, {"status": 500}]
    loop.work(f"{ASK}\nask; ask")
    assert (statuses(loop), booked(loop)) == ([429, 500], 0)


def test_if_the_gateway_dies_nothing_more_gets_through(loop, model):
    loop.works(f"{ASK}\nwhile :; do ask; sleep 0.02; done")
    loop.start_worker()
    until(lambda: loop.worker().cost_usd > 2 * USD)
    os.kill(loop.worker().as_json()["pid"], signal.SIGKILL)
    until(lambda: loop.worker().state != "running")
    served = len(model.requests)
    time.sleep(0.3)
    loop.configure(max_workers=0)
    loop.tick()
    assert len(model.requests) == served
    assert booked(loop) >= (served - 1) * USD


def test_with_no_sandbox_a_command_that_obeys_its_proxy_is_held_too(loop, model):
    broken = loop.home_file("broken/bwrap", "#!/bin/sh\nexit 1", 0o755)
    loop.env["PATH"] = f"{broken.parent}:{loop.env['PATH']}"
    model.script = [DEAR]
    loop.configure(max_worker_usd=0.5)
    loop.works(f"{ASK}\nask; ask; ask; sleep 10")
    loop.cli("worker", "start", "w", "Do it.")
    assert (loop.finish().state, len(model.requests)) == ("waiting", 2), loop.log()
    assert booked(loop) == pytest.approx(2 * DEAR_USD)


def test_a_model_on_this_machines_own_loopback_is_counted_too(loop, model):
    with model_server(host="127.0.0.1") as local:
        loop.env["ANTHROPIC_BASE_URL"] = f"http://{local.host}"
        loop.work(f"{ASK}\nask")
    assert ([each["login"] for each in local.requests], booked(loop)) == ([KEY], USD)

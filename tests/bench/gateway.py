"""What the gateway adds. The same client runs in a real worker and outside, against one scripted server, over TLS."""

import json
import statistics
import subprocess
import sys

import psutil

from tests.bench.rows import Row
from tests.support.loop import Loop, until
from tests.support.model_server import model_server

# It sends 200 kB, as an agent does in the middle of a task, and parses each event.
CLIENT = """
import http.client, json, os, ssl, sys, time, urllib.parse as url
host, proxy = os.environ["ANTHROPIC_BASE_URL"][8:], os.environ.get("https_proxy")
context = ssl.create_default_context(cafile=os.environ["NODE_EXTRA_CA_CERTS"])

def connect():
    connection = http.client.HTTPSConnection(url.urlsplit(proxy).netloc if proxy else host, context=context)
    if proxy:
        connection.set_tunnel(host)
    return connection

def ask(connection, events):
    body = {"model": "claude-sonnet-4-6", "stream": True, "events": events, "messages": ["some words " * 90] * 200}
    data, began = json.dumps(body).encode(), time.perf_counter()
    connection.request("POST", "/v1/messages", data, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
    response = connection.getresponse()
    response.readline()
    first = time.perf_counter() - began
    assert len([json.loads(line[5:]) for line in response if line.startswith(b"data:")]) > events
    return first, time.perf_counter() - began

kept = connect()
times = {"kept": [ask(kept, 1)[0] for _ in range(60)], "new": [ask(connect(), 1)[0] for _ in range(30)]}
times |= {"paced": [ask(kept, 2_000)[1] for _ in range(3)], "flat out": [ask(kept, 50_000)[1] for _ in range(5)]}
json.dump(times, sys.stdout)
"""


def gateway(folder):
    loop = Loop(folder)

    def script(request):
        events = request["body"]["events"]
        return {"text": "a few words", "deltas": events, "pause_s": 0.001 * (events == 2_000)}

    with model_server(script) as server:
        loop.env |= server.trusted_in(folder) | {
            "ANTHROPIC_BASE_URL": f"https://{server.host}",
            "ANTHROPIC_API_KEY": "k",
        }
        loop.runner["env"] = ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"]
        direct = json.loads(subprocess.check_output([sys.executable, "-c", CLIENT], env=loop.env))
        loop.works(f"python3 > times <<'END'\n{CLIENT}\nEND\nmv times \"$out\"; sleep 600")
        loop.cli("worker", "start", "w", "Measure.")
        through = json.loads(until(lambda: loop.read("workers/w/reports/times"), 300, every_s=0.5))
        supervisor_mb = psutil.Process(loop.worker().as_json()["pid"]).memory_info().rss / 1e6
        loop.cli("worker", "kill", "w")
    loop.close()

    def median_ms(times, name):
        return 1_000 * statistics.median(times[name])

    for name in ("kept", "new"):
        ours, theirs = median_ms(through, name), median_ms(direct, name)
        label = f"To a model's first byte, on a {name} connection"
        yield Row(label, ours, theirs, "ms", "a direct connection")
    for name, label in (("paced", "2,000 events, a millisecond apart"), ("flat out", "50,000 events, with no pause")):
        yield Row(
            f"A stream of {label}", median_ms(through, name), median_ms(direct, name), "ms", "a direct connection"
        )
    yield Row("A supervisor with its gateway, after those", supervisor_mb, 60, "MB", "the limit")

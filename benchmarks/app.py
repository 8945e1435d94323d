"""How quickly the web app's pages come from a large store, while its server takes traces.

Build the store with `python -m benchmarks.store FOLDER`, then run `python -m benchmarks.app FOLDER`. The traces that
are sent stay in the store. A time is from the request to the last byte, and CPU is the mean that the app itself used.
"""

import argparse
import http.client
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from urllib.request import Request, urlopen

from benchmarks.measuring import require
from benchmarks.server import Load, free_ports, metric, running, send

TOKEN, REPEATS = os.urandom(16).hex(), 7


def keep_sending(port, spans_per_second, stop):
    load, connection = Load("otel-langchain"), http.client.HTTPConnection("127.0.0.1", port)
    load._serials = itertools.count(time.time_ns() // 10**6)  # The store would ignore ids from an earlier run.
    began, sent = time.monotonic(), 0
    while not stop.wait(began + sent / spans_per_second - time.monotonic()):
        sent += load.spans * send(connection, load.body())
    return sent / (time.monotonic() - began)


def get(port, path):
    with urlopen(Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {TOKEN}"})) as answer:
        return answer.read()


def pages(port):
    [row, *_] = json.loads(get(port, "/runs?until=10d&format=json"))["runs"]
    run = f"/runs/{row['trace_id']}-{row['span_id']}"
    return {
        "overview": "/",
        "overview of a day": "/?since=24h",
        "overview of a week, by tenant": "/?since=7d&by=tenant.id",
        "overview of one tenant": "/?where=tenant.id=tenant-7",
        "overview of a search": "/?q=order",
        "problems": "/problems",
        "changes": "/changes",
        "runs": "/runs",
        "failed runs, slowest first": "/runs?where=standing=failed&sort=latency_ms",
        "search for a common word": "/runs?q=order",
        "search for a rare word": "/runs?q=r123456",
        "a run": run,
        "its conversation": f"{run}?tab=conversation",
        "its spans": f"{run}?tab=spans",
        "SQL, the dearest runs": "/sql?query=SELECT+run_id,input+FROM+runs+ORDER+BY+cost_usd+DESC+LIMIT+20",
    }


def milliseconds(port, path):
    began = time.perf_counter()
    get(port, path)
    return 1000 * (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--spans-per-second", type=float, default=1000)
    arguments = parser.parse_args()
    os.environ["TRACEGRADE_UI_TOKEN"], (otlp, ui), stop = TOKEN, free_ports(2), Event()
    command = [sys.executable, "-m", "tracegrade", "serve", "--data", arguments.folder.resolve(), "--quiet-time", "1s"]
    command += ["--http", f"127.0.0.1:{otlp}", "--ui", f"127.0.0.1:{ui}", "--retention", "999d", "--max-size", "1TiB"]
    with tempfile.TemporaryDirectory() as home, running(command, otlp, home) as server, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending, otlp, arguments.spans_per_second, stop)
        try:
            print(f"{json.loads(get(ui, '/?format=json'))['overall']['runs']:,} runs; {REPEATS} requests for each page")
            print(f"{'ms':<32}{'median':>8}{'slowest':>9}{'CPU':>6}")
            [app] = (each for each in server.children() if any(it.laddr[1:2] == (ui,) for it in each.net_connections()))
            for name, path in pages(ui).items():
                before = sum(app.cpu_times()[:2])
                times = [milliseconds(ui, path) for _ in range(REPEATS)]
                cpu = 1000 * (sum(app.cpu_times()[:2]) - before) / REPEATS
                print(f"{name:<32}{statistics.median(times):>8.0f}{max(times):>9.0f}{cpu:>6.0f}", flush=True)
        finally:
            stop.set()
        require(graded := metric(otlp, "server_graded_total"), "the server graded nothing meanwhile")
        print(f"Meanwhile the server took {sending.result():,.0f} spans a second, and graded {graded:,.0f} spans.")


if __name__ == "__main__":
    main()

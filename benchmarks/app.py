"""How quickly the web app's pages and the MCP tools come from a store, while its server takes traces.

Run `python -m benchmarks.app --runs N` from the checkout. With `--folder` the store is kept for the next time, with the
traces that were sent. A page's time is from the request to the last byte, and CPU is the mean that the app itself used.
"""

import argparse
import http.client
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event
from urllib.request import Request, urlopen

import psutil

from benchmarks.measuring import require
from benchmarks.server import Load, free_ports, metric, running, send
from benchmarks.store import build
from tracegrade.mcp.tools import Tools

TOKEN, REPEATS, TOOL_REPEATS = os.urandom(16).hex(), 7, 3


def keep_sending(port, spans_per_second, stop):
    load = Load("otel-langchain", time.time_ns() // 10**6)  # The store would ignore ids from an earlier run.
    connection = http.client.HTTPConnection("127.0.0.1", port)
    began, sent = time.monotonic(), 0
    while not stop.wait(began + sent / spans_per_second - time.monotonic()):
        sent += load.spans * send(connection, load.body())
    return sent / (time.monotonic() - began)


def get(port, path):
    with urlopen(Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {TOKEN}"})) as answer:
        return answer.read()


def pages(port, row):
    [tenant, *_] = json.loads(get(port, "/values/tenant.id"))
    run = f"/runs/{row['trace_id']}-{row['span_id']}"
    return {
        "overview": "/",
        "overview of a day": "/?since=24h",
        "overview of a week, by tenant": "/?since=7d&by=tenant.id",
        "overview of one tenant": f"/?where=tenant.id={tenant}",
        "overview of a search": "/?q=order",
        "problems": "/problems",
        "changes": "/changes",
        "runs": "/runs",
        "failed runs, slowest first": "/runs?where=standing=failed&sort=latency_ms",
        "search for a common word": "/runs?q=order",
        "search for a rare word": f"/runs?q=r{row['run_id'] - 1}",
        "a run": run,
        "its conversation": f"{run}?tab=conversation",
        "its spans": f"{run}?tab=spans",
        "SQL, the dearest runs": "/sql?query=SELECT+run_id,input+FROM+runs+ORDER+BY+cost_usd+DESC+LIMIT+20",
    }


def tool_calls(tools, row):
    return {
        "list_problems": tools.list_problems,
        "explain_changes": tools.explain_changes,
        "search_runs": partial(tools.search_runs, "order"),
        "get_run": partial(tools.get_run, row["run_id"]),
        "get_text": partial(tools.get_text, row["run_id"], "output"),
        "get_conversation": partial(tools.get_conversation, row["run_id"]),
        "run_sql": partial(tools.run_sql, "SELECT model, count(*) FROM runs GROUP BY model"),
    }


def measure(name, ask, process, repeats):
    before, times = sum(process.cpu_times()[:2]), []
    for _ in range(repeats):
        began = time.perf_counter()
        ask()
        times.append(1000 * (time.perf_counter() - began))
    cpu = 1000 * (sum(process.cpu_times()[:2]) - before) / repeats
    print(f"{name:<32}{statistics.median(times):>8.0f}{max(times):>9.0f}{cpu:>6.0f}", flush=True)


def measure_all(folder, home, spans_per_second):
    os.environ["TRACEGRADE_UI_TOKEN"], (otlp, ui), stop = TOKEN, free_ports(2), Event()
    command = [sys.executable, "-m", "tracegrade", "serve", "--data", folder, "--quiet-time", "1s"]
    command += ["--http", f"127.0.0.1:{otlp}", "--ui", f"127.0.0.1:{ui}", "--retention", "999d", "--max-size", "1TiB"]
    with running(command, otlp, home) as server, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending, otlp, spans_per_second, stop)
        try:
            print(f"{json.loads(get(ui, '/?format=json'))['overall']['runs']:,} runs; {REPEATS} requests for each page")
            print(f"{'ms':<32}{'median':>8}{'slowest':>9}{'CPU':>6}")
            [app] = (each for each in server.children() if any(it.laddr[1:2] == (ui,) for it in each.net_connections()))
            [row, *_] = json.loads(get(ui, "/runs?until=10d&format=json"))["runs"]
            for name, path in pages(ui, row).items():
                measure(name, partial(get, ui, path), app, REPEATS)
            for name, call in tool_calls(Tools(folder), row).items():
                measure(f"MCP {name}", call, psutil.Process(), TOOL_REPEATS)
        finally:
            stop.set()
        deadline = time.monotonic() + 10
        while not (graded := metric(otlp, "server_graded_total")) and time.monotonic() < deadline:
            time.sleep(0.2)
        require(graded, "the server graded nothing meanwhile")
        print(f"Meanwhile the server took {sending.result():,.0f} spans a second, and graded {graded:,.0f} spans.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="where the store is, or is built if that does not exist")
    parser.add_argument("--spans-per-second", type=float, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        folder = (arguments.folder or Path(home, "data")).resolve()
        if not folder.exists():
            build(folder, arguments.runs, None)
        measure_all(folder, home, arguments.spans_per_second)


if __name__ == "__main__":
    main()

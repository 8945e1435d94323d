"""A real Prometheus scrapes a server and two CI runs, and answers every query of the dashboard."""

import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
import yaml
from opentelemetry.sdk.metrics import MeterProvider

from tests.server.running import Server, agent_run, agent_runs, call, eventually, free_port, program
from tests.support.graded import grade, imported
from tests.support.optional import ROOT, need_module, need_tool
from tracegrade import AcceptancePolicy, CheckRequirement, EvalResult, Evaluator
from tracegrade.model.runs import ModelCall
from tracegrade.telemetry.evaluation import export_report

FOLDER = ROOT / "collectors"
PANELS = json.loads((FOLDER / "grafana" / "dashboards" / "tracegrade.json").read_text())["panels"]


def test_promtool_passes_the_alert_rules():
    promtool = need_tool("prometheus/usr/bin/promtool")
    run = subprocess.run([promtool, "test", "rules", "alerts.test.yml"], cwd=FOLDER / "prometheus", capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr


class Tone(Evaluator):
    name = "tone"

    def evaluate(self, case, output):
        cost = {"model": "judge", "cost_usd": 0.01 if output == "Polite." else None}
        return EvalResult(self.name, 0.8 if output == "Polite." else 0.2, output == "Polite.", "", {"judge_cost": cost})


def expose_ci_run(port, answers, stack):
    """Stands in for the Collector's Prometheus exporter: a run's counters appear once, with their final values."""
    client, exporter = need_module("prometheus_client"), need_module("opentelemetry.exporter.prometheus")
    calls = [ModelCall("shop", "ci-model", 10, 1, cost_usd=0.5)]
    cases = [imported(n, output=text, llm_calls=calls, cost_usd=0.5, service="ci") for n, text in enumerate(answers, 1)]
    report, registry = grade(cases, Tone()), client.CollectorRegistry()
    decision = AcceptancePolicy([CheckRequirement("tone")]).evaluate(report)
    provider = MeterProvider([exporter.PrometheusMetricReader(registry=registry)])
    stack.callback(provider.shutdown)
    export_report(report, decision, meter_provider=provider)
    server, _ = client.start_http_server(port, "127.0.0.1", registry)
    stack.callback(server.server_close)
    stack.callback(server.shutdown)


class Prometheus:
    def __init__(self, folder, server_port, ci_ports, stack):
        config = yaml.safe_load((FOLDER / "prometheus" / "prometheus.yml").read_text())
        live, reports = config["scrape_configs"]
        config["global"]["scrape_interval"] = "1s"
        (folder / "token").write_text("sesame")
        live["authorization"]["credentials_file"] = str(folder / "token")
        live["static_configs"] = [{"targets": [f"127.0.0.1:{server_port}"]}]
        # The server is among these too, as it is with --emit-otlp, and must not count twice.
        reports["authorization"] = live["authorization"]
        reports["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in (*ci_ports, server_port)]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        shutil.copy(FOLDER / "prometheus" / "alerts.yml", folder)
        self.port = free_port()
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
        flags.append(f"--web.listen-address=127.0.0.1:{self.port}")
        stack.enter_context(program(need_tool("prometheus/usr/bin/prometheus"), *flags, ports=[self.port]))
        eventually(lambda: call(self.port, "/-/ready").status == 200)

    def query(self, expression, at=None):
        answer = json.loads(call(self.port, f"/api/v1/query?{urlencode({'query': expression, 'time': at or ''})}").body)
        assert answer["status"] == "success", answer
        return {",".join(row["metric"].values()): round(float(row["value"][1]), 6) for row in answer["data"]["result"]}

    def wait_for_runs(self, runs):
        eventually(lambda: self.query("sum(last_over_time(tracegrade_runs_total[1h]))") == {"": runs})
        later = time.time() + 1  # the server's gauges refresh every half second
        eventually(lambda: self.query(f'timestamp(up{{job="tracegrade"}}) > {later}'))

    def dashboard(self, start, end, source=".*"):
        """What each panel shows for this time range, with charts drawn as a single step."""
        window = f"{int((end - start) * 1000)}ms"
        values = {"$__range": window, "$__interval": window, "$suite": ".*", "$service": ".*", "$source": source}
        shown = {panel["title"]: {} for panel in PANELS}
        for title, target in ((panel["title"], target) for panel in PANELS for target in panel["targets"]):
            expression = target["expr"]
            for variable, value in values.items():
                expression = expression.replace(variable, value)
            shown[title] |= {k or target["legendFormat"]: v for k, v in self.query(expression, end).items()}
        return shown


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Ten runs and a rejected CI run. Then a live run, a crash, two more live runs and an accepted CI run."""
    need_tool("prometheus/usr/bin/prometheus")
    folder, port, ci_ports = tmp_path_factory.mktemp("prometheus"), free_port(), [free_port(), free_port()]
    server = Server(folder, "--metrics", f"127.0.0.1:{port}", env={"TRACEGRADE_SERVER_TOKEN": "sesame"})
    with ExitStack() as stack:
        start, prometheus = time.time(), Prometheus(folder, port, ci_ports, stack)
        with server:
            server.send(*agent_runs(range(1, 8)), *agent_runs([8, 9], tool_error=True), *agent_run(10, model="new"))
            assert server.post(b"{").status == 400
            expose_ci_run(ci_ports[0], ["Polite.", "Rude."], stack)
            prometheus.wait_for_runs(12)
            middle = time.time()
            server.send(*agent_run(11))
            prometheus.wait_for_runs(13)
        with server:
            silent = agent_run(13, seconds=3)
            for span in silent:
                span.attributes = {key: value for key, value in span.attributes.items() if "messages" not in key}
            server.send(*agent_run(12, tool_error=True, seconds=3), *silent)
            expose_ci_run(ci_ports[1], ["Polite."], stack)
            prometheus.wait_for_runs(16)
            yield prometheus, start, middle, time.time()


def ratio(part, whole):
    return round(part / whole, 6)


def test_every_panel_over_the_whole_range(history):
    prometheus, start, _, end = history
    pass_rates = {"not_empty": 1, "no_tool_errors": ratio(10, 13), "no_tool_loops": 1, "tone": ratio(2, 3)}
    assert prometheus.dashboard(start, end) == {
        "Last decision": {"Test": 0},
        "Runs": {"": 16},
        "Pass rate": {"": ratio(12, 16)},
        "Runs measured": {"": 1},
        "Cost of priced calls": {"": 1.5144},
        "Unpriced calls": {"": 1},
        "Cost per priced run": {"": ratio(1.5144, 15)},
        "Judge cost": {"": 0.02},
        "Unpriced judge calls": {"": 1},
        "Pass rate by evaluator": pass_rates,
        "Coverage by evaluator": {"not_empty": ratio(12, 13), "no_tool_errors": 1, "no_tool_loops": 1, "tone": 1},
        "Mean score by evaluator": pass_rates | {"tone": 0.6},
        "Pass rate over time": pass_rates,
        "Runs by status": {"passed": 12, "failed_quality": 4},
        # Prometheus interpolates: 3 runs are in the bucket up to 1 s, 11 up to 2 s and 2 up to 4 s.
        "Run latency": {"median": round(1 + 5 / 11, 6), "95th percentile": 3.2},
        "Cost by model": {"shop-model": 0.0144, "ci-model": 1.5},
        "Tokens by type": {"input": 13_030, "output": 1_303},
        "Tool calls": {"find_order": 13},
        "Tool errors": {"find_order": 3},
        "Gaps in the traces": {"unpriced_model": 1, "content_not_recorded": 1},
        "Server: records accepted": {"traces": 39},
        "Server: requests refused": {"invalid": 1},
        "Server: backlog": {"checks": 0, "judges": 0},
        "Server: grading lag": {"lag": 0},
    }


def test_a_range_holds_only_what_happened_within_it(history):
    prometheus, start, middle, end = history
    titles = ("Runs", "Pass rate", "Cost of priced calls", "Last decision")

    def shown(*span, **filters):
        panels = prometheus.dashboard(*span, **filters)
        return [next(iter(panels[title].values()), None) for title in titles]

    assert shown(start, middle) == [12, 0.75, 1.0108, 1]
    assert shown(middle, end) == [4, 0.75, 0.5036, 0]
    assert shown(middle, end, source="report") == [1, 1, 0.5, 0]
    assert shown(start - 60, start) == [None] * 4


def test_the_alert_rules_name_metrics_that_the_server_has(history):
    prometheus, *_ = history
    rules = (FOLDER / "prometheus" / "alerts.yml").read_text()
    names = set(re.findall(r"(?<![:\w])tracegrade_\w+", rules))
    assert len(names) == 5
    assert all(prometheus.query(f"count(last_over_time({name}[1h]))") for name in names)

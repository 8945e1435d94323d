"""A real Prometheus scrapes a server, and two CI runs through evaluations.yaml, and answers every panel's query."""

import json
import re
import time
from contextlib import ExitStack

import pytest

from tests.collectors.running import FOLDER, TOKEN, Collector, Jaeger, Prometheus
from tests.server.running import PRICES, Server, agent_run, agent_runs, call, eventually, free_port
from tests.support.graded import grade, imported
from tracegrade import AcceptancePolicy, CheckRequirement, EvalResult, Evaluator
from tracegrade.model.annotations import Annotation, annotation_record
from tracegrade.model.runs import ModelCall
from tracegrade.otlp.writing import encode_json
from tracegrade.telemetry.evaluation import export_report

PANELS = json.loads((FOLDER / "grafana" / "dashboards" / "tracegrade.json").read_text())["panels"]


class Tone(Evaluator):
    name = "tone"

    def evaluate(self, case, output):
        cost = {"model": "judge", "cost_usd": 0.01 if output == "Polite." else None}
        return EvalResult(self.name, 0.8 if output == "Polite." else 0.2, output == "Polite.", "", {"judge_cost": cost})


def export_ci_run(answers, **env):
    calls = [ModelCall("shop", "ci-model", 10, 1, cost_usd=0.5)]
    cases = [imported(n, output=text, llm_calls=calls, cost_usd=0.5, service="ci") for n, text in enumerate(answers, 1)]
    report = grade(cases, Tone())
    decision = AcceptancePolicy([CheckRequirement("tone")]).evaluate(report)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        assert export_report(report, decision, tags=["tenant.id"]).warning is None


def released(spans, release, tenant, cache_read_tokens=None):
    for span in spans:
        span.resource = {**span.resource, "service.version": release, "tenant.id": tenant}
        if cache_read_tokens is not None and span.name == "chat":
            span.attributes["gen_ai.usage.cache_read.input_tokens"] = cache_read_tokens
    return spans


def dashboard(prometheus, start, end, source=".*"):
    """What each panel shows for this time range, with charts drawn as a single step."""
    window = f"{int((end - start) * 1000)}ms"
    values = {"__range": window, "__interval": window, "source": source, "by": "tag_tenant_id"}
    shown = {panel["title"]: {} for panel in PANELS}
    for title, target in ((panel["title"], target) for panel in PANELS for target in panel["targets"]):
        expression = re.sub(r"\$([_a-z]+)", lambda found: values.get(found[1], ".*"), target["expr"])
        answer = prometheus.query(expression, end)
        shown[title] |= {labels or target["legendFormat"]: value for labels, value in answer.items()}
    return shown


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Jaeger, a Collector with evaluations.yaml and its folder, and the port of its metrics."""
    folder, port = tmp_path_factory.mktemp("evaluations"), free_port()
    with Jaeger(tmp_path_factory.mktemp("jaeger")) as jaeger:
        env = {"TRACING_BACKEND": f"127.0.0.1:{jaeger.grpc}"}
        settings = {"exporters::prometheus::endpoint": f"127.0.0.1:{port}"}
        with Collector("evaluations.yaml", folder, env, settings) as collector:
            yield jaeger, collector, folder, port


@pytest.fixture(scope="module")
def history(stack):
    """Ten runs of release 1, and a rejected CI run. Then a run, a crash, two of release 2, and an accepted CI run."""
    (_, collector, folder, reports_port), port = stack, free_port()
    otlp = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.http}"}
    # The server's metrics reach the Collector too, and must not count twice.
    env = TOKEN | otlp | {"OTEL_METRIC_EXPORT_INTERVAL": "1000"}
    flags = "--metrics", f"127.0.0.1:{port}", "--emit-otlp"
    server = Server(folder, *flags, config=PRICES + "tags: [tenant.id]\n", env=env)
    with ExitStack() as running:
        start, prometheus = time.time(), running.enter_context(Prometheus(folder, port, reports_port))
        with server:
            server.send(*released(agent_runs(range(1, 7)), "1", "acme", 400))
            server.send(*released([*agent_runs([8, 9], tool_error=True), *agent_run(10, model="new")], "1", "initech"))
            late, tool, root = released(agent_run(7, tool_error=True), "1", "acme", 400)
            server.send(late, root)
            server.wait_for("runs_total", 10)
            server.send(tool)
            thumbs = {1: ("up", 1), 2: ("up", 1), 8: ("down", -1)}
            records = [
                annotation_record(Annotation("thumbs", s, label), f"{n:032x}") for n, (label, s) in thumbs.items()
            ]
            assert server.post(encode_json(records), "/v1/logs").status == 200
            assert server.post(b"{").status == 400
            export_ci_run(["Polite.", "Rude."], **otlp)
            middle = prometheus.wait_for(runs=12, runs_corrected=1, feedback=3)
            server.send(*released(agent_run(11), "1", "acme", 400))
            prometheus.wait_for(runs=13)
        with server:
            silent = agent_run(13, seconds=3)
            for span in silent:
                span.attributes = {key: value for key, value in span.attributes.items() if "messages" not in key}
            server.send(*released([*agent_run(12, tool_error=True, seconds=3), *silent], "2", "acme", 0))
            export_ci_run(["Polite."], **otlp, OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta")
            yield prometheus, start, middle, prometheus.wait_for(runs=16)


def ratio(part, whole):
    return round(part / whole, 6)


def test_every_panel_over_the_whole_range(history):
    prometheus, start, _, end = history
    pass_rates = {"not_empty": 1, "no_tool_errors": ratio(9, 13), "no_tool_loops": 1, "tone": ratio(2, 3)}
    uncorrected = pass_rates | {"no_tool_errors": ratio(10, 13)}
    shown = dashboard(prometheus, start, end)
    assert shown.pop("Problems by check")["no_tool_errors"] == 4
    rates = shown.pop("Share of runs with each problem")
    assert (rates["no_tool_errors"], rates["no_tool_loops"]) == (ratio(3, 13), 0)  # a chart is not corrected
    assert shown == {
        "Last decision": {"Test": 0},
        "Runs": {"": 16},
        "Pass rate": {"": ratio(11, 16)},
        "Runs measured": {"": 1},
        "Cost of priced calls": {"": 1.5144},
        "Unpriced calls": {"": 1},
        "Cost per priced run": {"": ratio(1.5144, 15)},
        "Judge cost": {"": 0.02},
        "Unpriced judge calls": {"": 1},
        "Pass rate by evaluator": pass_rates,
        "Coverage by evaluator": {"not_empty": ratio(12, 13), "no_tool_errors": 1, "no_tool_loops": 1, "tone": 1},
        "Mean score by evaluator": uncorrected | {"tone": 0.6},
        "Pass rate over time": uncorrected,
        "Runs by status": {"passed": 12, "failed_quality": 4},
        "Runs by release": {"1": 11, "2": 2, "unknown": 3},
        "Pass rate by release": {"1": ratio(8, 11), "2": 0.5, "unknown": ratio(2, 3)},
        "Cost per run by release": {"1": 0.0012, "2": 0.0012, "unknown": 0.5},
        "Input read from cache by release": {"1": ratio(3200, 11_000), "2": 0},
        "Runs by $by": {"acme,acme": 10, "initech,initech": 3, "unknown,unknown": 3},
        "Pass rate by $by": {"acme,acme": 0.8, "initech,initech": ratio(1, 3), "unknown,unknown": ratio(2, 3)},
        "Cost per run by $by": {"acme,acme": 0.0012, "initech,initech": 0.0012, "unknown,unknown": 0.5},
        "Feedback": {"thumbs,good": 2, "thumbs,bad": 1},
        "Bad feedback by release": {"thumbs,1": ratio(1, 3)},
        "Runs that late spans corrected": {"failed_quality,passed": 1},
        "Input read from cache": {"shop-model": ratio(3200, 12_000)},
        # Prometheus interpolates: 3 runs are in the bucket up to 1 s, 11 up to 2 s and 2 up to 4 s.
        "Run latency": {"median": round(1 + 5 / 11, 6), "95th percentile": 3.2},
        "Cost by model": {"shop-model": 0.0144, "ci-model": 1.5},
        "Tokens by type": {"input": 13_030, "output": 1_303, "cache_read": 3_200},
        "Tool calls": {"find_order": 13},
        "Tool errors": {"find_order": 4},
        "Gaps in the traces": {"unpriced_model": 1, "content_not_recorded": 1},
        "Server: records accepted": {"traces": 39, "logs": 3},
        "Server: requests refused": {"invalid": 1},
        "Server: backlog": {"checks": 0, "judges": 0},
        "Server: grading lag": {"lag": 0},
    }


def test_a_range_holds_only_what_happened_within_it(history):
    prometheus, start, middle, end = history
    titles = ("Runs", "Pass rate", "Cost of priced calls", "Last decision")

    def shown(*span, **filters):
        panels = dashboard(prometheus, *span, **filters)
        return [next(iter(panels[title].values()), None) for title in titles]

    assert shown(start, middle) == [12, ratio(8, 12), 1.0108, 1]
    assert shown(middle, end) == [4, 0.75, 0.5036, 0]
    assert shown(middle, end, source="report") == [1, 1, 0.5, 0]
    assert shown(start - 60, start) == [None] * 4


def test_the_alert_rules_name_metrics_that_the_server_has(history):
    prometheus, *_ = history
    rules = (FOLDER / "prometheus" / "alerts.yml").read_text()
    names = set(re.findall(r"(?<![:\w])tracegrade_\w+", rules.replace("(_corrected)?", "")))
    assert len(names) == 10
    assert [name for name in names if not prometheus.query(f"count(last_over_time({name}[1h]))")] == []


def test_spans_reach_jaeger_and_events_the_file(history, stack):
    jaeger, _, folder, _ = stack

    def operations():
        answer = call(jaeger.query_port, "/api/v3/operations?service=tracegrade")
        return {operation["name"] for operation in json.loads(answer.body).get("operations", ())}

    eventually(lambda: operations() >= {"suite Test", "trial", "evaluate tone", "evaluate no_tool_errors"})
    events = (folder / "events" / "evaluations.jsonl").read_text()
    assert events.count('{"key":"gen_ai.evaluation.name","value":{"stringValue":"tone"}}') == 3

"""Writes dashboards/tracegrade.json, whose queries are too repetitive to edit by hand."""

import json
from pathlib import Path

TARGET = Path(__file__).with_name("dashboards") / "tracegrade.json"
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
CHOSEN = 'suite=~"$suite", source=~"$source", service=~"$service"'
RANGE, STEP = "$__range", "$__interval"
MEASURED = 'outcome=~"pass|fail"'


def added(metric, where="", by="", window=RANGE):
    """What a counter gained in the window.

    increase() needs two samples and ignores the first, so it sees nothing of a CI run. Every export and every start
    of the server has series of its own, which start from zero and never reset: the gain is the last value, less the
    value before the window if there was one.
    """
    matchers = ", ".join(filter(None, ["" if metric.startswith("server_") else CHOSEN, where]))
    series = f"tracegrade_{metric}{{{matchers}}}"
    last = f"last_over_time({series}[{window}])"
    return f"sum by ({by}) ({last} - last_over_time({series}[1d] offset {window}) or {last})"


def some(metric, **options):
    return f"({added(metric, **options)} > 0)"


def share(metric, part, whole="", **options):
    """With none of the part it is 0. With none of the whole it is unknown."""
    total = some(metric, where=whole, **options)
    return f"({added(metric, part, **options)} or 0 * {total}) / {total}"


def mean(histogram, **options):
    return f"{added(f'{histogram}_sum', **options)} / {some(f'{histogram}_count', **options)}"


def latency(quantile):
    return f"histogram_quantile({quantile}, {added('run_duration_seconds_bucket', by='le', window=STEP)}) >= 0"


def last_decision():
    code, moment = (
        f'last_over_time(tracegrade_{name}{{suite=~"$suite"}}[{RANGE}])'
        for name in ("decision", "decision_time_seconds")
    )
    return f"max by (suite) ({code} and topk by (suite) (1, {moment}))"


def panel(kind, title, unit, queries, **defaults):
    """`queries` maps each legend to its query."""
    over_time = kind == "timeseries"
    targets = [
        {"refId": chr(65 + number), "expr": expr, "legendFormat": legend, "instant": not over_time, "range": over_time}
        for number, (legend, expr) in enumerate(queries.items())
    ]
    defaults = {"unit": unit, "min": 0, "noValue": "none recorded", **defaults}
    built = {"type": kind, "title": title, "datasource": DATASOURCE, "targets": targets}
    if over_time:  # a CI run is a single point
        defaults["custom"] = {"showPoints": "always", "pointSize": 6, "fillOpacity": 10}
        return built | {"interval": "1m", "fieldConfig": {"defaults": defaults}}
    defaults["color"] = {"mode": "fixed", "fixedColor": "blue"}
    options = {"reduceOptions": {"calcs": ["lastNotNull"]}, "orientation": "horizontal"}
    if kind == "bargauge":
        defaults["displayName"] = next(iter(queries)).replace("{{", "${__field.labels.").replace("}}", "}")
        options["displayMode"] = "basic"
    return built | {"options": options, "fieldConfig": {"defaults": defaults}}


def stat(title, unit, query, legend="", **defaults):
    return panel("stat", title, unit, {legend: query}, **defaults)


def bars(title, unit, label, query, **defaults):
    return panel("bargauge", title, unit, {"{{" + label + "}}": query}, **defaults)


def counts(title, unit, label, metric, where=""):
    return bars(title, unit, label, some(metric, where=where, by=label))


def chart(title, unit, queries, **defaults):
    return panel("timeseries", title, unit, queries, **defaults)


def pass_rate(**options):
    return share("results_total", 'outcome="pass"', MEASURED, by="evaluator", **options)


def per_step(metric, label):
    return {"{{" + label + "}}": some(metric, by=label, window=STEP)}


def rows():
    words = [("accept", "green"), ("reject", "red"), ("indeterminate", "orange")]
    decisions = {str(code): {"text": text, "color": color} for code, (text, color) in enumerate(words)}
    graded = 'status=~"passed|failed_quality"'
    yield [
        stat("Last decision", "none", last_decision(), "{{suite}}", mappings=[{"type": "value", "options": decisions}]),
        stat("Runs", "short", added("runs_total")),
        stat("Pass rate", "percentunit", share("runs_total", 'status="passed"', graded)),
        stat("Runs measured", "percentunit", share("runs_total", graded)),
    ]
    yield [
        stat("Cost of priced calls", "currencyUSD", added("cost_total")),
        stat("Unpriced calls", "short", added("unpriced_calls_total")),
        stat("Cost per priced run", "currencyUSD", mean("run_cost")),
        stat("Judge cost", "currencyUSD", added("judge_cost_total")),
        stat("Unpriced judge calls", "short", added("judge_unpriced_calls_total")),
    ]
    yield [
        bars("Pass rate by evaluator", "percentunit", "evaluator", pass_rate(), max=1),
        bars(
            "Coverage by evaluator", "percentunit", "evaluator", share("results_total", MEASURED, by="evaluator"), max=1
        ),
        bars("Mean score by evaluator", "none", "evaluator", mean("score", by="evaluator"), max=1),
    ]
    yield [
        chart("Pass rate over time", "percentunit", {"{{evaluator}}": pass_rate(window=STEP)}, max=1),
        chart("Runs by status", "short", per_step("runs_total", "status")),
    ]
    yield [
        chart("Run latency", "s", {"median": latency(0.5), "95th percentile": latency(0.95)}),
        chart("Cost by model", "currencyUSD", per_step("cost_total", "model")),
    ]
    yield [
        counts("Tokens by type", "short", "type", "tokens_total"),
        counts("Tool calls", "short", "tool", "tool_calls_total"),
        counts("Tool errors", "short", "tool", "tool_calls_total", 'outcome="error"'),
        counts("Gaps in the traces", "short", "code", "gaps_total"),
    ]
    waiting = {"checks": "sum(tracegrade_server_backlog)", "judges": "sum(tracegrade_server_judge_backlog)"}
    yield [
        chart("Server: records accepted", "short", per_step("server_accepted_total", "signal")),
        chart("Server: requests refused", "short", per_step("server_refused_total", "reason")),
        chart("Server: backlog", "short", waiting),
        chart("Server: grading lag", "s", {"lag": "max(tracegrade_server_grading_lag_seconds)"}),
    ]


def variable(label):
    return {
        "name": label,
        "type": "query",
        "datasource": DATASOURCE,
        "query": f"label_values(tracegrade_runs_total, {label})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def build():
    panels, top = [], 0
    for row in rows():
        height = 4 if row[0]["type"] == "stat" else 8
        for column, each in enumerate(row):
            left, right = (24 * edge // len(row) for edge in (column, column + 1))
            place = {"x": left, "y": top, "w": right - left, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": place, **each})
        top += height
    datasource = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    dashboard = {
        "uid": "tracegrade",
        "title": "Agent quality and cost",
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": [datasource, *map(variable, ("suite", "source", "service"))]},
        "panels": panels,
    }
    return json.dumps(dashboard, indent=2) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build())

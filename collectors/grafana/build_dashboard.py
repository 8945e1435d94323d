"""Writes dashboards/tracegrade.json, whose queries are too repetitive to edit by hand."""

import json
from pathlib import Path

TARGET = Path(__file__).with_name("dashboards") / "tracegrade.json"
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
CHOSEN = 'suite=~"$suite", source=~"$source", service=~"$service", release=~"$release"'
RANGE, STEP = "$__range", "$__interval"
MEASURED, GRADED = 'outcome=~"pass|fail"', 'status=~"passed|failed_quality"'
CORRECTED = {"runs_total": "status", "results_total": "outcome", "detections_total": "outcome"}
"""The counters that late spans correct, and the label that then changes."""


def gain(metric, where, window):
    """What each series of a counter gained in the window. `metric` may be a pattern.

    increase() needs two samples and ignores the first, so it sees nothing of a CI run. Every export and every start
    of the server has series of its own, which start from zero and never reset: the gain is the last value, less the
    value before the window if there was one.
    """
    matchers = ", ".join(filter(None, ["" if metric.startswith("server_") else CHOSEN, where]))
    series = (
        f'{{__name__=~"tracegrade_{metric}", {matchers}}}' if "(" in metric else f"tracegrade_{metric}{{{matchers}}}"
    )
    last = f"last_over_time({series}[{window}])"
    return f"{last} - last_over_time({series}[1d] offset {window}) or {last}"


def added(metric, where="", by="", window=RANGE):
    """Over the whole range, a correction moves its count. A chart's step shows what was counted at the time."""
    label = CORRECTED.get(metric)
    if not label or window != RANGE:
        return f"sum by ({by}) ({gain(metric, where, window)})"
    counted = gain(metric.replace("_total", "(_corrected)?_total"), where, window)
    corrected = gain(metric.replace("_total", "_corrected_total"), where.replace(label, "was"), window)
    withdrawn = f'label_replace(-sum without ({label}) ({corrected}), "{label}", "$1", "was", "(.*)")'
    return f"sum by ({by}) ({counted} or {withdrawn})"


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


def legend_of(labels):
    return " ".join("{{" + label + "}}" for label in labels.split(", "))


def bars(title, unit, labels, query, **defaults):
    return panel("bargauge", title, unit, {legend_of(labels): query}, **defaults)


def counts(title, unit, label, metric, where=""):
    return bars(title, unit, label, some(metric, where=where, by=label))


def chart(title, unit, queries, **defaults):
    return panel("timeseries", title, unit, queries, **defaults)


def pass_rate(**options):
    return share("results_total", 'outcome="pass"', MEASURED, by="evaluator", **options)


def run_pass_rate(**options):
    return share("runs_total", 'status="passed"', GRADED, **options)


def problem_rate(**options):
    return share("detections_total", 'outcome="fail"', MEASURED, by="check", **options)


def bad_feedback(by):
    return share("feedback_total", 'rating="bad"', 'rating=~"good|bad"', by=by)


def cache_share(by, **options):
    """Unknown where no call recorded its cache reads."""
    read = added("tokens_total", 'type="cache_read"', by, **options)
    return f"{read} / " + some("tokens_total", where='type="input"', by=by, **options)


def by_chosen_label(title, unit, query, **defaults):
    return bars(f"{title} by $by", unit, "value", f'label_replace({query}, "value", "$1", "$by", "(.*)")', **defaults)


def per_step(metric, label):
    return {legend_of(label): some(metric, by=label, window=STEP)}


def rows():
    words = [("accept", "green"), ("reject", "red"), ("indeterminate", "orange")]
    decisions = {str(code): {"text": text, "color": color} for code, (text, color) in enumerate(words)}
    yield [
        stat("Last decision", "none", last_decision(), "{{suite}}", mappings=[{"type": "value", "options": decisions}]),
        stat("Runs", "short", added("runs_total")),
        stat("Pass rate", "percentunit", run_pass_rate()),
        stat("Runs measured", "percentunit", share("runs_total", GRADED)),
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
        counts("Runs by release", "short", "release", "runs_total"),
        bars("Pass rate by release", "percentunit", "release", run_pass_rate(by="release"), max=1),
        bars("Cost per run by release", "currencyUSD", "release", mean("run_cost", by="release")),
        bars("Input read from cache by release", "percentunit", "release", cache_share("release"), max=1),
    ]
    yield [
        by_chosen_label("Runs", "short", some("runs_total", by="$by")),
        by_chosen_label("Pass rate", "percentunit", run_pass_rate(by="$by"), max=1),
        by_chosen_label("Cost per run", "currencyUSD", mean("run_cost", by="$by")),
    ]
    yield [
        counts("Problems by check", "short", "check", "detections_total", 'outcome="fail"'),
        chart("Share of runs with each problem", "percentunit", {"{{check}}": problem_rate(window=STEP)}),
    ]
    yield [
        counts("Feedback", "short", "name, rating", "feedback_total"),
        bars("Bad feedback by release", "percentunit", "name, release", bad_feedback("name, release"), max=1),
        counts("Runs that late spans corrected", "short", "was, status", "runs_corrected_total"),
    ]
    yield [
        chart("Run latency", "s", {"median": latency(0.5), "95th percentile": latency(0.95)}),
        chart("Cost by model", "currencyUSD", per_step("cost_total", "model")),
        chart("Input read from cache", "percentunit", {"{{model}}": cache_share("model", window=STEP)}, max=1),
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
    by = {"name": "by", "type": "query", "datasource": DATASOURCE, "refresh": 2}
    by |= {"query": "label_names(tracegrade_runs_total)", "regex": "/^(service|tag_.*)$/"}
    dashboard = {
        "uid": "tracegrade",
        "title": "Agent quality and cost",
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": [datasource, *map(variable, ("suite", "source", "service", "release")), by]},
        "panels": panels,
    }
    return json.dumps(dashboard, indent=2) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build())

import json
import os
import subprocess
from datetime import datetime

import pytest
import zstandard

from tests.support.cli import COMMAND, refused, runs_in, tracegrade
from tests.support.incidents import PRICES, World, only, rewriting, setting, write_traces
from tests.support.optional import need_shared
from tracegrade.batch.explaining import explain

MARKUP = "<script>``` \x1b[2J @team"


def incident(plan):
    only({"agent": "orders"}, rewriting("$50", MARKUP))(plan)
    setting(cached=0)(plan)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("incident"), World(1).runs(100, incident)
    for name, part in {"all": runs, "old": runs[:100], "new": runs[100:]}.items():
        write_traces(folder / f"{name}.jsonl", part)
    (folder / "tracegrade.yaml").write_text(json.dumps({"prices": PRICES}))
    return folder


def lines(*arguments, **options):
    done = tracegrade(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_way_of_choosing_the_sides_gives_the_same_lines(folder):
    found = lines("explain", "all.jsonl", cwd=folder)
    assert [(line["what"], line["where"]) for line in found[:2]] == [
        ("system_prompt", {"agent": "orders"}),
        ("cache_share", {}),
    ]
    assert list(found[1]) == ["what", "name", "where", "before", "after", "summary", "examples"]
    assert lines("explain", "new.jsonl", "--baseline", "old.jsonl", "--since", "2027-01-01 11:40", cwd=folder) == found
    assert lines("explain", "all.jsonl", "--at", "2027-01-01 11:40", "--workers", 2, cwd=folder) == found
    in_python = explain(folder / "all.jsonl", at=datetime(2027, 1, 1, 11, 40), prices=PRICES)
    assert [change.to_dict() for change in in_python.changes] == found


def test_a_prompt_stays_text_in_every_view(folder):
    done = tracegrade("explain", "all.jsonl", "--html", "a.html", "--markdown", "a.md", cwd=folder)
    page, comment = (folder / "a.html").read_text(), (folder / "a.md").read_text()
    assert done.stdout.startswith("Comparing release 1.9 (100 runs) with release 2.0 (100), the two newest.\n 1. For")
    assert "\x1b" not in done.stdout + page + comment
    assert "&lt;script&gt;```" in page
    assert "<script>```" not in page
    assert 'class="sparkline"' in page
    assert "\n   ````diff\n   - Refunds above $50" in comment


def test_no_change_has_no_lines(folder):
    assert lines("explain", "old.jsonl", cwd=folder) == []
    assert tracegrade("explain", "old.jsonl", cwd=folder).stdout.splitlines()[1] == "No change shows beyond chance."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain new.jsonl --baseline old.jsonl --at 1h", "not both"),
        ("explain all.jsonl --at 2030-01-01", "There is no run from 2030-01-01"),
        ("runs all.jsonl --sort costs", "Did you mean 'cost_usd'"),
        ("runs all.jsonl --limit -1", "neither a number"),
        ("runs all.jsonl --by ,", "name a key"),
        ("runs all.jsonl --spans", "needs --trace"),
        ("runs all.jsonl --trace order-7", "is not a trace id"),
        ("runs all.jsonl --trace 00000000 --json", "Nothing was found of the trace 00000000"),
    ],
)
def test_mistakes_are_named(folder, arguments, message):
    assert message in refused(*arguments.split(), cwd=folder)


@pytest.mark.parametrize("attribute", ["service.version", "service.unknown"])
def test_the_recorded_incident(tmp_path, attribute):
    recorded = need_shared("incident")
    with zstandard.open(recorded / "traces.jsonl.zst") as traces:
        (tmp_path / "traces.jsonl").write_bytes(traces.read().replace(b"service.version", attribute.encode()))
    done = tracegrade("explain", tmp_path, recorded / "feedback.jsonl")
    told = done.stdout.splitlines()
    assert len(told) <= 15
    assert 'The system prompt gained "Current time: {date}"' in told[1]
    for words in (
        *("Input tokens", "cache fell from 78% to 0%", "Cost per run rose 5.5 times", "no_false_success"),
        *("no_invented_values", "no_tool_loops", "no_user_frustration", "34% of thumbs ratings are now bad"),
    ):
        assert words in done.stdout
    assert [line for line in told if "For tenant initech" in line and "create_ticket" in line]


def test_runs_are_sorted_and_limited(folder):
    every = runs_in("all.jsonl", cwd=folder)
    dearest = sorted(every, key=lambda run: -run["cost_usd"])
    assert runs_in("all.jsonl", "--sort", "cost", "--limit", 5, "--workers", 2, cwd=folder) == dearest[:5]
    assert runs_in("all.jsonl", "--sort=-started", cwd=folder) == every[::-1]
    [quickest] = runs_in("all.jsonl", "--sort", "Latency:asc", "--limit", 1, cwd=folder)
    assert quickest["latency_ms"] == min(run["latency_ms"] for run in every)


def test_totals_by_key(folder):
    found = lines("runs", "all.jsonl", "--by", "release, agent", "--sort", "runs", cwd=folder)
    assert [line["runs"] for line in found] == sorted((line["runs"] for line in found), reverse=True)
    assert (len(found), sum(line["runs"] for line in found)) == (4, 200)
    table = tracegrade(
        "runs", "all.jsonl", "--by", "conversation", "--limit", 2, cwd=folder, env=os.environ | {"COLUMNS": "70"}
    )
    *_, more, total = table.stdout.splitlines()
    assert (more.startswith("... and "), total.split()[:2]) == (True, ["All", "200"])
    assert max(map(len, table.stdout.splitlines())) < 70


def test_one_trace_in_full_with_its_feedback(folder, tmp_path):
    [run] = runs_in("all.jsonl", "--limit", 1, cwd=folder)
    feedback = tmp_path / "feedback.jsonl"
    feedback.write_text(json.dumps({"trace_id": run["trace_id"], "name": "thumbs", "score": 0, "comment": "Slow"}))
    shown = tracegrade("runs", "all.jsonl", feedback, "--trace", run["trace_id"][:8].upper(), cwd=folder).stdout
    assert shown.count("\n  Model ") == len(run["llm_calls"])
    assert "Feedback thumbs 0: Slow" in shown
    assert " bad " in tracegrade("runs", "all.jsonl", feedback, cwd=folder).stdout.splitlines()[1]
    spans = lines("runs", "all.jsonl", "--trace", run["trace_id"], "--spans", cwd=folder)
    assert len(spans) == 1 + len(run["llm_calls"]) + len(run["tool_calls"])


def test_a_terminal_gets_a_page_and_a_pipe_everything(folder):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"LINES": "30", "COLUMNS": "80"}
    with subprocess.Popen([*COMMAND, "runs", "all.jsonl"], cwd=folder, stdout=theirs, env=environment):
        shown = b""
        while b"Total cost" not in shown:
            shown += os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert 20 < shown.count(b"\n") <= 30
    assert b"more runs" in shown
    assert len(tracegrade("runs", "all.jsonl", cwd=folder).stdout.splitlines()) > 200


def test_a_rise_in_cost_is_always_shown_and_rejects_beyond_its_margin(folder):
    config = {
        "prices": PRICES,
        "evaluators": ["not_empty"],
        "policy": {"max_error_rate": 1, "checks": [{"evaluator": "not_empty", "min_coverage": 0.5}]},
    }
    (folder / "gate.yaml").write_text(json.dumps(config))
    tracegrade("grade", "old.jsonl", "--config", "gate.yaml", "--report", "old.json", cwd=folder)
    against = ("grade", "new.jsonl", "--config", "gate.yaml", "--baseline", "old.json", "--max-drop", "30%")
    shown, judged = tracegrade(*against, cwd=folder), tracegrade(*against, "--max-cost-rise", "10%", cwd=folder)
    assert (shown.returncode, judged.returncode) == (0, 1), shown.stdout + shown.stderr
    assert shown.stdout.count("not judged") == 2
    assert "The cost rose by more than 10%" in " ".join(judged.stdout.split())
    assert "is not plainly a rise" in refused(*against, "--max-cost-rise", "20", cwd=folder)

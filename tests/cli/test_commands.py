import gzip
import json
import subprocess

import pytest

from tests.support.cli import COMMAND, refused, runs_in, tracegrade
from tests.support.corpus import traces_bytes, traces_path
from tests.support.spans import agent, chat, order_run, span, write_traces
from tracegrade import AcceptancePolicy, CheckRequirement, EvalReport, EvalSuite, NotEmpty, OTLPImporter
from tracegrade.report_schema import validate_report

RECORD_KEYS = """
    trace_id span_id service agent conversation_id started_at latency_ms input output error tool_calls llm_calls usage
    cost_usd gaps
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_traces(tmp_path / "good.jsonl", order_run(), order_run("b" * 32))


def test_the_run_record():
    first, _ = runs_in("good.jsonl")
    assert set(RECORD_KEYS.split()) <= first.keys()
    assert first["cost_usd"] == pytest.approx(2 * (100 * 0.15 + 10 * 0.6) / 1e6)


def test_standard_input():
    assert runs_in("-", input=traces_bytes("strands").decode()) == runs_in(traces_path("strands"))


def test_import_writes_the_cases_that_python_loads(tmp_path):
    assert tracegrade("import", "good.jsonl", "-o", "cases.jsonl").returncode == 0
    stored = [json.loads(line) for line in (tmp_path / "cases.jsonl").read_bytes().splitlines()]
    assert [(len(case), case["metadata"]) for case in stored] == [(11, c.metadata) for c in OTLPImporter("good.jsonl")]


def test_grade_gate_and_regrade_agree(tmp_path):
    graded = tracegrade("grade", "good.jsonl", "--report", "out/report.json", "--decision", "out/decision.json")
    assert (graded.returncode, graded.stdout.split()[0], graded.stderr) == (0, "ACCEPT", "")
    report = json.loads((tmp_path / "out/report.json").read_bytes())
    validate_report(report)
    assert report["tracegrade"]["pricing"]["litellm_version"] and report["tracegrade"]["pricing"]["rates"]
    (tmp_path / "policy.json").write_text(json.dumps(report["tracegrade"]["policy"]))
    assert tracegrade("gate", "out/report.json", "--policy", "policy.json", "--output", "gate.json").returncode == 0
    assert (tmp_path / "gate.json").read_text() == (tmp_path / "out/decision.json").read_text()
    (tmp_path / "strict.yaml").write_text("evaluators: [forbidden_tools: {tools: [find_order]}]")
    assert tracegrade("grade", "out/report.json", "--config", "strict.yaml").returncode == 1


def test_a_report_on_standard_output_is_alone_there():
    assert (
        EvalReport.from_dict(json.loads(tracegrade("grade", "good.jsonl", "--report", "/dev/stdout").stdout)).passed
        == 2
    )


@pytest.mark.parametrize(
    ("records", "code", "words"),
    [
        (order_run(error="down"), 1, "find_order failed: down"),
        ([agent(1, 0, "Hi", error="refused")], 2, "refused"),
        ([agent(1), chat(2, 1)], 2, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        (order_run()[1:], 2, "missing_spans"),
    ],
)
def test_exit_codes(tmp_path, records, code, words):
    done = tracegrade("grade", write_traces(tmp_path / "one.jsonl", records))
    assert done.returncode == code
    assert words in done.stdout


@pytest.mark.parametrize("command", ["runs", "import", "grade"])
def test_unusable_input_says_which_kind(tmp_path, command):
    (tmp_path / "empty.jsonl").touch()
    (tmp_path / "other.json").write_text('{"name": "a package"}')
    write_traces(tmp_path / "web.jsonl", [span(1)])
    assert "empty.jsonl is empty" in refused(command, "empty.jsonl")
    assert "absent.jsonl does not exist" in refused(command, "absent.jsonl")
    assert "other.json does not hold traces" in refused(command, "other.json")
    assert "No agent run in web.jsonl: read 1 trace" in refused(command, "web.jsonl")


def test_a_partial_read_is_never_accepted(tmp_path):
    (tmp_path / "cut.jsonl").write_bytes((tmp_path / "good.jsonl").read_bytes()[:-50])
    assert "cut.jsonl, line 2" in refused("grade", "cut.jsonl", "--report", "report.json")
    report = EvalReport.load("report.json")
    assert (report.passed, len(report.evidence_issues)) == (1, 1)
    with pytest.warns(UserWarning, match="line 2"):
        cases = OTLPImporter("cut.jsonl").load()
    report = EvalSuite("Cut").add_evaluators(NotEmpty()).run_on_cases([(c, c.metadata["_output"]) for c in cases])
    assert AcceptancePolicy([CheckRequirement("not_empty")]).evaluate(report).decision == "indeterminate"


def test_no_output_replaces_an_input(tmp_path):
    before = (tmp_path / "good.jsonl").read_bytes()
    (tmp_path / "link.json").symlink_to("good.jsonl")
    (tmp_path / "tracegrade.yaml").write_text("name: kept")
    for source, output in [("good.jsonl", "link.json"), (".", "good.jsonl"), ("*.jsonl", "tracegrade.yaml")]:
        assert "is an input" in refused("grade", source, "--report", output)
        assert "is an input" in refused("import", source, "-o", output)
    assert "two outputs" in refused("grade", "good.jsonl", "--report", "same", "--html", "same")
    assert (tmp_path / "good.jsonl").read_bytes() == before


def test_outputs_may_lie_among_the_traces():
    outputs = ["--report", "report.json", "--decision", "decision.json", "--csv", "results.csv"]
    assert tracegrade("import", ".", "-o", "cases.jsonl").returncode == 0
    assert [tracegrade("grade", ".", *outputs).returncode for _ in range(2)] == [0, 0]


def test_a_run_span_that_matches_nothing_is_pointed_out(tmp_path):
    for name, warned in (("invoke_agent *", False), ("nope", True)):
        (tmp_path / "tracegrade.yaml").write_text(f"run_span: {name}")
        assert ("no span is named" in tracegrade("runs", "good.jsonl").stderr) == warned


def test_a_skip_that_no_gap_explains_gives_its_reason(tmp_path):
    (tmp_path / "check.py").write_text(
        "from tracegrade import Evaluator\n"
        "class Later(Evaluator):\n"
        "    name = 'later'\n"
        "    def evaluate(self, case, output): return self._skipped('Not on Saturdays.')\n"
    )
    (tmp_path / "tracegrade.yaml").write_text("evaluators: [python: 'check.py:Later']")
    assert "later skipped 2 cases, as in: Not on Saturdays." in tracegrade("grade", "good.jsonl").stdout


def test_filters(tmp_path):
    def trace(number):
        resource = {"service.name": ["shop", "mail"][number % 2], "tier": number % 4}
        return [
            chat(
                1,
                0,
                "Hi",
                f"{number}",
                at=(number * 60_000, number * 60_000 + 5),
                trace=f"{number:032x}",
                resource=resource,
            )
        ]

    (tmp_path / "many.gz").write_bytes(
        gzip.compress(write_traces(tmp_path / "many", *map(trace, range(1, 41))).read_bytes())
    )

    def kept(*options):
        return [int(run["output"]) for run in runs_in("many.gz", *options)]

    assert kept("--since", "2027-01-02T14:13+01:00", "--until", "2027-01-02 13:16") == [10, 11, 12]
    assert kept("--service", "mail", "--where", "tier=3") == list(range(3, 41, 4))
    sample = kept("--sample", "0.5")
    assert 10 < len(sample) < 30 and sample == kept("--sample", "0.5") != kept("--sample", "0.5", "--seed", "1")
    assert "left out 40" in refused("runs", "many.gz", "--service", "nobody")


def test_a_dash_is_standard_output_and_holds_nothing_else(tmp_path):
    (tmp_path / "report.json").write_text(tracegrade("grade", "good.jsonl", "--report", "-").stdout)
    (tmp_path / "policy.yaml").write_text("checks: [evaluator: not_empty]")
    gated = tracegrade("gate", "report.json", "--policy", "policy.yaml", "--output", "-")
    assert (json.loads(gated.stdout)["decision"], gated.stderr.split()[0]) == ("accept", "ACCEPT")
    compared = tracegrade("compare", "report.json", "report.json", "--max-drop", "5%", "--output", "-")
    assert json.loads(compared.stdout)["max_drop"] == 0.05
    assert not (tmp_path / "-").exists()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("grad good.jsonl", "Did you mean 'grade'"),
        ("grade good.jsonl --max-drop 0.1", "--max-drop needs --baseline"),
        ("grade good.jsonl --emit-reasons", "--emit-reasons needs --emit-otlp"),
        ("grade good.jsonl --baseline absent.json", "Cannot read absent.json"),
        ("grade good.jsonl --report - --junit -", "two outputs"),
        ("grade absent.jsonl --html good.jsonl/report.html", "Cannot write good.jsonl/report.html"),
        ("runs good.jsonl --sample nan", "from 0 to 1"),
        ("runs good.jsonl --since 1d --until 2d", "must be earlier"),
        ("import good.jsonl -o cases.csv", "add --as-golden"),
        ("compare good.jsonl good.jsonl --max-drop 1", "write 0.01 or 1%"),
        ("compare good.jsonl good.jsonl", "tracegrade grade SOURCE --report FILE"),
        ("view good.jsonl", "tracegrade grade SOURCE --report FILE"),
    ],
)
def test_a_slip_is_refused_with_a_next_step(arguments, advice):
    assert advice in refused(*arguments.split())


def test_a_check_that_needs_golden_cases_says_so(tmp_path):
    (tmp_path / "tracegrade.yaml").write_text("evaluators: [exact_match]")
    assert "under cases: in the config" in refused("grade", "good.jsonl")


def test_a_closed_pipe_is_neither_a_rejection_nor_a_traceback():
    process = subprocess.Popen([*COMMAND, "grade", "good.jsonl"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 2)


def test_grading_a_plain_file_imports_nothing_heavy():
    done = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "grade", "good.jsonl"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"litellm", "opentelemetry", "google", "jsonschema", "jinja2", "fsspec", "rich", "asyncio"}


def test_a_file_that_the_application_left_open_is_written(tmp_path):
    application = """
class Agent:
    def __init__(self):
        self.itself, self.log = self, open("log.txt", "w")
agent = Agent()
def answer(question):
    agent.log.write(question)
    return question
"""
    (tmp_path / "app.py").write_text(application)
    (tmp_path / "cases.jsonl").write_text('{"input": "Hi", "expected_output": "Hi"}')
    assert tracegrade("run", "app:answer", "--cases", "cases.jsonl", cwd=tmp_path).returncode == 0
    assert (tmp_path / "log.txt").read_text() == "Hi"


def test_runs_with_no_time_are_not_left_out_silently(tmp_path):
    said = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": said}))
    done = tracegrade("runs", "good.jsonl", tmp_path / "chats.jsonl", "--since", "1999-01-01")
    assert "--since left out 1 of the runs because their start time was not recorded" in done.stderr

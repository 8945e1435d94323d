"""Reports to render."""

from tests.support.graded import grade, imported, tool
from tracegrade import (
    AcceptancePolicy,
    EvalCase,
    EvalReport,
    EvalResult,
    Evaluator,
    ExactMatch,
    NotEmpty,
    NoToolErrors,
    ToolCallAccuracy,
)
from tracegrade.grading import Execution, Grader, case_result
from tracegrade.model.cases import snapshot
from tracegrade.model.runs import Media, ModelCall, Usage

POLICY = AcceptancePolicy.requiring(["not_empty", "no_tool_errors"])
MARKUP = (
    "</script></title></style>\"'><script>window.ran=1</script><img src=/x onerror=window.ran=1><!--]]>&amp;"
    "{{7*7}}\x1b[31m\x00\u202e[red]é日本"
)


def mixed():
    """A pass, a failure, an error and a case that nothing measured."""
    unrecorded = {"input": None, "output": None, "tool_calls": None, "cost_usd": None, "latency_ms": None}
    cases = [
        imported(1, case={"tags": ["eu"]}, started_at="2027-01-02T13:00:00.000Z"),
        imported(
            2,
            case={"tags": ["us"]},
            input="Refund order 9",
            tool_calls=[tool("refund", {"id": 9}, error="card declined", start_ms=200.0, latency_ms=400.0)],
            started_at="2027-01-02T14:00:00.000Z",
        ),
        imported(3, input="Cancel it", output=None, error="rate limited"),
        imported(
            4,
            **unrecorded,
            llm_calls=[ModelCall("acme", "private")],
            usage=Usage(),
            gaps=["content_not_recorded"],
            capture_hint="Set CAPTURE=1.",
        ),
    ]
    return grade(cases, NotEmpty(), NoToolErrors())


def answers(*outputs):
    """Cases that pair up across reports, and that pass when the output is "yes"."""
    trials = []
    for number, text in enumerate(outputs, 1):
        case = imported(number, output=text, case={"expected_output": "yes"})
        defined = snapshot(EvalCase(case.input, "yes", case_id=case.case_id))
        trials.append(Grader([ExactMatch()]).grade(Execution.of(case, text, defined=defined)))
    return EvalReport("Test", [case_result([trial]) for trial in trials])


class Quoting(Evaluator):
    def __init__(self, text):
        super().__init__()
        self.name = self.text = text

    def evaluate(self, case, output):
        return EvalResult(self.name, 0.0, False, self.text, {"cause": self.text})


def everywhere(text):
    """A report with `text` in every text field."""
    run = dict.fromkeys(("input", "output", "service", "agent", "conversation_id", "started_at", "capture_hint"), text)
    run |= {
        "tool_calls": [tool(text, {text: text}, result=text, error=text, thought=text)],
        "llm_calls": [ModelCall(text, text, 1, 1, error=text)],
        "gaps": [text, "content_not_recorded"],
        "media": [Media(text, uri=text)],
    }
    case = {
        "expected_output": f"not {text}",
        "expected_tool_calls": [f"not {text}"],
        "tags": [text],
        "context": [text],
        "conversation": [{"role": text, "content": text}],
    }
    cases = [imported(1, case=case, **run), imported(2, case=case, error=text, **run)]
    cases[0].case_id = cases[0].metadata["_run"]["trace_id"] = text
    report = grade(cases, Quoting(text), NoToolErrors(), ExactMatch(), ToolCallAccuracy())
    report.suite_name = report.model_id = text
    report.evidence_issues = [text]
    report.tracegrade |= {"sources": {text: 2}, "pricing": {"litellm_version": text}}
    return report

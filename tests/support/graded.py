"""Cases as the importer makes them, and short ways to grade them."""

from collections import Counter

import msgspec

from tracegrade import AgentStep, EvalCase, EvalSuite, ToolCall
from tracegrade.batch.grading import Grading
from tracegrade.grading import Grader
from tracegrade.grading.golden import Golden
from tracegrade.model.runs import AgentRun, ModelCall, ToolUse, Usage


def tool(name, arguments=(), **fields):
    fields.setdefault("succeeded", "error" not in fields)
    return ToolUse(name, {} if arguments == () else arguments, **fields)


def imported(number=1, *, case=None, **fields):
    """A whole, priced run without tool calls, unless `fields` say otherwise."""
    whole = {
        "input": "Where is order 7?",
        "output": "It ships today.",
        "latency_ms": 800.0,
        "tool_calls": [],
        "llm_calls": [ModelCall("openai", "gpt-4o-mini", 900, 40, cost_usd=4.5e-05)],
        "usage": Usage(900, 40),
        "cost_usd": 4.5e-05,
    }
    run = AgentRun(f"{number:032x}", f"{number:016x}", **whole | fields)
    calls = [ToolCall(c.name, c.arguments if isinstance(c.arguments, dict) else {}) for c in run.tool_calls or []]
    return EvalCase(
        run.input or "",
        agent_trace=None if run.tool_calls is None else [AgentStep(tool_calls=calls)],
        metadata={"_output": run.output or "", "_run": msgspec.to_builtins(run)},
        case_id=run.trace_id,
        **case or {},
    )


def grade(cases, *evaluators, **options):
    """`cases` holds imported cases or (case, output) pairs."""
    pairs = [(case, case.metadata["_output"]) if isinstance(case, EvalCase) else case for case in cases]
    return EvalSuite("Test").add_evaluators(*evaluators).run_on_cases(pairs, verbose=False, **options)


def grade_golden(cases, runs, *evaluators, **options):
    """The results and the counts of a batch with golden cases."""
    grading, counts = Grading(grader=Grader(evaluators), golden=Golden(cases, **options)), Counter()
    keyed = {key: [] for key in grading.expected_keys()}
    alone = []
    for run in runs:
        if key := grading.key_of(run):
            keyed.setdefault(key, []).append(run)
        else:
            alone.append((None, [run]))
    return [result for _, result in grading.items([*alone, *keyed.items()], counts)], counts

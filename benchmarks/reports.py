"""Grade, save, load and gate 5,000 saved outputs with tracegrade and with multivon-eval, and print the ratios.

Needs .ci/tools/multivon.sh. Both sides run `measure` below, each in a process of its own.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLS = Path(os.environ.get("TRACEGRADE_TOOLS", Path.home() / ".cache" / "tracegrade-tools"))
PYTHONS = {"tracegrade": sys.executable, "multivon_eval": TOOLS / "multivon" / "bin" / "python"}


def make_pairs(library, count):
    pairs = []
    for number in range(count):
        call = library.ToolCall("find_order", {"id": number}, {"ships": "today", "total": number / 8})
        case = library.EvalCase(
            f"Where is order {number}?",
            f"Order {number} ships today.",
            agent_trace=[library.AgentStep("I will look it up.", [call], "Found it.")],
            expected_tool_calls=["find_order"],
            tags=["eu" if number % 2 else "us"],
            case_id=f"order-{number}",
        )
        pairs.append((case, case.expected_output if number % 10 else "No idea."))
    return pairs


def measure(module, count):
    library = importlib.import_module(module)
    pairs = make_pairs(library, count)
    evaluators = [library.ExactMatch(), library.NotEmpty(), library.ToolCallAccuracy()]
    suite = library.EvalSuite("Orders").add_evaluators(*evaluators)
    policy = library.AcceptancePolicy([library.CheckRequirement(each.name, min_pass_rate=0.9) for each in evaluators])
    seconds = {}

    def timed(step, work):
        start = time.process_time()
        value = work()
        seconds[step] = time.process_time() - start
        return value

    report = timed("run_on_cases", lambda: suite.run_on_cases(pairs, verbose=False))
    text = timed("to_json", report.to_json)
    loaded = timed("from_dict", lambda: library.EvalReport.from_dict(json.loads(text)))
    decision = timed("policy", lambda: policy.evaluate(loaded))
    outcome = [loaded.passed, loaded.case_results[-1].case_digest, decision.decision, decision.measurements]
    return {"outcome": outcome, "seconds": seconds | {"total": sum(seconds.values())}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--side", choices=PYTHONS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        print(json.dumps(measure(arguments.side, arguments.cases)))
        return
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = (
            json.loads(
                subprocess.check_output(
                    [python, "-I", Path(__file__).resolve(), "--side", side, "--cases", str(arguments.cases)],
                    cwd=folder,
                    env={**os.environ, "DO_NOT_TRACK": "1"},
                )
            )
            for side, python in PYTHONS.items()
        )
    if ours["outcome"] != theirs["outcome"] or ours["outcome"][0] != arguments.cases * 9 // 10:
        sys.exit(f"The results are wrong:\n{ours['outcome']}\n{theirs['outcome']}")
    print(f"{'CPU seconds':<14}{'tracegrade':>12}{'multivon-eval':>15}{'ratio':>9}")
    for step, seconds in ours["seconds"].items():
        print(f"{step:<14}{seconds:>12.3f}{theirs['seconds'][step]:>15.3f}{theirs['seconds'][step] / seconds:>8.1f}x")


if __name__ == "__main__":
    main()

"""Every command and the Python API, on a few runs and on many, the slowest first.

Run `python -m benchmarks.interfaces` from the checkout. Times are of whole processes.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import TRACEGRADE, require, seconds, totals_of_report
from tests.support.load import LOADS, write_load
from tests.support.otlp_sink import Sink

REPORT = "grade load --report report.json"
COMMANDS = {
    "runs load --json": 0,
    "runs load --by model": 0,
    "grade load": 1,
    REPORT: 1,
    "import load --as-golden -o golden.jsonl": 0,
    "grade load --report golden.json --config golden.yaml": 1,
    "grade load --html report.html": 1,
    "grade load --emit-otlp": 1,
    "grade load --baseline report.json": 1,
    "gate report.json --policy policy.yaml": 1,
    "compare report.json report.json": None,
    "view report.json --html report.html": 0,
    "diagnose load": 0,
    "explain load": 0,
    "import load --failed -o failed.jsonl": 0,
    "calibrate load labels.csv --check no_tool_errors --label good": 0,
    "run agent:answer --cases golden.jsonl": None,
    "store load --data data": 0,
    "regrade data": 0,
    "runs data --json": 0,
    "runs data --by model": 0,
    "diagnose data": 0,
    "explain data": 0,
    "sql data --query SELECT(count(*))FROM(runs)": 0,
}
"""With the exit code of each. The recorded runs include failing tools, and ten are too few to compare."""
PYTHON = {
    "OTLPImporter.load()": "assert len(tracegrade.OTLPImporter('load').load()) == {runs}",
    "diagnose()": "assert tracegrade.diagnose('load').runs == {runs}",
    "explain()": "tracegrade.explain('load')",
    "EvalReport.load()": "assert tracegrade.EvalReport.load('report.json').total == {runs}",
}


def timings(folder, runs, load):
    true = write_load(folder / "load", runs, **LOADS[load])
    traces = sorted(set(re.findall(rb'"traceId":"(\w+)"', (folder / "load").read_bytes())))
    (folder / "labels.csv").write_bytes(b"trace_id,name,score\n" + b"".join(b"%b,good,1\n" % trace for trace in traces))
    (folder / "agent.py").write_text("def answer(question): return question")
    (folder / "golden.yaml").write_text("cases: golden.jsonl")
    (folder / "policy.yaml").write_text("checks: [evaluator: no_tool_errors]")
    with Sink() as sink:
        times = {
            command: seconds([TRACEGRADE, *command.split()], folder, exits=code, **sink.env())
            for command, code in COMMANDS.items()
        }
        require(len(sink.spans) > 0, "no span arrived")
    require(totals_of_report(folder / "report.json") == true, "the report's totals")
    for name, program in PYTHON.items():
        times[name] = seconds([sys.executable, "-c", f"import tracegrade; {program.format(**true)}"], folder)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--load", choices=LOADS, default="reference")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        few, many = (
            timings(Path(name), runs, arguments.load) for name, runs in ((first, 10), (second, arguments.runs))
        )
    print(f"{'':<64}{'10 runs':>9}{arguments.runs:>9,}  Against grade --report")
    for name in sorted(many, key=many.get, reverse=True):
        print(f"{name:<64}{few[name]:7.2f} s{many[name]:7.2f} s{many[name] / many[REPORT]:7.2f}x")


if __name__ == "__main__":
    main()

"""Reading and grading against agentevals, and how time and memory grow with the input.

Run `python -m benchmarks.peers` from the checkout, after .ci/tools/agentevals.sh.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import TRACEGRADE, peak_megabytes, require, seconds, totals_of_report, totals_of_runs
from tests.support.corpus import traces_bytes
from tests.support.load import LOADS, REFERENCE, write_load
from tests.support.optional import TOOLS

PEER = TOOLS / "agentevals" / "bin"
PEER_READS = """
import pathlib, sys
from agentevals.genai.extract import extract_conversation
from agentevals.genai.grouping import group_traces
from agentevals.loader import load_telemetry_text

traces = load_telemetry_text(pathlib.Path(sys.argv[1]).read_text("utf-8")).traces
print(len([extract_conversation(group, key) for key, group in group_traces(traces, False)]))
"""
REJECT = 1  # The recorded runs include failing tools.


def in_turns(commands, folder, rounds):
    """The median time of each. Taking turns spreads the machine's moods over all of them."""
    times = [[seconds(command, folder, exits=code) for command, code in commands] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def against_the_peer(folder, runs, rounds, load):
    true = write_load(folder / "load.jsonl", runs, **LOADS[load])
    peer = [PEER / "python", "-c", PEER_READS, "load.jsonl"]
    read = [TRACEGRADE, "runs", "--json", "load.jsonl"]
    ours = {
        "runs --json": (read, 0),
        "runs --json --workers 1": ([*read, "--workers", "1"], 0),
        "grade --report": ([TRACEGRADE, "grade", "load.jsonl", "--report", "report.json"], REJECT),
    }
    views = {
        "grade --html": ([TRACEGRADE, "grade", "load.jsonl", "--html", "report.html"], REJECT),
        "diagnose": ([TRACEGRADE, "diagnose", "load.jsonl"], 0),
    }
    peer_memory = peak_megabytes(peer, folder)
    require(int((folder / "stdout").read_text()) == true["runs"], "the peer's count of runs")
    memory = {}
    for name, (command, code) in ours.items():
        memory[name] = peak_megabytes(command, folder)
        found = totals_of_report(folder / "report.json") if code else totals_of_runs(folder / "stdout")
        require(found == true, f"{name} found {found}, not {true}")
    for name, (command, _) in views.items():
        memory[name] = peak_megabytes(command, folder)
        require(f"{true['runs']:,}" in (folder / "stdout").read_text("utf-8"), f"the count of runs in {name}")
    ours |= views
    theirs, *times = in_turns([(peer, 0), *ours.values()], folder, rounds)
    print(f"{load}: {true['runs']:,} runs, {(folder / 'load.jsonl').stat().st_size / 1e6:.0f} MB")
    print(f"  {'agentevals, reading alone':<28}{theirs:7.2f} s{'':8}{peer_memory:7.0f} MB")
    for name, time in zip(ours, times, strict=True):
        space = f"{memory[name]:7.0f} MB{peer_memory / memory[name]:7.1f}x less"
        print(f"  {name:<28}{time:7.2f} s{theirs / time:7.1f}x{space}")


def small_file(folder, rounds):
    (folder / "small.jsonl").write_bytes(traces_bytes("otel-openai-agents"))
    commands = [([PEER / "agentevals", "run", "small.jsonl"], 0), ([TRACEGRADE, "grade", "small.jsonl"], REJECT)]
    theirs, ours = in_turns(commands, folder, 3 * rounds)
    require("10 cases" in (folder / "stdout").read_text("utf-8"), "the count of cases")
    print(
        f"10 runs, whole process\n  agentevals run {theirs:.2f} s, tracegrade grade {ours:.2f} s: {theirs / ours:.1f}x"
    )


def growth(folder, runs, rounds, *, scatter):
    (folder / "policy.json").write_text(json.dumps({"checks": [{"evaluator": "no_tool_errors"}]}))
    sizes = {
        name: write_load(folder / name, n, REFERENCE, scatter=scatter) for name, n in (("1", runs), ("10", 10 * runs))
    }
    print(f"{10 * runs:,} runs against {runs:,}{', scattered' if scatter else ''}")
    grade = [[TRACEGRADE, "grade", name, "--report", f"{name}.json"] for name in sizes]
    gate = [[TRACEGRADE, "gate", f"{name}.json", "--policy", "policy.json"] for name in sizes]
    for commands in (grade, gate):
        less, more = (peak_megabytes(command, folder) for command in commands)
        require(all(totals_of_report(folder / f"{name}.json") == true for name, true in sizes.items()), "totals")
        short, long = in_turns([(command, REJECT) for command in commands], folder, rounds)
        times = f"{long:6.1f} s / {short:.2f} s = {long / short:4.1f}x"
        print(f"  {commands[0][1]:<6}{times}   {more:4.0f} MB / {less:.0f} MB = {more / less:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--loads", nargs="*", choices=LOADS, default=list(LOADS))
    parser.add_argument("--no-growth", action="store_true", help="leave out the inputs that are ten times as large")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for load in arguments.loads:
            against_the_peer(Path(name), arguments.runs, arguments.rounds, load)
        small_file(Path(name), arguments.rounds)
        for scatter in () if arguments.no_growth else (False, True):
            growth(Path(name), arguments.runs, arguments.rounds, scatter=scatter)


if __name__ == "__main__":
    main()

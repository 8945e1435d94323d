"""The most memory that any one process takes for a very large trace or request, as a multiple of its bytes.

Run `python -m benchmarks.memory` from the checkout, on Linux. Every process has a cap on its data.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from benchmarks.measuring import TRACEGRADE, require
from tests.server.running import Server, eventually
from tests.support.traffic import agent_run
from tracegrade.otlp.writing import encode_json

MB = 10**6
MEASURE = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, b"Traceback" in done.stderr or done.returncode < 0)
"""


def large_result(megabytes):
    return [encode_json(agent_run(1, result=rows(megabytes * MB, 0)))]


def long_trace(megabytes, span_bytes):
    """Tool calls, in requests of about 20 MB."""
    chat, tool, root = agent_run(1)
    calls = []
    for number in range(megabytes * MB // span_bytes):
        said = {
            "gen_ai.tool.call.arguments": f'{{"page": {number}}}',
            "gen_ai.tool.call.result": rows(span_bytes - 560, number),
        }
        calls.append(replace(tool, span_id=f"{number + 4:016x}", attributes=tool.attributes | said))
    step = 20 * MB // span_bytes
    return [*(encode_json(calls[at : at + step]) for at in range(0, len(calls), step)), encode_json([chat, root])]


def rows(size, seed):
    return "".join(f"order {seed:06}-{number:07} is on its way. " for number in range(size // 36 + 1))


CASES = {
    "a 50 MB tool result": lambda: large_result(50),
    "a 165 MB trace, 10 KB a span": lambda: long_trace(165, 10_000),
    "a 165 MB trace, 700 B a span": lambda: long_trace(165, 700),
    "a 500 MB trace, 100 KB a span": lambda: long_trace(500, 100_000),
    "a 60 MB request of tiny items": lambda: [
        b'{"resourceSpans":[{"scopeSpans":[{"spans":[%b{}]}]}]}' % (b"{}," * 20 * MB)
    ],
}


def peak_of(process):
    with suppress(OSError):
        return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    return 0


def served(folder, bodies):
    """The peaks of the receiver and of its workers."""
    with Server(folder, "--quiet-time", "1s") as server:
        statuses = {server.post(body).status for body in bodies}
        require(statuses in ({200}, {400}, {413}), f"the server answered {statuses}")
        eventually(lambda: statuses != {200} or server.metric("runs_total") + server.metric("server_failed_total"), 900)
        require(not server.metric("server_failed_total"), "the trace was not graded")
        receiver = psutil.Process(server.process.pid)
        return peak_of(receiver), max(map(peak_of, receiver.children()))


def command_peak(folder, *arguments):
    """A small process starts it, because a child's peak includes its parent's size at the fork."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, TRACEGRADE, *arguments], cwd=folder, text=True)
    require(printed.split()[1] == "False", f"{arguments} crashed")
    return int(printed.split()[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases whose name has this text")
    parser.add_argument("--cap", type=int, default=4000, help="in MB")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (arguments.cap * MB, arguments.cap * MB))
    for name, make in CASES.items():
        if arguments.only not in name:
            continue
        with tempfile.TemporaryDirectory() as text:
            folder, bodies = Path(text), make()
            size = (folder / "traces.jsonl").write_bytes(b"\n".join(bodies))
            peaks = dict(zip(("receiver", "worker"), served(folder, bodies), strict=True))
            peaks["grade"] = command_peak(folder, "grade", "traces.jsonl")
            peaks["grade --report --html"] = command_peak(
                folder, "grade", "traces.jsonl", "--report", "r.json", "--html", "r.html"
            )
            figures = [f"{what} {peak / MB:,.0f} MB ({peak / size:.1f}x)" for what, peak in peaks.items()]
            figures += [f"{path.name} {path.stat().st_size / MB:,.0f} MB" for path in sorted(folder.glob("r.*"))]
            print(f"{name} ({size / MB:.0f} MB): {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()

"""Timing whole processes, and checking what they produced."""

import compileall
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import tracegrade

TRACEGRADE = Path(sys.executable).with_name("tracegrade")
VARIABLES = {**os.environ, "DO_NOT_TRACK": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

# As pip does for every installed package, the peers included.
compileall.compile_dir(Path(tracegrade.__file__).parent, quiet=1)


def start(command, folder, **variables):
    with (folder / "stdout").open("wb") as output:
        options = {"cwd": folder, "env": VARIABLES | variables, "stdout": output, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(list(map(str, command)), **options)


def seconds(command, folder, *, exits=0, **variables):
    """Wall time. What the command printed is left in the folder's `stdout`."""
    began = time.perf_counter()
    code = start(command, folder, **variables).wait()
    require(code == exits or (exits is None and code in (0, 1, 2)), f"{command} exited with {code}")
    return time.perf_counter() - began


def peak_megabytes(command, folder):
    """The most resident memory that the command and its workers held together. Shared pages count in each."""
    process, peak = start(command, folder), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)]))
        time.sleep(0.02)
    return peak / 1e6


def require(condition, complaint):
    if not condition:
        sys.exit(f"Wrong result: {complaint}")


def totals_of_runs(path):
    with path.open("rb") as lines:
        tokens = [json.loads(line)["usage"]["input_tokens"] or 0 for line in lines]
    return {"runs": len(tokens), "input_tokens": sum(tokens)}


def totals_of_report(path):
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1_000_000))
        summary = json.loads(b"{" + file.read().rpartition(b"\n],")[2])["summary"]
    tokens = sum(model["input_tokens"] for model in summary["costs"]["by_model"])
    return {"runs": summary["total"], "input_tokens": tokens}

"""Bytes per second for every kind of input, as a share of the reference input's.

Run `python -m benchmarks.inputs` from the checkout. Compressed inputs count their uncompressed bytes.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import zstandard

from benchmarks.measuring import TRACEGRADE, require, seconds, totals_of_runs
from tests.support.corpus import PRODUCERS
from tests.support.encodings import LOSSLESS, SPANS_ONLY, compact, requests_in
from tests.support.load import REFERENCE, write_load

READ = [TRACEGRADE, "runs", "--json"]


def by_trace(requests):
    traces = {}
    for group in (group for request in requests for group in request["resourceSpans"]):
        traces.setdefault(group["scopeSpans"][0]["spans"][0]["traceId"], []).append(group)
    return traces


def reading(folder, runs):
    """Yield each name, its bytes and its seconds."""
    load = folder / "load"
    true = write_load(load, runs, REFERENCE)
    data = load.read_bytes()

    def timed(name, source, size, expected=true):
        time = min(seconds([*READ, source], folder) for _ in range(2))
        found = totals_of_runs(folder / "stdout")
        require(all(found[key] == expected[key] for key in expected), f"{name}: {found}, not {expected}")
        return name, size, time

    yield timed("reference", load, len(data))
    other, requests = folder / "other", requests_in(data)
    for name, packed in (("gzip", gzip.compress(data, 6)), ("zstd", zstandard.compress(data))):
        other.write_bytes(packed)
        yield timed(name, other, len(data))
    for name in ("framed-protobuf", "document", "jaeger", "zipkin"):
        yield timed(name, other, other.write_bytes((LOSSLESS | SPANS_ONLY)[name](requests)))
    (folder / "many").mkdir()
    files = [(folder / "many" / f"{trace}.json", groups) for trace, groups in by_trace(requests).items()]
    size = sum(path.write_bytes(compact({"resourceSpans": groups})) for path, groups in files)
    yield timed(f"{len(files):,} files", folder / "many", size)
    long = write_load(other, runs // 20, REFERENCE, prompt_bytes=100_000)
    yield timed("100 KB prompts", other, other.stat().st_size, long)
    every = write_load(other, runs)
    yield timed("every producer", other, other.stat().st_size, {"runs": every["runs"]})


def producers(folder, runs):
    for producer in PRODUCERS:
        true = write_load(folder / "other", runs, [producer])
        time = seconds([*READ, "other"], folder)
        require(totals_of_runs(folder / "stdout")["runs"] == true["runs"], producer)
        yield producer, (folder / "other").stat().st_size, time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--producers", action="store_true", help="also time each producer by itself")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, reference = Path(name), None
        sections = [reading(folder, arguments.runs)]
        sections += [producers(folder, arguments.runs)] * arguments.producers
        for what, size, time in (row for section in sections for row in section):
            rate = size / time / 1e6
            reference = reference or rate
            print(f"{what:<32}{size / 1e6:7.0f} MB{time:7.2f} s{rate:7.0f} MB/s{rate / reference:7.0%}", flush=True)


if __name__ == "__main__":
    main()

"""Bytes per second of CPU time from a file to its records, for each export's reader and for OTLP JSON.

Run `python -m benchmarks.readers` from the checkout. Each sample is repeated up to the size of the file. Parquet counts
the bytes of the same rows as JSON Lines. Langfuse, LangSmith and CloudWatch samples come from ../shared/exports.
"""

import argparse
import gzip
import json
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import require
from tests.sources.test_exports import EXPORTS, openai_turn
from tests.support.corpus import traces_bytes
from tests.support.encodings import json_lines
from tests.support.optional import ROOT
from tracegrade.sources import find_parts, read_part


def kept(producer, form):
    return gzip.decompress(max((EXPORTS / producer / form).iterdir(), key=lambda path: path.name).read_bytes())


def samples():
    """Each name, a header and a body that can be repeated."""
    yield "OTLP JSON", b"", traces_bytes("strands")
    for producer, forms in {
        "strands": ["clickhouse-jsonl", "clickhouse-csv"],
        "openinference-openai": ["phoenix-jsonl", "phoenix-rest", "phoenix-rest-otlp"],
        "mlflow-openai": ["mlflow-to-json", "mlflow-search"],
    }.items():
        yield from ((form, b"", kept(producer, form).rstrip() + b"\n") for form in forms)
    header, _, rows = kept("openinference-openai", "phoenix-csv").partition(b"\n")
    yield "phoenix-csv", header + b"\n", rows
    yield "transcripts", b"", json_lines([{"messages": openai_turn("Where is it? " * 40, 3, "In Leeds. " * 40) * 2}])
    yield "feedback", b"", json_lines([{"trace_id": "a" * 32, "name": "thumbs", "score": 1}])
    if (shared := ROOT.parent / "shared" / "exports").exists():
        trace = json.loads(next(shared.glob("langfuse/4deb*")).read_bytes())
        yield "langfuse", b"", json_lines(trace["observations"])
        yield "langsmith", b"", (shared / "langsmith" / "trace_genres_revenue.jsonl").read_bytes()
        yield "cloudwatch", b"", (shared / "cloudwatch" / "strands_spans.jsonl").read_bytes()


def write_parquet(path, producer, tool, size):
    import pyarrow as arrow
    from pyarrow import parquet

    as_lines = len(kept(producer, f"{tool}-jsonl"))
    table = parquet.read_table(arrow.BufferReader(kept(producer, f"{tool}-parquet")))
    parquet.write_table(arrow.concat_tables([table] * (size // as_lines)), path)
    return size // as_lines * as_lines


def show(name, path, size):
    began, problems = time.process_time(), []
    records = sum(len(batch) for part in find_parts([path]) for batch in read_part(part, problems))
    seconds = time.process_time() - began
    require(records and not problems, f"{name}: {records} records, {problems[:1]}")
    print(f"{name:<20}{size / seconds / 1e6:7.0f} MB/s{records / seconds:10,.0f} records/s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=30)
    size = parser.parse_args().megabytes * 10**6
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        for name, header, body in samples():
            show(name, path, path.write_bytes(header + body * (size // len(body))))
        for producer, tool in (("strands", "clickhouse"), ("openinference-openai", "phoenix")):
            show(f"{tool}-parquet", path, write_parquet(path, producer, tool, size))


if __name__ == "__main__":
    main()

"""chdb is ClickHouse without its server, so rows go in as the Collector writes them, and HTTP is put before it."""

import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

from tests.sources.round_trips.clickhouse_rows import log_rows, span_rows
from tests.sources.round_trips.steps import place
from tests.support.corpus import PRODUCERS, traces_path

MAP = "Map(LowCardinality(String), String)"
COLUMNS = {
    "otel_traces": f"""
        Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
        SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String),
        ResourceAttributes {MAP}, ScopeName String, ScopeVersion String, SpanAttributes {MAP}, Duration UInt64,
        StatusCode LowCardinality(String), StatusMessage String,
        Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes {MAP}),
        Links Nested (TraceId String, SpanId String, TraceState String, Attributes {MAP})""",
    "otel_logs": f"""
        Timestamp DateTime64(9), TraceId String, SpanId String, TraceFlags UInt8, SeverityText LowCardinality(String),
        SeverityNumber UInt8, ServiceName LowCardinality(String), Body String, ResourceSchemaUrl String,
        ResourceAttributes {MAP}, ScopeSchemaUrl String, ScopeName String, ScopeVersion String,
        ScopeAttributes {MAP}, LogAttributes {MAP}, EventName String""",
}
FORMATS = {"jsonl": "JSONEachRow", "json": "JSON", "csv": "CSV", "csv-names": "CSVWithNames", "parquet": "Parquet"}

session = Session()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        parameters = {name.removeprefix("param_"): value for name, value in asked.items() if name.startswith("param_")}
        body = session.query(asked["query"], "TabSeparated", params=parameters).bytes()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def round_trip(folder, producer, url):
    requests = [json.loads(line) for line in gzip.decompress(traces_path(producer).read_bytes()).splitlines()]
    for table, rows in (("otel_traces", list(span_rows(requests))), ("otel_logs", list(log_rows(requests)))):
        session.query(f"CREATE OR REPLACE TABLE {table} ({COLUMNS[table]}) ENGINE MergeTree ORDER BY ServiceName")
        if rows:
            session.query(f"INSERT INTO {table} FORMAT JSONEachRow\n" + "\n".join(map(json.dumps, rows)))
            for form, name in FORMATS.items():
                (tables := place(folder, f"clickhouse-{form}", producer)).mkdir(exist_ok=True)
                (tables / table).write_bytes(session.query(f"SELECT * FROM {table}", name).bytes())
    with place(folder, "clickhouse-pull", producer).open("wb") as runs:
        subprocess.run(["tracegrade", "runs", url, "--since", "2020-01-01", "--json"], stdout=runs, check=True)


def check_selectors(url):
    """Text with every character that a parameter must escape selects its one trace."""
    odd = "a'b\\c\td\ne"
    row = json.loads(session.query("SELECT * FROM otel_traces WHERE ParentSpanId = '' LIMIT 1", "JSONEachRow").bytes())
    row |= {"TraceId": "a" * 32, "SpanAttributes": row["SpanAttributes"] | {"tenant.id": odd}}
    session.query(f"INSERT INTO otel_traces FORMAT JSONEachRow\n{json.dumps(row)}")
    selectors = ["--since", "2020-01-01", "--service", row["ServiceName"], "--where", f"tenant.id={odd}"]
    assert (
        json.loads(subprocess.check_output(["tracegrade", "runs", url, *selectors, "--json"]))["trace_id"] == "a" * 32
    )


def main(folder):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"clickhouse+http://127.0.0.1:{server.server_port}"
        for producer in PRODUCERS:
            round_trip(folder, producer, url)
        check_selectors(url)


main(Path(sys.argv[1]))

"""Pulls from servers that follow each backend's source, or for Langfuse its SDK's."""

import json
import sys
import threading
import time
from base64 import b64decode
from contextlib import ExitStack
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.otlp.reading import read, read_bytes, request, span
from tests.sources.test_backends import HOUR, SECOND, START, Server, Tempo
from tests.sources.test_exports import GENERATION, SCORE, TRACE, fixture, notes
from tests.support.encodings import compact, jaeger, merged
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.spans import Span
from tracegrade.sources.backends import client, tempo


class Handler(Tempo):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {name: values if name.endswith("_ids") else values[0] for name, values in parse_qs(url.query).items()}
        self.server.asked.append((url.path, query, self.headers["Authorization"]))
        answer = self.server.interruptions.pop(0) if self.server.interruptions else self.server.answer(url.path, query)
        self.reply(*answer if isinstance(answer, tuple) else (404, b"") if answer is None else (200, compact(answer)))


@pytest.fixture
def backend(monkeypatch):
    """Makes a server of a function from a path and query to an answer."""
    monkeypatch.setattr(client, "RATE_LIMIT_SECONDS", (0,) * len(client.RATE_LIMIT_SECONDS))
    with ExitStack() as stack:

        def start(kind, answer):
            server = stack.enter_context(Server(("127.0.0.1", 0), Handler))
            server.answer, server.asked, server.interruptions = answer, [], []
            source = f"{kind}+http://127.0.0.1:{server.server_port}"
            server.pull = lambda **chosen: read(source, selection=Selection(**HOUR | chosen))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


def seconds(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def test_a_short_page_from_jaeger_on_cassandra_is_not_a_whole_window(backend):
    def trace(number):
        start = {"traceId": f"{number + 1:032x}", "startTimeUnixNano": str((START + number) * SECOND)}
        return request(*(span(index, **start) for index in range(5)))

    def cassandra(path, query):
        if path == "/api/v3/services":
            return {"services": ["shop"]}
        first, last, depth = (query[f"query.{name}"] for name in ("startTimeMin", "startTimeMax", "searchDepth"))
        rows = [n for n in range(500) if seconds(first) < START + n + 1e-4 < seconds(last) for _ in range(5)]
        found = list(dict.fromkeys(rows[::-1][: 3 * int(depth)]))[: int(depth)]
        return {"result": merged([trace(number) for number in found])} if found else None

    records, problems = backend("jaeger", cassandra).pull()
    assert (len({record.trace_id for record in records}), len(records), problems) == (500, 2500, [])


def test_a_trace_that_jaeger_cut_is_a_problem_in_either_of_its_forms(tmp_path):
    warning = "trace has more than 1 spans, showing first 1 spans only"
    attribute = {"key": "@jaeger@warnings", "value": {"arrayValue": {"values": [{"stringValue": warning}]}}}
    download = jaeger([request(span(0))]).replace(b'"warnings":null', b'"warnings":["%b"]' % warning.encode())
    for data in (compact({"result": request(span(0, attributes=[attribute]))}), download):
        records, (problem,) = read_bytes(tmp_path, data)
        assert (len(records), "max_trace_size" in problem.cause) == (1, True)


@pytest.mark.parametrize("chosen", [{"until_ns": None}, {"until_ns": 4 * 10**18, "service": "shop"}])
def test_tempo_is_asked_only_about_time_that_it_no_longer_hides(backend, monkeypatch, chosen):
    clock, began, ends = time.time, time.time(), []
    waited = [0.0]
    monkeypatch.setattr(time, "time", lambda: clock() + sum(waited))
    monkeypatch.setattr(time, "sleep", waited.append)

    def search(path, query):
        ends.append((int(query["end"]), time.time() - tempo.HIDDEN_SECONDS))
        return {"traces": []}

    assert backend("tempo", search).pull(since_ns=int(began - 60) * SECOND, **chosen) == ([], [])
    ((end, cutoff),) = ends
    assert began <= end <= cutoff + 0.001


def paged(rows, query, size):
    start = int(query.get("cursor", 0))
    return rows[start : start + size], str(start + size) if start + size < len(rows) else None


def test_phoenix_gives_every_page_with_its_annotations(backend, monkeypatch):
    spans = json.loads(fixture("pydantic-ai/phoenix-rest/traces.gz"))["data"]
    note = {"name": "review", "annotator_kind": "LLM", "result": {"label": "good"}, "user_id": None}

    def phoenix(path, query):
        rows = {
            "/v1/projects": [{"name": "other", "id": "UDox"}, {"name": "shop", "id": "UDoy"}],
            "/v1/projects/UDoy/spans": spans,
            "/v1/projects/UDoy/span_annotations": [
                note | {"span_id": one} for one in query.get("span_ids", []) if one == spans[-1]["context"]["span_id"]
            ],
        }.get(path)
        return None if rows is None else dict(zip(("data", "next_cursor"), paged(rows, query, 20), strict=True))

    monkeypatch.setenv("PHOENIX_API_KEY", "s3cret")
    server = backend("phoenix", phoenix)
    server.interruptions = [(429, b"")] * 6
    (*found, annotation), problems = server.pull(service="shop")
    assert ([one.span_id for one in found], problems) == ([one["context"]["span_id"] for one in spans], [])
    assert (annotation.trace_id, notes([annotation])) == (found[-1].trace_id, [("review", None, "good", None, "llm")])
    assert {authorization for _, _, authorization in server.asked} == {"Bearer s3cret"}
    assert [problem.place for problem in server.pull()[1]] == ["project other"]
    with pytest.raises(InputError, match="Did you mean 'shop'"):
        server.pull(service="shpo")


OBSERVATIONS = [GENERATION | {"id": f"g{number}"} for number in range(5)]


def test_langfuse_gives_every_page_and_whole_metadata(backend, monkeypatch):
    def langfuse(path, query):
        if path == "/api/public/v3/scores":
            subject = {"kind": "observation", "id": "g4", "traceId": "order-17"}
            return {
                "data": [
                    {"id": "s", "name": "ok", "dataType": "BOOLEAN", "value": True, "source": "API", "subject": subject}
                ]
            }
        length = 300 if "attributes.long" in query.get("expandMetadata", "") else 200
        rows, cursor = paged(OBSERVATIONS, query, 2)
        return {
            "data": [row | {"metadata": {"attributes.long": "x" * length}} for row in rows],
            "meta": {"cursor": cursor},
        }

    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "s3cret")
    server = backend("langfuse", langfuse)
    (*found, score), problems = server.pull()
    assert ([len(one.attributes["long"]) for one in found], problems) == ([300] * 5, [])
    assert (score.span_id, notes([score])) == (found[-1].span_id, [("ok", 1.0, None, None, "api")])
    assert (len(server.asked), b64decode(server.asked[0][2].removeprefix("Basic "))) == (5, b"pk:s3cret")
    server.interruptions = [(400, b"bad key s3cret")]
    with pytest.raises(InputError, match=r"bad key \*\*\*'"):
        server.pull()


@pytest.mark.parametrize("promised", [5, 6])
def test_an_older_langfuse_has_numbered_pages_whose_total_must_be_reached(backend, promised):
    def langfuse(path, query):
        rows = {"observations": OBSERVATIONS, "traces": [TRACE], "v2/scores": [SCORE]}.get(path[len("/api/public/") :])
        if rows is None:
            return None
        meta = {"totalPages": (len(rows) + 1) // 2, "totalItems": promised if rows is OBSERVATIONS else 1}
        return {"data": rows[2 * int(query["page"]) - 2 :][:2], "meta": meta}

    records, problems = backend("langfuse", langfuse).pull()
    assert (len(records), len(problems)) == (7, promised - 5)


def test_a_listing_that_fails_or_circles_is_never_whole(backend):
    first = {"data": OBSERVATIONS, "meta": {"cursor": "next"}}
    assert "circle" in backend("langfuse", lambda path, query: first).pull()[1][0].cause
    with pytest.raises(InputError, match="has no /api/public/v2/observations"):
        backend("langfuse", lambda path, query: None if "cursor" in query else first).pull()


def test_a_page_past_the_size_limit_is_asked_for_in_smaller_ones(backend, monkeypatch):
    def langfuse(path, query):
        rows, cursor = paged(OBSERVATIONS * 4 if "observations" in path else [], query, int(query["limit"]))
        return {"data": rows, "meta": {"cursor": cursor}}

    monkeypatch.setattr(client, "MAX_RECORD_BYTES", 4000)
    records, problems = backend("langfuse", langfuse).pull()
    assert (len(records), problems) == (20, [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("megabytes", [63, 65])
def test_a_response_at_the_size_limit_under_a_cap_on_memory(backend, megabytes):
    from tests.otlp.memory import json_text, measure

    trace = (200, json_text(megabytes << 20, b""))
    server = backend("tempo", lambda path, query: {"traces": [{"traceID": "1"}]} if "search" in path else trace)
    grown, count, problems = measure(f"tempo+http://127.0.0.1:{server.server_port}", "pull")
    assert (count, ["64 MiB" in problem for problem in problems]) == ((1, []) if megabytes < 64 else (0, [True]))
    assert grown < 8 * 64 << 20


ROWS = fixture("strands/clickhouse-jsonl/otel_traces.gz")


def clickhouse(answer):
    def respond(path, query):
        return int("{traces:" in query["query"]) if query["query"].startswith("EXISTS") else answer

    return respond


def test_clickhouse_gets_the_selection_as_parameters(backend, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "s3crét")
    monkeypatch.setenv("CLICKHOUSE_DATABASE", "otel")
    server = backend("clickhouse", clickhouse((200, ROWS)))
    records, problems = server.pull(service="shop'--", attributes=(("tenant.id", "a\\b\n"),))
    assert (len(records), all(isinstance(one, Span) for one in records), problems) == (ROWS.count(b"\n"), True, [])
    _, query, authorization = server.asked[1]
    given = [query[name] for name in ("database", "param_since", "param_service", "param_key0", "param_value0")]
    assert given == ["otel", str(START * SECOND), "shop'--", "tenant.id", "a\\\\b\\n"]
    assert not any(word in query["query"] for word in ("shop", "tenant", str(START)))
    assert b64decode(authorization.removeprefix("Basic ")).decode() == "default:s3crét"


@pytest.mark.parametrize(
    "answer",
    [
        (200, ROWS + b"Code: 241. DB::Exception: Memory limit exceeded\n"),
        (200, ROWS + b'{"exception": "Code: 159. DB::Exception: Timeout exceeded"}\n'),
        (200, ROWS, {"Content-Length": len(ROWS) + 9}),
    ],
    ids=["text", "json", "cut"],
)
def test_a_query_that_fails_after_its_first_rows_is_a_problem(backend, answer):
    records, problems = backend("clickhouse", clickhouse(answer)).pull()
    assert (len(records), [problem.place for problem in problems]) == (ROWS.count(b"\n"), ["table otel_traces"])


def test_a_missing_table_is_named(backend):
    with pytest.raises(InputError, match="no table 'otel_traces'"):
        backend("clickhouse", lambda path, query: 0).pull()

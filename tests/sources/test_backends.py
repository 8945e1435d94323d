import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from urllib.request import urlopen

import pytest

from tests.otlp.reading import numbers, read, read_bytes, request, span
from tests.support.encodings import compact, tempo_groups
from tests.support.optional import need_tool
from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection
from tracegrade.model.spans import STATUS_ERROR
from tracegrade.sources import find_parts
from tracegrade.sources.backends import client, windows

START, SECOND = 1_700_000_000, 10**9
HOUR = {"since_ns": START * SECOND, "until_ns": (START + 3600) * SECOND}


class Tempo(BaseHTTPRequestHandler):
    """Search and trace by id, as Tempo's API reference describes them. `server.traces` holds (second, service)."""

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.authorizations.append(self.headers["Authorization"])
        if self.server.interruptions:
            return self.reply(*self.server.interruptions.pop(0))
        if url.path == "/api/search":
            return self.search(dict(parse_qsl(url.query)))
        folder, _, trace_id = url.path.rpartition("/")
        if folder != self.server.trace_folder or int(trace_id, 16) - 1 in self.server.gone:
            return self.reply(404, b"")
        number = int(trace_id, 16) - 1
        groups = tempo_groups([request(span(number), service=self.server.traces[number][1])])
        return self.reply(200, compact({"trace": {"resourceSpans": groups}} if "v2" in folder else {"batches": groups}))

    def search(self, query):
        start, end = int(query["start"]), int(query["end"])
        if not 0 < end - start <= 168 * 3600:
            return self.reply(400, b"invalid range")
        found = [
            {"traceID": f"{number + 1:x}"}
            for number, (second, service) in enumerate(self.server.traces)
            if start <= second <= end and query["q"] in ("{}", f"{{ resource.service.name = {json.dumps(service)} }}")
        ]
        return self.reply(200, compact({"traces": found[: int(query.get("limit", 20))], "metrics": {}}))

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving():
    with Server(("127.0.0.1", 0), Tempo) as server:
        server.traces, server.gone, server.interruptions, server.authorizations = [(START, "shop")], [], [], []
        server.trace_folder, server.url = "/api/v2/traces", f"http://127.0.0.1:{server.server_port}"
        server.pull = lambda **chosen: read(f"tempo+{server.url}", selection=Selection(**HOUR | chosen))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tempo(monkeypatch):
    monkeypatch.setattr(client, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setenv("TRACEGRADE_BACKEND_HEADERS", "Authorization=Bearer%20s3cret==, X-Scope-OrgID=team")
    with serving() as server:
        yield server


@pytest.mark.parametrize("folder", ["/api/v2/traces", "/api/traces"])
def test_tempo_gives_every_trace_once_past_the_cap(tempo, folder):
    tempo.trace_folder = folder
    tempo.traces = [(START + 7, "shop")] * 120 + [(START + n * 30, "shop") for n in range(110)] + [(START - 9, "shop")]
    records, problems = tempo.pull()
    assert (sorted(numbers(records)), problems) == (list(range(230)), [])
    assert set(tempo.authorizations) == {"Bearer s3cret=="}


def test_service_sample_and_a_long_range_are_pushed_down(tempo):
    tempo.traces = [(START + n * 86_400, ('a "b"', "other")[n % 2]) for n in range(40)]
    records, _ = tempo.pull(service='a "b"', sample=0.5, until_ns=(START + 50 * 86_400) * SECOND)
    assert numbers(records) == [n for n in range(0, 40, 2) if Selection(sample=0.5).samples(f"{n + 1:032x}")]


def test_a_cap_that_cannot_be_escaped_and_a_lost_trace_are_problems(tempo, monkeypatch):
    monkeypatch.setattr(windows, "PAGE", 3)
    monkeypatch.setattr(windows, "LARGEST_PAGE", 5)
    tempo.traces, tempo.gone = [(START, "shop")] * 6, [1]
    records, problems = tempo.pull()
    assert numbers(records) == [0, 2, 3, 4]
    assert [problem.place for problem in problems] == ["2023-11-14T22:13:20.000000Z", f"trace {2:032x}"]


def test_passing_failures_are_retried(tempo):
    tempo.interruptions = [(503, b""), (429, b"", {"Retry-After": "0"}), (200, b'{"tra', {"Content-Length": 99})]
    assert numbers(tempo.pull()[0]) == [0]


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([(401, b"s3cret==")], "HTTP 401. Put its credentials in"),
        ([(500, b"bad header Bearer s3cret==")] * 4, "HTTP 500"),
        ([(404, b"")], "has no /api/search"),
        ([(200, b"<html>")], "unexpected answer"),
    ],
)
def test_failures_are_explained_without_the_secret(tempo, replies, message):
    tempo.interruptions = list(replies)
    with pytest.raises(InputError, match=message) as raised:
        tempo.pull()
    assert "s3cret" not in str(raised.value)
    assert len(tempo.authorizations) == len(replies)


def test_a_redirect_does_not_carry_the_headers(tempo):
    with serving() as other:
        tempo.interruptions = [
            (302, b"", {"Location": f"{other.url}/api/search?q=%7B%7D&start={START}&end={START + 1}"})
        ]
        assert numbers(tempo.pull()[0]) == [0]
        assert other.authorizations == [None]


def test_bad_settings_are_refused_without_the_secret(tempo, monkeypatch):
    with pytest.raises(InputError, match="--since"):
        find_parts([f"tempo+{tempo.url}"])
    with pytest.raises(InputError, match="Did you mean 'jaeger'"):
        find_parts([f"jeager+{tempo.url}"])
    with pytest.raises(InputError, match=r"^(?!.*s3cret).*credentials in"):
        find_parts([f"tempo+{tempo.url}".replace("//", "//me:s3cret@")])
    monkeypatch.setenv("TRACEGRADE_BACKEND_HEADERS", "Authorization=s3cret%0d%0aHost: x")
    with pytest.raises(InputError, match=r"^(?!.*s3cret).*name=value"):
        tempo.pull()


def test_a_plain_web_address_is_one_file_whose_query_is_not_shown(tempo):
    (part,) = find_parts([source := f"{tempo.url}/api/v2/traces/1?token=s3cret"])
    assert part.name == f"{tempo.url}/api/v2/traces/1"
    assert numbers(read(source)[0]) == [0]


JAEGER_PORTS = (
    "admin.http.host-port collector.grpc-server.host-port collector.http-server.host-port collector.zipkin.host-port "
    "http-server.host-port processor.jaeger-binary.server-host-port processor.jaeger-compact.server-host-port "
    "processor.zipkin-compact.server-host-port query.grpc-server.host-port query.http-server.host-port"
)
SEND = """
import sys
from opentelemetry.exporter.zipkin.json import ZipkinExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode

for service, count in (("billing", 5), ("shop", 250)):
    provider = TracerProvider(resource=Resource({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(ZipkinExporter(endpoint=sys.argv[1])))
    tracer = provider.get_tracer("test")
    for number in range(count):
        start = int(sys.argv[2]) + number * 10**9
        with tracer.start_as_current_span("root", start_time=start):
            with tracer.start_as_current_span("chat", start_time=start + 1000, attributes={"number": number}) as chat:
                chat.add_event("gen_ai.choice", {"text": "hi"})
                chat.set_status(StatusCode.ERROR, "refused")
    provider.shutdown()
"""


def eventually(check):
    for _ in range(300):
        try:
            if check():
                return
        except OSError:
            pass
        time.sleep(0.1)
    pytest.fail("Jaeger did not become ready")


def fetch(url):
    with urlopen(url) as response:
        return response.read()


@pytest.fixture(scope="module")
def jaeger():
    program, python = need_tool("jaeger/bin/jaeger-all-in-one"), need_tool("jaeger/zipkin/bin/python")
    with ExitStack() as stack:
        free = {flag: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for flag in JAEGER_PORTS.split()}
        hosts = {flag: f"127.0.0.1:{listener.getsockname()[1]}" for flag, listener in free.items()}
    command = [program, *(f"--{flag}={host}" for flag, host in hosts.items())]
    with subprocess.Popen(command, env=os.environ | {"JAEGER_DISABLED": "true"}, stderr=subprocess.DEVNULL) as server:
        try:
            url, zipkin = f"http://{hosts['query.http-server.host-port']}", hosts["collector.zipkin.host-port"]
            eventually(lambda: fetch(f"{url}/api/v3/services"))
            subprocess.run([python, "-c", SEND, f"http://{zipkin}/api/v2/spans", str(START * SECOND)], check=True)
            search = f"{url}/api/traces?service=shop&limit=999&start={START}000000"
            eventually(lambda: fetch(search).count(b'"operationName"') == 500)
            yield url
        finally:
            server.kill()


def test_real_jaeger_gives_every_trace_once_past_the_cap(jaeger):
    records, problems = read(f"jaeger+{jaeger}", selection=Selection(**HOUR))
    assert (len(records), len({s.span_id for s in records}), problems) == (510, 510, [])
    late = Selection(since_ns=(START + 100) * SECOND, until_ns=HOUR["until_ns"], service="shop")
    records, _ = read(f"jaeger+{jaeger}", selection=late)
    assert sorted(int(s.attributes["number"]) for s in records if s.name == "chat") == list(range(100, 250))
    assert read(f"jaeger+{jaeger}", selection=Selection(since_ns=SECOND, until_ns=2 * SECOND)) == ([], [])
    with pytest.raises(InputError, match="Did you mean 'shop'"):
        read(f"jaeger+{jaeger}", selection=Selection(**HOUR, service="shpo"))


def test_real_jaegers_two_apis_give_the_same_spans(jaeger, tmp_path):
    pulled, _ = read(f"jaeger+{jaeger}", selection=Selection(**HOUR, service="billing"))
    saved, _ = read_bytes(tmp_path, fetch(f"{jaeger}/api/traces?service=billing&start={START}000000"))
    for records in (pulled, saved):
        roots = {s.span_id for s in records if not s.parent_id}
        chats = [s for s in records if s.parent_id in roots]
        assert (len(roots), len(chats)) == (5, 5)
        for chat in chats:
            assert (chat.resource["service.name"], chat.status, chat.attributes["error.message"]) == (
                "billing",
                STATUS_ERROR,
                "refused",
            )
            assert [(event.name, event.attributes) for event in chat.events] == [("gen_ai.choice", {"text": "hi"})]
    assert {(s.span_id, s.start_ns, s.end_ns) for s in pulled} == {(s.span_id, s.start_ns, s.end_ns) for s in saved}

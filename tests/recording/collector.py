"""A loopback OTLP/HTTP receiver that keeps spans and logs as OTLP JSON."""

import base64
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.model_server import read_body

SIGNALS = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}


def hex_ids(node):
    return node | {
        key: base64.b64decode(node[key]).hex() for key in ("traceId", "spanId", "parentSpanId") if key in node
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = read_body(self)
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if signal := SIGNALS.get(self.path.rsplit("/", 1)[-1]):
            export = MessageToDict(signal.FromString(body), use_integers_for_enums=True)
            self.server.exports.append(json.loads(json.dumps(export), object_hook=hex_ids))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.exports = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

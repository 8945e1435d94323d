"""A loopback OTLP endpoint, over HTTP and gRPC, that keeps what it is sent."""

import gzip
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

_SERVICES = {"traces": "trace.v1.TraceService", "logs": "logs.v1.LogsService", "metrics": "metrics.v1.MetricsService"}


def attributes(item):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes}


class Sink:
    def __init__(self, status=200, answer=b"", tls=None):
        """`status` is for HTTP. It may be a function of the signal and the number of its requests that were kept.

        `tls` holds the files of a key and its certificate, which clients must present too.
        """
        self.headers, self._answer, self._tls = {}, answer, tls
        self.bodies = {signal: [] for signal in _SERVICES}
        self.closing = threading.Event()
        self._status = status if callable(status) else lambda *_: status

    def __enter__(self):
        sink = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                signal, body = self.path.removeprefix("/v1/"), self.rfile.read(int(self.headers["Content-Length"]))
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                if (status := sink._status(signal, len(sink.bodies[signal]))) == 200:
                    sink._keep(signal, body, self.headers.items())
                self.send_response(status)
                self.send_header("Content-Length", len(sink._answer))
                self.end_headers()
                self.wfile.write(sink._answer)

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if self._tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self._tls[1])
            context.load_cert_chain(*reversed(self._tls))
            context.verify_mode = ssl.CERT_REQUIRED
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        self._grpc = grpc.server(ThreadPoolExecutor(3))
        for signal, service in _SERVICES.items():
            methods = {"Export": grpc.unary_unary_rpc_method_handler(partial(self._keep_call, signal))}
            handler = grpc.method_handlers_generic_handler(f"opentelemetry.proto.collector.{service}", methods)
            self._grpc.add_generic_rpc_handlers([handler])
        self._ports = {"http/protobuf": self._http.server_port, "grpc": self._add_grpc_port()}
        self._grpc.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(0).wait()

    def _add_grpc_port(self):
        if not self._tls:
            return self._grpc.add_insecure_port("127.0.0.1:0")
        key, certificate = (file.read_bytes() for file in self._tls)
        credentials = grpc.ssl_server_credentials([(key, certificate)], certificate, require_client_auth=True)
        return self._grpc.add_secure_port("127.0.0.1:0", credentials)

    def _keep(self, signal, body, headers):
        self.headers[signal] = {name.lower(): value for name, value in headers}
        self.bodies[signal].append(body)

    def _keep_call(self, signal, body, context):
        self._keep(signal, body, context.invocation_metadata())
        return self._answer

    def env(self, protocol="http/protobuf"):
        endpoint = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._ports[protocol]}"
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}

    @property
    def grpc_address(self):
        return f"127.0.0.1:{self._ports['grpc']}"

    @property
    def spans(self):
        groups = [group for body in self.bodies["traces"] for group in TracesData.FromString(body).resource_spans]
        return [span for group in groups for scope in group.scope_spans for span in scope.spans]

    @property
    def events(self):
        groups = [group for body in self.bodies["logs"] for group in LogsData.FromString(body).resource_logs]
        return [event for group in groups for scope in group.scope_logs for event in scope.log_records]

    @property
    def metrics(self):
        """By metric name, the points of the latest export that has it."""
        groups = [group for body in self.bodies["metrics"] for group in MetricsData.FromString(body).resource_metrics]
        metrics = [metric for group in groups for scope in group.scope_metrics for metric in scope.metrics]
        return {metric.name: getattr(metric, metric.WhichOneof("data")).data_points for metric in metrics}

    def total(self, name, **labels):
        points = [point for point in self.metrics.get(name, ()) if labels.items() <= attributes(point).items()]
        return sum(point.as_int + point.as_double for point in points)

import json
from functools import cached_property

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tracegrade import OTelTracer


class Application:
    """An application's own SDK providers, and what they have exported."""

    def __init__(self, sampler=None, limits=None, **options):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(sampler, span_limits=limits, shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.reader = InMemoryMetricReader()
        meters = MeterProvider([self.reader], shutdown_on_exit=False)
        self.tracer = OTelTracer(tracer_provider=self.provider, meter_provider=meters, **options)

    @cached_property
    def library(self):
        """Another instrumentation's tracer."""
        return self.provider.get_tracer("library")

    @property
    def spans(self):
        return {span.name: span for span in self.exporter.get_finished_spans()}

    @property
    def exported_bytes(self):
        return encode_spans(self.exporter.get_finished_spans()).SerializeToString()

    def content(self, span_name, key):
        return json.loads(self.spans[span_name].attributes[f"gen_ai.{key}"])

    def parent_of(self, name):
        parent = self.spans[name].parent
        return next((other for other, span in self.spans.items() if parent == span.context), None)


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch):
    from tracegrade.telemetry.tracer import capture

    monkeypatch.delenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", raising=False)
    token = capture.latest.set(None)
    yield
    capture.latest.reset(token)


@pytest.fixture
def application():
    return Application


@pytest.fixture
def app():
    return Application(capture_content=True)

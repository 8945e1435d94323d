"""The `setup` steps of producers.yaml. Each imports its own library, which only its environment has."""

import os
import time
from pathlib import Path

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.recording.shop import CONTENT, hooks


def otel():
    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    trace.set_tracer_provider(spans)
    _logs.set_logger_provider(logs)


def parent_span():
    hooks.root = trace.get_tracer("shop").start_as_current_span("handle_message")


def logfire():
    import logfire

    logfire.configure(send_to_logfire=False, console=False, metrics=False, inspect_arguments=False)


def logfire_openai():
    import logfire

    logfire.instrument_openai()


def logfire_anthropic():
    import logfire

    logfire.instrument_anthropic()


def logfire_openai_agents():
    import agents
    import logfire

    agents.set_trace_processors([])
    logfire.instrument_openai_agents()


def haystack():
    from haystack import tracing
    from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer

    tracing.enable_tracing(OpenTelemetryTracer(trace.get_tracer("haystack")))


def no_openai_upload():
    import agents

    agents.set_trace_processors([])


def langfuse_langchain():
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    hooks.flush = Langfuse(mask=None if CONTENT else lambda **_: "[REDACTED]").flush
    hooks.callbacks.append(CallbackHandler())


def langfuse_openai():
    from langfuse import Langfuse, observe, openai  # noqa: F401 (importing it patches the SDK)

    hooks.flush = Langfuse(mask=None if CONTENT else lambda **_: "[REDACTED]").flush
    hooks.root, hooks.tool = observe(), observe(as_type="tool")


def langsmith():
    from langsmith.run_trees import get_cached_client

    hooks.flush = get_cached_client().flush


def langsmith_openai():
    from langsmith import traceable, wrappers

    hooks.root, hooks.tool, hooks.client = traceable, traceable(run_type="tool"), wrappers.wrap_openai


def mlflow():
    import mlflow
    from mlflow.tracing.provider import provider

    def redact(span):
        span.set_inputs("[REDACTED]")
        span.set_outputs("[REDACTED]")

    if not CONTENT:
        mlflow.tracing.configure(span_processors=[redact])
    hooks.flush = lambda: provider.get() and provider.get().force_flush()


def mlflow_langchain():
    import mlflow

    mlflow.langchain.autolog()


def mlflow_anthropic():
    import mlflow

    mlflow.anthropic.autolog()
    hooks.root, hooks.tool = mlflow.trace(span_type="AGENT"), mlflow.trace(span_type="TOOL")


def openlit():
    import openlit

    Path("prices.json").write_text("{}")  # or it downloads a price list
    endpoint = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    openlit.init(
        otlp_endpoint=endpoint, capture_message_content=CONTENT, pricing_json="prices.json", disable_metrics=True
    )


def litellm():
    import litellm

    litellm.callbacks = ["otel"]
    litellm.turn_off_message_logging = not CONTENT
    hooks.client = lambda _: litellm.LiteLLM()
    hooks.flush = lambda: time.sleep(1)  # it reports from a background thread

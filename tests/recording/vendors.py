"""The `setup` steps of producers.yaml. Each imports its own library, which only its environment has."""

import importlib
import os
import pkgutil
import time
from pathlib import Path
from types import SimpleNamespace

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.recording.shop import CONTENT, hooks


def otel(*processors):
    spans, logs = TracerProvider(), LoggerProvider()
    for processor in processors:
        spans.add_span_processor(processor)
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


def llama_index_otel():
    from llama_index.observability.otel import LlamaIndexOpenTelemetry

    LlamaIndexOpenTelemetry(
        span_exporter=OTLPSpanExporter(), service_name_or_resource="garden-shop"
    ).start_registering()


def no_openai_upload():
    import agents

    agents.set_trace_processors([])


def langfuse():
    from langfuse import Langfuse

    hooks.flush = Langfuse(mask=None if CONTENT else lambda **_: "[REDACTED]").flush


def langfuse_root():
    from langfuse import observe

    langfuse()
    hooks.root = observe()


def langfuse_langchain():
    from langfuse.langchain import CallbackHandler

    langfuse()
    hooks.callbacks.append(CallbackHandler())


def langfuse_openai():
    from langfuse import observe, openai  # noqa: F401 (importing it patches the SDK)

    langfuse_root()
    hooks.tool = observe(as_type="tool")


def langsmith():
    from langsmith.run_trees import get_cached_client

    hooks.flush = get_cached_client().flush


def langsmith_openai():
    from langsmith import traceable, wrappers

    hooks.root, hooks.tool, hooks.client = traceable, traceable(run_type="tool"), wrappers.wrap_openai


def langsmith_anthropic():
    from langsmith import wrappers

    langsmith_openai()
    hooks.client = wrappers.wrap_anthropic


def mlflow():
    import mlflow
    from mlflow.tracing.provider import provider

    def redact(span):
        span.set_inputs("[REDACTED]")
        span.set_outputs("[REDACTED]")

    if not CONTENT:
        mlflow.tracing.configure(span_processors=[redact])
    hooks.flush = lambda: provider.get() and provider.get().force_flush()


def mlflow_autolog(flavour):
    importlib.import_module(f"mlflow.{flavour}").autolog()


def mlflow_decorators():
    import mlflow

    hooks.root, hooks.tool = mlflow.trace(span_type="AGENT"), mlflow.trace(span_type="TOOL")


def openlit():
    import openlit

    Path("prices.json").write_text("{}")  # or it downloads a price list
    endpoint = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    openlit.init(
        otlp_endpoint=endpoint, capture_message_content=CONTENT, pricing_json="prices.json", disable_metrics=True
    )


def litellm_client():
    import litellm

    chat = SimpleNamespace(completions=SimpleNamespace(create=litellm.completion))
    hooks.client = lambda _: SimpleNamespace(chat=chat, responses=SimpleNamespace(create=litellm.responses))


def litellm():
    import litellm

    litellm.callbacks = ["otel"]
    litellm.turn_off_message_logging = not CONTENT
    litellm_client()
    wait_for_export()


def wait_for_export():
    """For libraries that report from a background thread."""
    hooks.flush = lambda: time.sleep(1)


def traceloop():
    from traceloop.sdk import Traceloop, decorators

    Traceloop.init("garden-shop", api_endpoint=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"], should_enrich_metrics=False)
    hooks.root, hooks.tool = decorators.workflow(), decorators.tool()


def otel_through(processor):
    """OpenInference rewrites some frameworks' own spans before they are exported."""
    otel(pkgutil.resolve_name(processor)())

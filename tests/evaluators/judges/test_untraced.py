"""A judge's requests are not the agent's. Instrumentors patch libraries, so this runs in a process of its own."""

import subprocess
import sys

from tests.support.optional import need_module

PROGRAM = """
import time
import litellm
from openinference.instrumentation.litellm import LiteLLMInstrumentor
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tracegrade.evaluators.judges import Relevance
from tracegrade.model.cases import EvalCase
from tracegrade.suite.adapters import LiteLLMAdapter

exporter, provider = InMemorySpanExporter(), TracerProvider(sampling.ALWAYS_ON)
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
LiteLLMInstrumentor().instrument()
litellm.callbacks = ["otel"]

assert Relevance(model="openai/the-judge").evaluate(EvalCase("Hi"), "Hello").passed
LiteLLMAdapter("openai/the-agent")("Hi")
while len({span.instrumentation_scope.name for span in exporter.get_finished_spans()}) < 2:
    time.sleep(0.05)  # LiteLLM's callback runs in the background
print([span.to_json() for span in exporter.get_finished_spans()])
"""


def test_instrumentors_see_the_agents_call_but_not_the_judges(server):
    need_module("openinference.instrumentation.litellm")
    spans = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=120)
    assert "the-agent" in spans
    assert "the-judge" not in spans

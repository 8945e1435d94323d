"""An agent that knows nothing of tracegrade: OpenAI's client, its instrumentor and the SDK. Arguments are questions."""

import json
import os
import sys

# Messages then travel as log records, apart from their spans.
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "EVENT_ONLY"

from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

resource = Resource.create({"service.name": "shop"})
traces, logs = TracerProvider(resource=resource), LoggerProvider(resource)
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
OpenAIInstrumentor().instrument(tracer_provider=traces, logger_provider=logs)
span, create = traces.get_tracer("shop").start_as_current_span, OpenAI().chat.completions.create


def use_tool(call):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": call.id}
    attributes |= {"gen_ai.tool.name": call.function.name, "gen_ai.tool.call.arguments": call.function.arguments}
    try:
        with span(f"execute_tool {call.function.name}", attributes=attributes) as current:
            if "lost" in (question := json.loads(call.function.arguments)["question"]):
                raise LookupError(f"Nothing found for {question}")
            current.set_attribute("gen_ai.tool.call.result", result := f"Found {question}")
            return result
    except LookupError as error:
        return str(error)


for question in sys.argv[1:]:
    with span("invoke_agent support", attributes={"gen_ai.operation.name": "invoke_agent"}):
        messages = [{"role": "user", "content": question}]
        while (reply := create(model="gpt-4o-mini", messages=messages).choices[0].message).tool_calls:
            messages.append(reply.model_dump(exclude_none=True))
            messages += [{"role": "tool", "tool_call_id": c.id, "content": use_tool(c)} for c in reply.tool_calls]

"""The shop's support agent, on the real OpenAI client and its instrumentor. Run by record.py, once for each file."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

from tests.story.shop import CASES, HELP, ORDERS, PROMPTS
from tracegrade import OTelTracer

file, version, content = sys.argv[1:]
tracer = OTelTracer.setup("shop-support", file=file, capture_content=content == "on")
OpenAIInstrumentor().instrument()
client = OpenAI()


@tracer.tool
def find_order(order_id):
    return ORDERS[order_id]


@tracer.tool
def track_parcel(order_id):
    if (order_id, version) == (1047, "1.4.0"):
        raise TimeoutError("The carrier did not answer within 2 s.")
    return {"status": ORDERS[order_id]["status"]}


@tracer.tool
def issue_refund(order_id, amount):
    return {"refunded": amount}


@tracer.tool
def search_help(topic):
    return HELP[topic]


TOOLS = {tool.__name__: tool for tool in (find_order, track_parcel, issue_refund, search_help)}


@tracer.agent
def support(question):
    messages = [{"role": "system", "content": PROMPTS[version]}, {"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            try:
                result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            except TimeoutError as error:
                result = {"error": str(error)}
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


def ask(case):
    with tracer.scope(case_id=case.id):
        support(case.question)


with ThreadPoolExecutor(3) as pool:
    list(pool.map(ask, CASES))

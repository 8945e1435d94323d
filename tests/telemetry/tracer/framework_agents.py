"""Run one real client or framework under the tracer, and print what was captured. See test_frameworks.py."""

import json
import os
import sys

import msgspec

from tracegrade import OTelTracer

name, file, content = sys.argv[1:]
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
tracer = OTelTracer.setup("shop", file=file, capture_content=content == "on")


def find_order(note: str) -> str:
    """Look up an order."""
    return f"ships today ({note})"


def openai():
    from openai import OpenAI
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    create, tool = OpenAI().chat.completions.create, tracer.tool(find_order)

    def agent(question):
        messages = [{"role": "user", "content": question}]
        while (reply := create(model="gpt-4o-mini", messages=messages).choices[0].message).tool_calls:
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                result = tool(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return reply.content

    return agent


def anthropic():
    from anthropic import Anthropic
    from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor

    AnthropicInstrumentor().instrument()
    create, tool = Anthropic().messages.create, tracer.tool(find_order)

    def agent(question):
        messages = [{"role": "user", "content": question}]
        while (block := create(model="claude-sonnet-4-6", max_tokens=99, messages=messages).content[0]).type != "text":
            result = {"type": "tool_result", "tool_use_id": block.id, "content": tool(**block.input)}
            messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
        return block.text

    return agent


def pydantic_ai():
    from pydantic_ai import Agent

    Agent.instrument_all()
    agent = Agent("openai-chat:gpt-4o-mini", tools=[find_order])
    return lambda question: agent.run_sync(question).output


def langgraph():
    from langchain.agents import create_agent
    from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
    graph = create_agent("openai:gpt-4o-mini", tools=[find_order])
    return lambda question: graph.invoke({"messages": [{"role": "user", "content": question}]})["messages"][-1].text


agent = tracer.instrument(globals()[name]())
tracer.reset()
agent("Where is order MARKER?")
print(msgspec.json.encode({"run": tracer.get_run(), "steps": tracer.get_trace()}).decode())

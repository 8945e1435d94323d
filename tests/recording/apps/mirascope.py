from mirascope import llm, ops
from opentelemetry import trace

from tests.recording.shop import MODEL, SYSTEM, TOOLS

ops.configure(tracer_provider=trace.get_tracer_provider())
ops.instrument_llm()
model = llm.Model(f"openai/{MODEL}")
tools = [llm.tool(tool) for tool in TOOLS]
sessions = {}


def finished(response, streamed):
    if streamed:
        response.finish()
    return response


def ask(question, turn):
    @ops.trace
    def support(question):
        messages = [*sessions.get(turn.session, [llm.messages.system(SYSTEM)]), llm.messages.user(question)]
        response = (model.stream if turn.streamed else model.call)(messages, tools=tools)
        while finished(response, turn.streamed).tool_calls:
            response = response.resume(response.execute_tools())
        sessions[turn.session] = response.messages
        return response.text()

    return support(question)

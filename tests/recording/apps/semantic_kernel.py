import logging

from opentelemetry.instrumentation.logging.handler import LoggingHandler
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import kernel_function

from tests.recording.shop import MODEL, SYSTEM, TOOLS

# Messages go to Python's logging, which the documented setup forwards to OpenTelemetry.
logger = logging.getLogger("semantic_kernel.utils.telemetry")
logger.addHandler(LoggingHandler())
logger.setLevel(logging.INFO)
kernel = Kernel()
kernel.add_functions("shop", [kernel_function(tool) for tool in TOOLS])
agent = ChatCompletionAgent(service=OpenAIChatCompletion(MODEL), kernel=kernel, name="support", instructions=SYSTEM)
sessions = {}


async def ask(question, turn):
    thread = sessions.setdefault(turn.session, ChatHistoryAgentThread())
    if turn.streamed:
        return "".join([str(chunk) async for chunk in agent.invoke_stream(question, thread=thread)])
    return await agent.get_response(question, thread=thread)

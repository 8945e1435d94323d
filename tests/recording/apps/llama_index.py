from llama_index.core import Document, Settings, SummaryIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI

from tests.recording.shop import DOCUMENTS, MODEL, SYSTEM, TOOLS

Settings.llm = OpenAI(MODEL)
engine = SummaryIndex([Document(text=text) for text in DOCUMENTS]).as_query_engine()
sessions = {}


async def ask(question, turn):
    if turn.name == "retrieval":
        return engine.query(question)
    llm = OpenAI(MODEL, additional_kwargs={"stream_options": {"include_usage": True}} if turn.streamed else {})
    agent = FunctionAgent(name="support", llm=llm, tools=TOOLS, system_prompt=SYSTEM, streaming=turn.streamed)
    return await agent.run(question, ctx=sessions.setdefault(turn.session, Context(agent)))

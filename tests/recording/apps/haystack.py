from haystack import Document, Pipeline
from haystack.components.agents import Agent
from haystack.components.builders import ChatPromptBuilder
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.dataclasses import ChatMessage
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.tools import create_tool_from_function

from tests.recording.shop import DOCUMENTS, MODEL, SYSTEM, TOOLS

sessions = {}


def retrieve_and_answer(question):
    store = InMemoryDocumentStore()
    store.write_documents([Document(content=text) for text in DOCUMENTS])
    context = ChatMessage.from_system("Answer from: {% for d in documents %}{{ d.content }} {% endfor %}")
    pipeline = Pipeline()
    pipeline.add_component("retriever", InMemoryBM25Retriever(store))
    pipeline.add_component("prompt", ChatPromptBuilder([context, ChatMessage.from_user("{{ query }}")]))
    pipeline.add_component("llm", OpenAIChatGenerator(model=MODEL))
    pipeline.connect("retriever", "prompt.documents")
    pipeline.connect("prompt", "llm")
    return pipeline.run({"query": question})["llm"]["replies"][0].text


def ask(question, turn):
    if turn.name == "retrieval":
        return retrieve_and_answer(question)
    streaming = {"streaming_callback": lambda _: None, "generation_kwargs": {"stream_options": {"include_usage": True}}}
    generator = OpenAIChatGenerator(model=MODEL, **streaming if turn.streamed else {})
    agent = Agent(chat_generator=generator, tools=[create_tool_from_function(tool) for tool in TOOLS])
    history = sessions.get(turn.session, [ChatMessage.from_system(SYSTEM)])
    pipeline = Pipeline()
    pipeline.add_component("support", agent)
    sessions[turn.session] = pipeline.run({"messages": [*history, ChatMessage.from_user(question)]})["support"][
        "messages"
    ]
    return sessions[turn.session][-1].text

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from tests.recording.shop import DOCUMENTS, MODEL, SYSTEM, TOOLS, hooks, logged


class Policies(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(text) for text in DOCUMENTS]


@logged
def warehouse(task: str) -> str:
    """Ask the warehouse."""
    return keeper.invoke({"messages": [("user", task)]})["messages"][-1].text


model = ChatOpenAI(model=MODEL, stream_usage=True)
keeper = create_agent(model, TOOLS, name="keeper")
errors_to_model = [ToolRetryMiddleware(max_retries=0)]
agent = create_agent(
    model,
    [*TOOLS, warehouse],
    system_prompt=SYSTEM,
    name="support",
    middleware=errors_to_model,
    checkpointer=InMemorySaver(),
)
prompt = ChatPromptTemplate([("system", "Answer from: {context}"), ("user", "{question}")])
chain = {"context": Policies(), "question": RunnablePassthrough()} | prompt | model | StrOutputParser()


def ask(question, turn):
    config = {"configurable": {"thread_id": turn.session}, "callbacks": hooks.callbacks}
    if turn.name == "retrieval":
        return chain.invoke(question, config)
    state = {"messages": [{"role": "user", "content": question}]}
    if turn.streamed:
        return "".join(
            chunk.text for chunk, _ in agent.stream(state, config, stream_mode="messages") if chunk.type != "tool"
        )
    return agent.invoke(state, config)["messages"][-1].text

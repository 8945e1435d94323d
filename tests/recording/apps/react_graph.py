"""LangGraph's prebuilt agent, which every version has."""

from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent

from tests.recording.shop import MODEL, PHOTO_URL, TOOLS, hooks

if MODEL.startswith("claude"):
    from langchain_anthropic import ChatAnthropic as Chat
else:
    from langchain_openai import ChatOpenAI as Chat

model, tools = Chat(model=MODEL, stream_usage=True), ToolNode(TOOLS, handle_tool_errors=True)
agent = create_react_agent(model, tools, checkpointer=MemorySaver())
steps = StateGraph(MessagesState)
steps.add_node("researcher", create_react_agent(model, tools)).add_node("writer", create_react_agent(model, tools))
workflow = steps.add_edge(START, "researcher").add_edge("researcher", "writer").compile()


def ask(question, turn):
    config = {"configurable": {"thread_id": turn.session}, "callbacks": hooks.callbacks}
    if turn.name == "image":
        question = [{"type": "text", "text": question}, {"type": "image_url", "image_url": {"url": PHOTO_URL}}]
    graph = workflow if turn.name == "workflow" else agent
    content = graph.invoke({"messages": [{"role": "user", "content": question}]}, config)["messages"][-1].content
    return content if isinstance(content, str) else content[-1]["text"]

"""A Japanese bank on LangGraph: a supervisor, structured output, middleware, and graded retrieval."""

from langchain.agents import create_agent, middleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command
from langgraph_supervisor import create_supervisor
from pydantic import BaseModel

from tests.recording.businesses.stage import ANSWER_TOOLS, OVERLOADED, Case, as_json, behind, call, logged
from tests.recording.shop import hooks

large, small = ChatOpenAI(model="gpt-4.1", max_retries=0), ChatOpenAI(model="gpt-4.1-mini")
ANSWER_TOOLS.add("Receipt")


@tool
@logged
def zandaka(kouza: str) -> dict:
    """残高を調べる。"""
    return {"yen": 482100, "shiten": "渋谷支店"}


@tool
@logged
def furikomi(saki: str) -> str:
    """振り込む。"""
    raise ToolException("限度額を超えています")


furikomi.handle_tool_error = True


class Next(BaseModel):
    worker: str


class Receipt(BaseModel):
    message: str


def teller(name="madoguchi", **options):
    return create_agent(large, [zandaka, furikomi], system_prompt="あなたは銀行の窓口係です。", name=name, **options)


def asking(graph):
    def answer(text):
        config = {"callbacks": hooks.callbacks, "configurable": {"thread_id": "t-31"}}
        state = graph.invoke({"messages": [("user", text)]}, config)
        return (
            state["structured_response"].model_dump_json()
            if "structured_response" in state
            else state["messages"][-1].content
        )

    return answer


def kanri(state):
    worker = (
        small.with_structured_output(Next).invoke([("system", "次の担当者かFINISHを選ぶ。"), *state["messages"]]).worker
    )
    return Command(goto=END if worker == "FINISH" else worker)


def kensaku(state):
    small.invoke(f"この文書は質問に関係ありますか。\n文書: 手数料は無料\n質問: {state['messages'][0].content}")


def kaitou(state):
    return {"messages": [large.invoke(state["messages"])]}


def kenshou(state):
    small.invoke(f"この回答は文書に基づいていますか。\n{state['messages'][-1].content}")


supervised = StateGraph(MessagesState).add_node(kanri).add_node("yokin", teller("yokin"))
supervised = supervised.add_edge(START, "kanri").add_edge("yokin", "kanri").compile()
graded = StateGraph(MessagesState).add_sequence([kensaku, kaitou, kenshou]).add_edge(START, "kensaku").compile()
library = create_supervisor([teller("yokin")], model=large, prompt="担当者に任せる。").compile()
summarising = middleware.SummarizationMiddleware(small, trigger=("messages", 3), keep=("messages", 1))
remembering = asking(teller(middleware=[summarising], checkpointer=InMemorySaver()))
ZANDAKA = call("zandaka", kouza="futsu-7731")
CASES = [
    Case(
        "supervisor",
        behind("/invoke", asking(supervised)),
        "残高を教えて。",
        [as_json(worker="yokin"), ZANDAKA, "約四十八万円です。", as_json(worker="FINISH")],
    ),
    Case(
        "supervisor_library",
        asking(library),
        "家賃を払いたい。",
        [call("transfer_to_yokin"), call("furikomi", saki="ooya-0042"), "失敗しました", "お振込みできませんでした。"],
        unrecorded=("tool_calls.result",),
    ),
    Case("graded", asking(graded), "手数料はいくら？", ["はい", "かかりません。", "根拠あり"]),
    Case(
        "structured",
        asking(teller(response_format=ToolStrategy(Receipt))),
        "明細をください。",
        [ZANDAKA, call("Receipt", message="郵送します")],
        unrecorded=("output",),
    ),
    Case(
        "tool_selector",
        asking(teller(middleware=[middleware.LLMToolSelectorMiddleware(model=small)])),
        "営業時間は？",
        [as_json(tools=["zandaka"]), "九時から三時です。"],
    ),
    Case(
        "fallback",
        asking(teller(middleware=[middleware.ModelFallbackMiddleware(small)])),
        "カードをなくした。",
        [OVERLOADED, "すぐに停止します。"],
    ),
    Case("summarised_1", remembering, "口座を作りたい。", ["身分証が必要です。"]),
    Case("summarised_2", remembering, "免許証でいい？", ["顧客は開設を希望", "はい、使えます。"]),
]

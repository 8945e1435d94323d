"""The hotel on LlamaIndex: a workflow of agents, ReAct, and chat engines that rewrite the question."""

from llama_index.core import Document, Settings, SummaryIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.chat_engine import CondensePlusContextChatEngine
from llama_index.core.query_engine import RouterQueryEngine
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool
from llama_index.llms.openai import OpenAI

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import Case, behind, call, together

Settings.llm = OpenAI("gpt-4o")
index = SummaryIndex([Document(text="Piscine chauffée de mai à octobre."), Document(text="Chiens admis, 15 euros.")])
chat = CondensePlusContextChatEngine.from_defaults(index.as_retriever())
guides = [
    QueryEngineTool.from_defaults(index.as_query_engine(), name=name, description=name) for name in ("guide", "tarifs")
]
router = RouterQueryEngine(LLMSingleSelector.from_defaults(), guides)


def member(name, **options):
    return FunctionAgent(name=name, description=name, system_prompt=f"Tu es {name}.", streaming=False, **options)


def asking(workflow):
    async def answer(text):
        return (await workflow.run(user_msg=text)).response.content

    return answer


team = AgentWorkflow(
    [member("Accueil", can_handoff_to=["Concierge"]), member("Concierge", tools=TOOLS)], root_agent="Accueil"
)
chatting = behind("/chat", lambda text: chat.chat(text).response)
CASES = [
    Case(
        "handoff",
        asking(team),
        "De la place en mai ?",
        [call("handoff", to_agent="Concierge", reason="planning"), CHAMBRES, "Oui, il en reste."],
    ),
    Case(
        "failing_tools",
        behind("/chat", asking(member("Concierge", tools=TOOLS))),
        "Un soin puis une voiture.",
        [together(MASSAGE, TAXI), "Ni l'un ni l'autre."],
    ),
    Case(
        "react",
        asking(ReActAgent(tools=TOOLS, streaming=False)),
        "Vous parlez anglais ?",
        ["Thought: I can answer without using any more tools.\nAnswer: Oui, couramment."],
    ),
    Case("condense_1", chatting, "Il y a une piscine ?", ["Oui, en saison."]),
    Case("condense_2", chatting, "Et pour mon chien ?", ["Les chiens sont-ils admis ?", "Il est le bienvenu."]),
    Case(
        "router",
        behind("/query", lambda text: router.query(text).response),
        "Combien pour un animal ?",
        ['[{"choice": 2, "reason": "prix"}]', "Quinze euros la nuit."],
    ),
]

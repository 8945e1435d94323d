"""The hotel on Google's ADK: workflow agents and an agent as a tool."""

from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, exit_loop

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TOOLS
from tests.recording.businesses.stage import Case, call


def member(name, **options):
    return LlmAgent(name=name, model="gemini-2.5-flash", instruction=f"Poste : {name}.", **options)


def asking(agent):
    async def answer(text):
        events = await InMemoryRunner(agent).run_debug(text, quiet=True)
        return [part.text for event in events if event.content for part in event.content.parts if part.text][-1]

    return answer


pipeline = SequentialAgent(
    name="devis", sub_agents=[member("planning", tools=TOOLS, output_key="dispo"), member("plume")]
)
kitchen = ParallelAgent(name="brigade", sub_agents=[member("chef"), member("sommelier")])
refining = LoopAgent(
    name="relecture", sub_agents=[member("plume"), member("critique", tools=[exit_loop])], max_iterations=3
)
CASES = [
    Case(
        "sequential", asking(pipeline), "De la place en mai ?", [CHAMBRES, "Trois restent", "Oui, nous vous attendons."]
    ),
    Case(
        "parallel",
        asking(SequentialAgent(name="menu", sub_agents=[kitchen, member("synthese")])),
        "Un menu pour deux.",
        [("Poste : chef", "Turbot"), ("Poste : sommelier", "Chablis"), "Un poisson et un blanc sec."],
    ),
    Case(
        "loop",
        asking(refining),
        "Un mot de bienvenue.",
        ["Salut.", "Trop familier", "Soyez les bienvenus.", call("exit_loop")],
    ),
    Case(
        "agent_tool",
        asking(member("direction", tools=[AgentTool(member("spa", tools=TOOLS))])),
        "Un soin ce soir.",
        [call("spa", request="Réserver pour 19h"), MASSAGE, "Impossible", "Le spa est fermé."],
    ),
]

"""The hotel on smolagents: managed agents, planning, checks of the answer, and a code agent."""

from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import Case, behind, call

model = OpenAIServerModel("gpt-4o")


def agent(kind=ToolCallingAgent, tools=TOOLS, **options):
    return kind([tool(one) for one in tools], model, verbosity_level=-1, **options)


def polite(answer, memory, agent=None):
    return answer.endswith(".")


def final(text):
    return call("final_answer", answer=text)


manager = agent(tools=[], managed_agents=[agent(name="concierge", description="Connaît le planning.")])
CASES = [
    Case(
        "managed",
        manager.run,
        "De la place en mai ?",
        [call("concierge", task="Vérifier le planning"), CHAMBRES, final("Trois restent"), final("Oui, il en reste.")],
        unrecorded=("tool_calls.result",),
    ),
    Case(
        "planning",
        agent(planning_interval=5).run,
        "Organisez mon séjour.",
        ["1. Regarder le planning\n<end_plan>", CHAMBRES, final("Tout est prévu.")],
    ),
    Case(
        "answer_check",
        agent(final_answer_checks=[polite]).run,
        "Le wifi est gratuit ?",
        [final("ouais"), final("Oui, dans tout l'hôtel.")],
    ),
    Case("raising_tool", behind("/run", agent().run), "Une voiture demain.", [TAXI, final("Pas de voiture, hélas.")]),
    Case("refusing_tool", agent().run, "Un soin ce soir.", [MASSAGE, final("Le spa est fermé.")]),
    Case(
        "code",
        agent(CodeAgent).run,
        "Vous ouvrez à Noël ?",
        ['Thought: simple.\n<code>\nfinal_answer("Oui, toute la saison.")\n</code>'],
    ),
]

"""A French hotel on AutoGen's teams."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import SourceMatchTermination, TextMessageTermination
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import OVERLOADED, Case, behind, call, together

client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")


def member(name, **options):
    return AssistantAgent(name, client, system_message=f"Tu es {name} à l'hôtel.", max_tool_iterations=4, **options)


async def last(team, text):
    return (await team.run(task=text)).messages[-1].content


def alone(text):
    return last(member("reception", tools=TOOLS), text)


def swarm(text):
    members = [member("accueil", handoffs=["conciergerie"]), member("conciergerie", tools=TOOLS)]
    return last(Swarm(members, termination_condition=TextMessageTermination("conciergerie")), text)


def selector(text):
    members = [member("planning", tools=TOOLS), member("redaction"), member("cuisine")]
    return last(SelectorGroupChat(members, client, termination_condition=SourceMatchTermination(["redaction"])), text)


def in_turn(text):
    return last(RoundRobinGroupChat([member("brouillon"), member("relecture")], max_turns=2), text)


def delegating(text):
    return last(member("direction", tools=[AgentTool(member("gouvernante"), return_value_as_last_message=True)]), text)


CASES = [
    Case(
        "swarm",
        behind("/demandes", swarm),
        "Il me faut une voiture demain.",
        [call("transfer_to_conciergerie"), TAXI, "Aucune voiture n'est libre."],
    ),
    Case(
        "selector",
        behind("/demandes", selector),
        "Avez-vous de la place en mai ?",
        ["planning", CHAMBRES, "Il en reste trois.", "redaction", "Oui, nous serons ravis de vous accueillir."],
    ),
    Case(
        "round_robin",
        behind("/demandes", in_turn),
        "Écrivez un mot de bienvenue.",
        ["Salut.", "Soyez les bienvenus chez nous."],
    ),
    Case(
        "agent_tool",
        delegating,
        "Ma chambre est prête ?",
        [call("gouvernante", task="État de la 204"), "Nettoyée à midi", "Oui, vous pouvez monter."],
    ),
    Case(
        "parallel",
        behind("/demandes", alone),
        "Une nuit et un soin.",
        [together(CHAMBRES, MASSAGE), "La nuit oui, le soin non."],
    ),
    Case("outage", behind("/demandes", swarm), "Bonsoir, une question.", [OVERLOADED], fails=True),
]

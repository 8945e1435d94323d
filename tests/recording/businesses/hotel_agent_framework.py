"""The hotel on Microsoft Agent Framework: its orchestrations, an agent as a tool, and middleware."""

from agent_framework import Agent, agent_middleware
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatClient
from agent_framework.orchestrations import ConcurrentBuilder, GroupChatBuilder, HandoffBuilder, SequentialBuilder

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import OVERLOADED, Case, as_json, behind, call, together

enable_instrumentation()


def member(name, **options):
    client = OpenAIChatClient(model="gpt-4.1")
    return Agent(client, f"Poste : {name}.", name=name, description=name, default_options={"store": False}, **options)


async def outcome(builder, text):
    outputs = (await builder.build().run(text)).get_outputs()
    return [t for output in outputs if (t := getattr(output, "text", output))][-1]


def sequential(text):
    return outcome(SequentialBuilder(participants=[member("planning", tools=TOOLS), member("plume")]), text)


def concurrent(text):
    async def merge(results):
        return (await member("synthese").run("\n".join(result.agent_response.text for result in results))).text

    return outcome(ConcurrentBuilder(participants=[member("chef"), member("sommelier")]).with_aggregator(merge), text)


def handoff(text):
    first, second = (
        member(n, tools=TOOLS, require_per_service_call_history_persistence=True) for n in ("accueil", "spa")
    )
    return outcome(HandoffBuilder(participants=[first, second]).with_start_agent(first), text)


def group_chat(text):
    members = [member("chef"), member("sommelier")]
    return outcome(GroupChatBuilder(participants=members, orchestrator_agent=member("maitre")), text)


@agent_middleware
async def vigilance(context, proceed):
    await member("vigie").run(f"Données personnelles ? {context.messages[-1].text}")
    await proceed()


def asking(agent):
    async def answer(text):
        return (await agent.run(text)).text

    return answer


def chair(speaker=None, closing=None):
    return as_json(terminate=not speaker, reason="Ordre du jour", next_speaker=speaker, final_message=closing)


CASES = [
    Case("sequential", sequential, "De la place en mai ?", [CHAMBRES, "Trois restent", "Oui, nous vous attendons."]),
    Case(
        "concurrent",
        concurrent,
        "Un menu pour deux.",
        [("Poste : chef", "Turbot"), ("Poste : sommelier", "Chablis"), "Un poisson et un blanc sec."],
    ),
    Case(
        "handoff",
        handoff,
        "Un soin ce soir.",
        [call("handoff_to_spa"), MASSAGE, "Le spa est fermé."],
        unrecorded=("tool_calls.result",),
    ),
    Case(
        "group_chat",
        group_chat,
        "Que boire avec le dessert ?",
        [chair("sommelier"), "Sauternes", chair(closing="Prenez un vin doux.")],
    ),
    Case(
        "as_tool",
        asking(member("direction", tools=[member("gouvernante").as_tool()])),
        "Ma chambre est prête ?",
        [call("gouvernante", task="État de la 204"), "Nettoyée à midi", "Oui, montez."],
    ),
    Case(
        "middleware",
        behind("/api/messages", asking(member("reception", tools=TOOLS, middleware=[vigilance]))),
        "Une nuit et une voiture.",
        ["aucune", together(CHAMBRES, TAXI), "La nuit seulement."],
    ),
    Case("outage", sequential, "Bonsoir, une question.", ["Je transmets", OVERLOADED], fails=True),
]

"""The hotel on Strands: a graph, agents as tools and structured output."""

from pydantic import BaseModel
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import ANSWER_TOOLS, Case, behind, call, together

ANSWER_TOOLS.add("Offre")


class Offre(BaseModel):
    formule: str


def member(name, tools=(), **options):
    return Agent(
        OpenAIModel(model_id="gpt-4o"), name=name, tools=[tool(t) for t in tools], callback_handler=None, **options
    )


def gouvernante(demande: str) -> str:
    """Interroge la gouvernante."""
    return str(member("gouvernante")(demande)).strip()


def graph(text):
    builder = GraphBuilder()
    builder.add_edge(
        builder.add_node(member("planning", TOOLS), "planning"), builder.add_node(member("plume"), "plume")
    )
    return str(builder.build()(text).results["plume"].result).strip()


def chained(text):
    notes = member("recherche", TOOLS)(f"Renseigne-toi sur : {text}")
    return str(member("plume")(f"Réponds à « {text} » d'après : {notes}")).strip()


def asking(agent):
    return lambda text: str(agent(text)).strip()


CASES = [
    Case("graph", graph, "De la place en mai ?", [CHAMBRES, "Trois restent", "Oui, nous vous attendons."]),
    Case(
        "chained",
        behind("/invocations", chained),
        "Et au printemps ?",
        [CHAMBRES, "Trois restent", "Il reste de la place."],
        unrecorded=("input",),
    ),
    Case(
        "agent_tool",
        asking(member("direction", [gouvernante])),
        "Ma chambre est prête ?",
        [call("gouvernante", demande="État de la 204"), "Nettoyée à midi", "Oui, montez."],
    ),
    Case(
        "failing_tools",
        asking(member("concierge", TOOLS)),
        "Un soin puis une voiture.",
        [together(MASSAGE, TAXI), "Ni l'un ni l'autre."],
    ),
    Case(
        "structured",
        asking(member("ventes", structured_output_model=Offre)),
        "Une idée de séjour ?",
        ["Deux nuits au calme.", call("Offre", formule="Escapade")],
        unrecorded=("output",),
    ),
]

"""The hotel on Agno: teams, a workflow, a parser model and session summaries."""

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat
from agno.team import Team
from agno.workflow import Step, Workflow
from pydantic import BaseModel

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import Case, as_json, behind, call, together


class Offre(BaseModel):
    formule: str
    nuits: int


def member(name, **options):
    return Agent(id=name, name=name, model=OpenAIChat("gpt-4o"), instructions="Sois bref.", telemetry=False, **options)


def team(**options):
    members = [member("concierge", tools=TOOLS), member("sommelier")]
    return Team(name="Grand Hôtel", model=OpenAIChat("gpt-4.1"), members=members, telemetry=False, **options)


def asking(runner):
    def answer(text):
        content = runner.run(text, session_id="suite-12", user_id="client-7").content
        return content if isinstance(content, str) else content.model_dump_json()

    return answer


def delegate(to, task):
    return call("delegate_task_to_member", member_id=to, task=task)


steps = [Step(name="chercher", agent=member("concierge", tools=TOOLS)), Step(name="rédiger", agent=member("plume"))]
remembering = asking(member("majordome", db=InMemoryDb(), add_history_to_context=True, enable_session_summaries=True))
SUMMARY = as_json(summary="Le client parle du matin.", topics=["horaires"])
CASES = [
    Case(
        "coordinate",
        asking(team()),
        "De la place en mai ?",
        [delegate("concierge", "Vérifier le planning"), CHAMBRES, "Trois restent", "Oui, il reste de la place."],
    ),
    Case(
        "route",
        asking(team(respond_directly=True)),
        "Quel vin avec le bar ?",
        [delegate("sommelier", "Accord pour un poisson"), "Un sancerre blanc."],
    ),
    Case(
        "workflow",
        asking(Workflow(name="devis", steps=steps, telemetry=False)),
        "Un devis pour le printemps.",
        [CHAMBRES, "Trois restent", "Voici notre proposition."],
    ),
    Case(
        "parser_model",
        asking(member("ventes", output_schema=Offre, parser_model=OpenAIChat("gpt-4.1-mini"))),
        "Une idée de séjour ?",
        ["Deux nuits au calme.", as_json(formule="Escapade", nuits=2)],
        unrecorded=("output",),
    ),
    Case(
        "output_model",
        asking(member("ventes", output_model=OpenAIChat("gpt-4.1-mini"))),
        "Le parking est payant ?",
        ["parking gratuit", "Le stationnement vous est offert."],
    ),
    Case(
        "failing_tools",
        behind("/agents/runs", asking(member("concierge", tools=TOOLS))),
        "Un soin puis une voiture.",
        [together(MASSAGE, TAXI), "Ni l'un ni l'autre, hélas."],
    ),
    Case("summary_1", remembering, "À quelle heure est le petit-déjeuner ?", ["Dès sept heures.", SUMMARY]),
    Case("summary_2", remembering, "Et le dimanche ?", ["Dès huit heures.", SUMMARY]),
]

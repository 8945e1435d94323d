"""The hotel on CrewAI: crews, task guardrails, delegation and a flow."""

from crewai import LLM, Agent, Crew, Process, Task
from crewai.flow.flow import Flow, listen, router, start
from crewai.tools import tool

from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI, TOOLS
from tests.recording.businesses.stage import Case, as_json, behind, call


def member(role, tools=(), **options):
    return Agent(
        role=role,
        goal="Servir le client",
        backstory="Vingt ans de métier.",
        llm=LLM(model="gpt-4o"),
        tools=[tool(t) for t in tools],
        **options,
    )


def task(agent, description="{question}", **options):
    return Task(description=description, expected_output="Une phrase", agent=agent, **options)


def kickoff(tasks, text, **options):
    return Crew(agents=[one.agent for one in tasks], tasks=tasks, **options).kickoff({"question": text}).raw


def two_tasks(text):
    return kickoff(
        [
            task(member("Planning", TOOLS), "Étudie la demande : {question}"),
            task(member("Plume"), "Rédige la réponse."),
        ],
        text,
    )


def guarded(guardrail):
    return lambda text: kickoff([task(member("Concierge", TOOLS), guardrail=guardrail)], text)


def hierarchical(text):
    return kickoff([task(member("Sommelier"))], text, process=Process.hierarchical, manager_llm=LLM(model="gpt-4.1"))


class Standard(Flow):
    @start()
    def trier(self):
        return LLM(model="gpt-4.1-mini").call(f"Urgent ou courant ? {self.state['question']}")

    @router(trier)
    def aiguiller(self, verdict):
        return verdict

    @listen("courant")
    def repondre(self):
        return guarded(None)(self.state["question"])


def punctuated(output):
    return (True, output.raw) if output.raw.endswith(".") else (False, "Fais une phrase complète")


CASES = [
    Case("two_tasks", two_tasks, "De la place en mai ?", [CHAMBRES, "Trois restent", "Oui, nous vous attendons."]),
    Case("function_guardrail", guarded(punctuated), "Le wifi est gratuit ?", ["ouais", "Oui, partout."]),
    Case(
        "model_guardrail",
        guarded("La réponse vouvoie le client."),
        "Un soin ce soir.",
        [MASSAGE, "Votre soin est impossible.", as_json(valid=True, feedback=None)],
    ),
    Case(
        "hierarchical",
        hierarchical,
        "Quel vin avec le bar ?",
        [
            call("delegate_work_to_coworker", task="Accord poisson", context="Dîner", coworker="Sommelier"),
            "Sancerre",
            "Un blanc de Loire.",
        ],
    ),
    Case(
        "flow",
        lambda text: Standard().kickoff({"question": text}),
        "Une voiture demain.",
        ["courant", TAXI, "Pas de voiture, hélas."],
    ),
    Case(
        "lone_agent",
        behind("/kickoff", lambda text: member("Concierge", TOOLS).kickoff(text).raw),
        "Et au printemps ?",
        [CHAMBRES, "Il reste de la place."],
    ),
]

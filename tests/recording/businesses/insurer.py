"""A German insurer on the plain SDKs: Flask, a classifier, rewriting, instructor, a fallback model and a queue."""

import json
import os

import anthropic
import flask
import instructor
import openai
from opentelemetry import trace
from opentelemetry.instrumentation.flask import FlaskInstrumentor
from pydantic import BaseModel, Field

from tests.recording.businesses.stage import ANSWER_TOOLS, OVERLOADED, Case, as_json, call, logged

gpt, claude, tracer = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0), trace.get_tracer("kundenportal")
SYSTEM = "Du bist die Assistentin der Nordlicht Versicherung."
ANSWER_TOOLS.add("Schaden")


@logged
def vertrag_lesen(nummer):
    return {"tarif": "Hausrat-Komfort", "selbstbehalt": 150}


@logged(failed=lambda result: "error" in result)
def termin_buchen(tag):
    return {"error": {"code": 409, "message": "Kein Gutachter frei"}}


TOOLS = {tool.__name__: tool for tool in (vertrag_lesen, termin_buchen)}


class Schaden(BaseModel):
    art: str
    betrag: int = Field(gt=0)


def once(system, text, model="gpt-4.1-mini", **options):
    if os.environ.get("INSURER_SDK") == "anthropic":
        messages = [{"role": "user", "content": text}]
        model = "claude-haiku-4-5" if "mini" in model else "claude-sonnet-4-5"
        return claude.messages.create(model=model, max_tokens=300, system=system, messages=messages).content[0].text
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return gpt.chat.completions.create(model=model, messages=messages, **options).choices[0].message.content


def claude_loop(text):
    messages = [{"role": "user", "content": text}]
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in TOOLS]
    while True:
        reply = claude.messages.create(
            model="claude-sonnet-4-5", max_tokens=900, system=SYSTEM, messages=messages, tools=tools
        )
        uses = [block for block in reply.content if block.type == "tool_use"]
        if not uses:
            return reply.content[0].text
        results = [
            {"type": "tool_result", "tool_use_id": u.id, "content": json.dumps(TOOLS[u.name](**u.input))} for u in uses
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def berater(text):
    if os.environ.get("INSURER_SDK") == "anthropic":
        return claude_loop(text)
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in TOOLS]
    while True:
        reply = gpt.chat.completions.create(model="gpt-4o", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for use in reply.tool_calls:
            result = TOOLS[use.function.name](**json.loads(use.function.arguments))
            messages.append({"role": "tool", "tool_call_id": use.id, "content": json.dumps(result)})


def classified(text):
    once("Ordne das Anliegen ein: vertrag, schaden, sonstiges.", text, response_format={"type": "json_object"})
    return berater(text)


def moderated(text):
    if once("Enthält die Nachricht Beleidigungen? Antworte mit ja oder nein.", text) == "ja":
        return "Bitte bleiben Sie sachlich."
    return berater(text)


def rewritten(text):
    once("Formuliere die Frage als Suchanfrage um.", text)
    with tracer.start_as_current_span("bedingungen.suche"):
        found = "§ 7: Fahrräder sind bis 1000 Euro versichert."
    return once(f"{SYSTEM}\nAuszüge:\n{found}", text, "gpt-4o")


def decorated(text):
    answer = once(SYSTEM, text, "gpt-4o")
    once("Finde eine Überschrift für das Gespräch.", f"Kunde: {text}\nAntwort: {answer}")
    once("Was könnte der Kunde als Nächstes fragen?", answer, "gpt-4o")
    return answer


def extracted(text):
    client, messages = instructor.from_openai(gpt), [{"role": "user", "content": text}]
    return client.chat.completions.create(
        model="gpt-4o", response_model=Schaden, messages=messages, max_retries=2
    ).model_dump_json()


def with_fallback(text):
    try:
        return (
            gpt.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": text}])
            .choices[0]
            .message.content
        )
    except openai.APIStatusError:
        return claude_loop(text)


def from_queue(text):
    with tracer.start_as_current_span("posteingang process", kind=trace.SpanKind.CONSUMER):
        return classified(text)


def portal(handler):
    web = flask.Flask("portal")
    web.post("/api/nachricht")(lambda: {"antwort": handler(flask.request.json["text"])})
    FlaskInstrumentor().instrument_app(web)
    return lambda text: web.test_client().post("/api/nachricht", json={"text": text}).json["antwort"]


VERTRAG, INTENT = call("vertrag_lesen", nummer="HV-20931"), as_json(anliegen="vertrag", sicherheit=0.93)
CASES = [
    Case(
        "classifier",
        portal(classified),
        "Wie hoch ist mein Eigenanteil?",
        [INTENT, VERTRAG, "Sie zahlen hundertfünfzig Euro selbst."],
    ),
    Case(
        "moderation",
        portal(moderated),
        "Schicken Sie jemanden vorbei.",
        ["nein", call("termin_buchen", tag="2027-02-11"), "Leider ist kein Termin möglich."],
    ),
    Case("blocked", portal(moderated), "Ihr seid alle Idioten.", ["ja"], unrecorded=("input",)),
    Case(
        "rewriting",
        portal(rewritten),
        "und wenn mein rad weg ist?",
        ["Fahrraddiebstahl Hausrat Deckung", "Ihr Rad ist mitversichert."],
    ),
    Case(
        "title_and_suggestions",
        portal(decorated),
        "Kann ich monatlich zahlen?",
        ["Ja, ohne Aufschlag.", "Monatliche Zahlweise", "Wie ändere ich mein Konto?\nWann wird abgebucht?"],
    ),
    Case(
        "validation_retry",
        portal(extracted),
        "Rohrbruch in der Küche, etwa achthundert Euro.",
        [call("Schaden", art="Leitungswasser", betrag=0), call("Schaden", art="Leitungswasser", betrag=800)],
        unrecorded=("output",),
    ),
    Case(
        "fallback",
        portal(with_fallback),
        "Welchen Tarif habe ich?",
        [OVERLOADED, VERTRAG, "Sie haben den mittleren Tarif."],
    ),
    Case("outage", portal(classified), "Bitte kündigen Sie.", [INTENT, OVERLOADED], fails=True),
    Case(
        "queue_1",
        from_queue,
        "Ist Glasbruch dabei?",
        [INTENT, VERTRAG, "Glas ist nicht enthalten."],
        "posteingang receive",
    ),
    Case(
        "queue_2",
        from_queue,
        "Ich bin umgezogen.",
        [INTENT, "Nennen Sie uns die neue Anschrift."],
        "posteingang receive",
    ),
    Case("flat_batch_1", berater, "Wann endet mein Vertrag?", [VERTRAG, "Zum Jahresende."], "nachtlauf"),
    Case("flat_batch_2", berater, "Gibt es Rabatt für Studierende?", ["Ja, zehn Prozent."], "nachtlauf"),
]

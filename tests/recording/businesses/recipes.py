"""The cases of recipes.mjs."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.recording.businesses.stage import OVERLOADED, Case, as_json, call, together, tool_log


@functools.cache
def node(framework):
    script = shutil.copy(Path(__file__).with_suffix(".mjs"), os.environ["RECORD_NODE"])
    return subprocess.Popen(["node", script, framework], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def post(framework, handler, text):
    print(json.dumps({"handler": handler, "text": text}), file=node(framework).stdin, flush=True)
    line = next((line for line in node(framework).stdout if line.startswith("RESULT ")), "")
    result = json.loads(line.removeprefix("RESULT "))
    tool_log.extend(result["log"])
    return result["answer"]


def vercel(handler):
    return functools.partial(post, "vercel", handler)


def mastra(handler):
    return functools.partial(post, "mastra", handler)


RECEITA = call("buscarReceita", prato="peixe-com-dende")
FAILING = together(call("pedirEntrega", cep="69900-062"), call("salvarLista", item="coentro"))
VERCEL = [
    Case("router", vercel("router"), "O que faço com robalo?", [as_json(tipo="receita"), RECEITA, "Faça um ensopado."]),
    Case(
        "title",
        vercel("title"),
        "Ideia para o almoço?",
        [("nome curto", "Almoço de hoje"), RECEITA, "Que tal um ensopado?"],
    ),
    Case("failing_tools", vercel("chat"), "Mande os ingredientes.", [FAILING, "Não consegui, desculpe."]),
    Case(
        "optimizer",
        vercel("optimizer"),
        "Descreva um brigadeiro.",
        ["É doce.", as_json(nota=4), "Cremoso e cheio de cacau."],
    ),
    Case(
        "subagent",
        vercel("subagent"),
        "Tapioca engorda?",
        [call("nutricionista", tarefa="Calorias da goma"), "240 por cem gramas", "Só em excesso."],
    ),
    Case("fallback", vercel("fallback"), "Quanto sal no arroz?", [OVERLOADED, "Uma colher de chá."]),
    Case("outage", vercel("outage"), "Tem receita de pudim?", [OVERLOADED], fails=True),
]
MASTRA = [
    Case("failing_tools", mastra("chat"), "Mande os ingredientes.", [FAILING, "Não consegui, desculpe."]),
    Case(
        "moderated",
        mastra("moderated"),
        "Como afio uma faca?",
        [as_json(category_scores=[], reason=None), "Use uma pedra molhada."],
    ),
    Case(
        "supervisor",
        mastra("supervisor"),
        "Tapioca engorda?",
        [call("agent-nutricionista", prompt="Calorias da goma"), "240 por cem gramas", "Só em excesso."],
        unrecorded=("tool_calls.result",),
    ),
    Case(
        "workflow",
        mastra("workflow"),
        "Monte um jantar.",
        [RECEITA, "ensopado e arroz", "Sirva ensopado com arroz branco."],
    ),
    Case("fallback", mastra("fallback"), "Quanto sal no arroz?", [OVERLOADED, "Uma colher de chá."]),
]

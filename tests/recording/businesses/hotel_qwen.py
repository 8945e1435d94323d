"""The hotel on Qwen-Agent: an assistant and a router of assistants."""

import json
import os

from qwen_agent.agents import FnCallAgent, Router
from qwen_agent.tools.base import BaseTool

from tests.recording.businesses import hotel
from tests.recording.businesses.hotel import CHAMBRES, MASSAGE, TAXI
from tests.recording.businesses.stage import Case, behind, together

LLM = {"model": "qwen-plus", "model_type": "oai", "model_server": os.environ["OPENAI_BASE_URL"]}


def wrapped(tool):
    def call(self, params, **_):
        return json.dumps(tool(**json.loads(params)))

    return type(
        "Tool", (BaseTool,), {"name": tool.__name__, "description": tool.__doc__, "parameters": [], "call": call}
    )()


def asking(agent):
    return lambda text: agent.run_nonstream([{"role": "user", "content": text}])[-1]["content"]


native = LLM | {"generate_cfg": {"use_raw_api": True, "stream_options": {"include_usage": True}}}
concierge = FnCallAgent([wrapped(tool) for tool in hotel.TOOLS], native, name="concierge", description="Le planning")
router = Router(llm=native, agents=[concierge])
CASES = [
    Case("plain", asking(concierge), "Le wifi est gratuit ?", ["Oui, partout."]),
    Case("tool", asking(concierge), "De la place en mai ?", [CHAMBRES, "Oui, il en reste."]),
    Case(
        "failing_tools",
        behind("/chat", asking(concierge)),
        "Un soin puis une voiture.",
        [together(MASSAGE, TAXI), "Ni l'un ni l'autre."],
    ),
    Case("router", asking(router), "Et au printemps ?", ["Call: concierge", CHAMBRES, "Il reste de la place."]),
]

"""Seeded traffic of made-up applications, in which something changes half way through."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import exp
from random import Random
from typing import NamedTuple

from tracegrade.analysis.changes import Traffic, facts_of
from tracegrade.model.annotations import Annotation
from tracegrade.model.results import EvalResult
from tracegrade.model.runs import AgentRun, ModelCall, OfferedTool, ToolUse
from tracegrade.pricing import PriceList

PRICES = {
    "small": {"input_cost_per_token": 4e-7, "output_cost_per_token": 16e-7, "cache_read_input_token_cost": 1e-7},
    "large": {"input_cost_per_token": 2e-6, "output_cost_per_token": 8e-6, "cache_read_input_token_cost": 5e-7},
}
START = datetime(2027, 1, 1)
RULES = [
    "Answer in the customer's language.",
    "Refunds above $50 need a manager's approval.",
    "Never guess an order number.",
    "We are open from Monday to Friday, 9:00 to 17:00.",
    "Keep answers under four sentences.",
]
_NAMES = ["Ada", "Bo", "Chen", "Dita", "Emre", "Fay", "Gus", "Hana", "Ivo", "Jun", "Kofi", "Lea", "Mats", "Noor"]
_WORDS = ["parcel", "depot", "label", "carrier", "invoice", "voucher", "size", "stock", "repair", "courier", "fee"]


@dataclass
class Plan:
    """How one conversation will go. An incident changes the plans of later ones."""

    keys: dict
    rules: list
    tools: dict
    """The chance that a run calls each."""
    input_tokens: float
    model: str = "small"
    descriptions: dict = field(default_factory=dict)
    tool_failure: dict = field(default_factory=dict)
    tool_slowness: dict = field(default_factory=dict)
    tool_hangs: dict = field(default_factory=dict)
    cached: float = 0.7
    output_tokens: float = 120
    extra_call: float = 0.1
    model_ms: float = 700
    run_failure: float = 0.02
    check_failure: float = 0.05
    thumbs_down: float = 0.1
    date_first: bool = False


class World:
    """An application whose tenants, regions, agents and habits depend on the seed."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.weights = {
            "tenant.id": {name: random.uniform(1, 2) for name in ("acme", "globex", "hooli", "initech", "wayne")},
            "cloud.region": {name: random.uniform(1, 2) for name in ("eu-west", "us-east", "ap-south")},
            "agent": {name: random.uniform(1, 2) for name in ("billing", "orders")},
        }
        self.appetite = {name: random.uniform(0.7, 1.5) for name in self.weights["tenant.id"]} | {"wayne": 4}
        self.tools = {name: random.uniform(0.25, 0.5) for name in ("search", "lookup", "refund", "escalate")}
        self.documents = [" ".join(random.choices(_WORDS, k=12)).capitalize() + "." for _ in range(25)]
        self._prices = PriceList(PRICES)

    def runs(self, count, change=None, *, mix=None, after=None, releases=True):
        """`count` runs, then as many or `after` more, in order, each with the result of its check."""
        found = []
        for later, total in ((False, count), (True, count + (count if after is None else after))):
            weights = self.weights | (mix or {}) if later else self.weights
            while len(found) < total:
                plan = self._plan(weights)
                if later and change:
                    change(plan)
                turns = min(total - len(found), self.random.choice([1, 1, 2, 3, 4]))
                found += self._conversation(plan, len(found), turns, ("2.0" if later else "1.9") if releases else None)
        return found

    def traffic(self, *arguments, **options):
        return Traffic(facts_of(*pair) for pair in self.runs(*arguments, **options))

    def _plan(self, weights):
        keys = {key: self.random.choices([*shares], shares.values())[0] for key, shares in weights.items()}
        appetite = self.appetite.get(keys["tenant.id"], 3)
        rules = [f"You handle {keys['agent']} for the shop.", *RULES]
        return Plan(keys, rules, dict(self.tools), 1500 * appetite * exp(self.random.gauss(0, 0.2)))

    def _conversation(self, plan, first, turns, release):
        name, trouble = self.random.choice(_NAMES), self.random.choice([0.5, 0.5, 0.5, 2.5])
        return [self._run(plan, first + turn, f"c{first}", name, trouble, release) for turn in range(turns)]

    def _run(self, plan, number, conversation, name, trouble, release):
        random = self.random

        def happens(chance):  # what goes wrong bunches in some conversations
            return random.random() < (chance * trouble if chance <= 0.4 else chance)

        def about(value, spread=0.3):
            return value * exp(random.gauss(0, spread))

        tools = []
        for tool in (tool for tool, chance in plan.tools.items() if random.random() < chance):
            failed = happens(plan.tool_failure.get(tool, 0.03))
            ms = about(200) * plan.tool_slowness.get(tool, 1) + 30_000 * happens(plan.tool_hangs.get(tool, 0))
            tools.append(ToolUse(tool, {}, "ok", "Timeout" if failed else None, not failed, latency_ms=ms))
        calls = []
        for _ in range(1 + len(tools) + (random.random() < plan.extra_call)):
            given, produced = round(about(plan.input_tokens, 0.1)), round(about(plan.output_tokens, 0.5))
            read = round(given * plan.cached / 0.8) if random.random() < 0.8 else 0
            calls.append(ModelCall("openai", plan.model, given, produced, read, latency_ms=about(plan.model_ms)))
        started = START + timedelta(minutes=7 * number)
        today = f"Today is {started:%A, %B %d, %Y}."
        customer = f"You are talking to {name}, who has {random.randrange(9)} open orders, so be patient."
        lines = [*plan.rules, customer, "Context:", *random.sample(self.documents, 2)]
        run = AgentRun(
            f"{random.getrandbits(128):032x}",
            f"{number + 1:016x}",
            service="shop",
            agent=plan.keys["agent"],
            conversation_id=conversation,
            started_at=started.isoformat("T", "milliseconds") + "Z",
            latency_ms=sum(call.latency_ms for call in (*tools, *calls)),
            error="Upstream failure" if happens(plan.run_failure) else None,
            tool_calls=tools,
            llm_calls=calls,
            release=release,
            system_prompt="\n".join([today, *lines] if plan.date_first else [*lines[:7], today, *lines[7:]]),
            tools_offered=[OfferedTool(tool, plan.descriptions.get(tool, f"Use it to {tool}.")) for tool in plan.tools],
            attributes={key: value for key, value in plan.keys.items() if key != "agent"},
            annotations=[Annotation("thumbs", float(not happens(plan.thumbs_down)))] if random.random() < 0.4 else [],
        )
        self._prices.price_run(run)
        passed = not happens(plan.check_failure)
        return run, [EvalResult("grounded", float(passed), passed)]


def setting(**values):
    return lambda plan: vars(plan).update(values)


def scaling(name, factor):
    return lambda plan: setattr(plan, name, getattr(plan, name) * factor)


def rewriting(old, new):
    return lambda plan: setattr(plan, "rules", [rule.replace(old, new) for rule in plan.rules])


def only(where, change):
    return lambda plan: change(plan) if where.items() <= plan.keys.items() else None


def adding(rule):
    return lambda plan: plan.rules.insert(3, rule)


class Incident(NamedTuple):
    what: str
    name: str | None
    where: dict
    change: object = None
    mix: dict | None = None


def _incident(what, name, where, change):
    return Incident(what, name, where, only(where, change))


_EU, _ORDERS, _HOOLI = {"cloud.region": "eu-west"}, {"agent": "orders"}, {"tenant.id": "hooli"}
INCIDENTS = {
    "model swap": _incident("model", None, {}, setting(model="large", model_ms=1200, check_failure=0.2)),
    "model swap for a tenant": _incident("model", None, _HOOLI, setting(model="large", model_ms=1200)),
    "slow tool": _incident("tool_latency", "search", _EU, setting(tool_slowness={"search": 8})),
    "hanging tool": _incident("tool_latency", "lookup", {}, setting(tool_hangs={"lookup": 0.3})),
    "failing tool": _incident("tool_errors", "search", _EU, setting(tool_failure={"search": 0.8}, thumbs_down=0.6)),
    "tool taken away": _incident("tools_offered", "refund", {}, lambda plan: plan.tools.pop("refund")),
    "tool added for an agent": _incident(
        "tools_offered", "browse", _ORDERS, lambda plan: plan.tools.update(browse=0.5)
    ),
    "tool described anew": _incident("tools_offered", "search", {}, setting(descriptions={"search": "A last resort."})),
    "tool favoured": _incident("tool_use", "escalate", _ORDERS, lambda plan: plan.tools.update(escalate=0.95)),
    "cache lost": _incident("cache_share", None, {}, setting(cached=0)),
    "cache lost in a region": _incident("cache_share", None, _EU, setting(cached=0)),
    "date moved to the front": _incident("system_prompt", None, {}, setting(date_first=True, cached=0)),
    "limit edited for an agent": _incident("system_prompt", None, _ORDERS, rewriting("$50", "$500")),
    "rule added for a tenant": _incident("system_prompt", None, _HOOLI, adding("Offer a voucher first.")),
    "rule dropped": _incident("system_prompt", None, {}, lambda plan: plan.rules.remove(RULES[2])),
    "outage": _incident("run_errors", None, _EU, setting(run_failure=0.6)),
    "outage of one agent": _incident("run_errors", None, _ORDERS | _EU, setting(run_failure=0.95)),
    "longer context": _incident("input_tokens", None, {}, scaling("input_tokens", 2.5)),
    "wordier answers": _incident("output_tokens", None, _ORDERS, scaling("output_tokens", 2)),
    "extra call": _incident("model_calls", None, {}, setting(extra_call=1)),
    "slow provider": _incident("latency", None, {}, scaling("model_ms", 2)),
    "worse answers": _incident("check", "grounded", {}, setting(check_failure=0.35)),
    "unhappy users": _incident("feedback", "thumbs", {}, setting(thumbs_down=0.6)),
    "heavy tenant grows": Incident(
        "traffic_mix",
        "tenant.id",
        {},
        mix={"tenant.id": {"acme": 1, "globex": 1, "hooli": 1, "initech": 1, "wayne": 8}},
    ),
    "new tenant": Incident(
        "traffic_mix",
        "tenant.id",
        {},
        mix={"tenant.id": {"acme": 1, "globex": 1, "hooli": 1, "initech": 1, "wayne": 1, "stark": 3}},
    ),
}


def write_traces(path, runs):
    """As OTLP JSON Lines in the GenAI conventions."""
    with path.open("w") as file:
        for run, _ in runs:
            resource = _attributes({"service.name": run.service, "service.version": run.release})
            request = {"resource": {"attributes": resource}, "scopeSpans": [{"spans": list(_spans(run))}]}
            file.write(json.dumps({"resourceSpans": [request]}) + "\n")
    return path


def _spans(run):
    start = int((datetime.fromisoformat(run.started_at[:-1]) - datetime(1970, 1, 1)).total_seconds()) * 10**9

    def span(number, operation, begin, ms, error, attributes):
        return {
            "traceId": run.trace_id,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": operation,
            "startTimeUnixNano": str(begin),
            "endTimeUnixNano": str(begin + int(ms * 1e6)),
            "status": {"code": 2, "message": error} if error else {},
            "attributes": _attributes({"gen_ai.operation.name": operation, **attributes}),
        }

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    texts = {
        "gen_ai.input.messages": said("user", f"About {run.trace_id[:6]}"),
        "gen_ai.output.messages": said("assistant", "Here is what I found."),
    }
    own = {"gen_ai.agent.name": run.agent, "gen_ai.conversation.id": run.conversation_id}
    yield span(1, "invoke_agent", start, run.latency_ms, run.error, own | run.attributes | texts)
    offered = [{"type": "function", "name": tool.name, "description": tool.description} for tool in run.tools_offered]
    for number, call in enumerate([run.llm_calls[0], *run.tool_calls, *run.llm_calls[1:]], 2):
        if isinstance(call, ToolUse):
            tool = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": "ok"}
            yield span(number, "execute_tool", start, call.latency_ms, call.error, tool)
        else:
            request = {
                "gen_ai.provider.name": call.provider,
                "gen_ai.request.model": call.model,
                "gen_ai.usage.input_tokens": call.input_tokens,
                "gen_ai.usage.output_tokens": call.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": call.cache_read_tokens,
                "gen_ai.system_instructions": json.dumps([{"type": "text", "content": run.system_prompt}]),
                "gen_ai.tool.definitions": json.dumps(offered),
            }
            yield span(number, "chat", start, call.latency_ms, None, request | texts)
        start += int(call.latency_ms * 1e6)


def _attributes(values):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in values.items()
        if value is not None
    ]

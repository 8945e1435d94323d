"""What runs can be grouped by."""

import re

from tracegrade.dialects.common import ENVIRONMENT, RELEASE
from tracegrade.model.runs import AgentRun

RUN_KEYS = ("service", "agent", "model", "environment", "release", "user", "conversation")
TIME_KEYS = {"day": len("2027-01-02"), "hour": len("2027-01-02T13")}

ALIASES = {
    "service.name": "service",
    "gen_ai.agent.name": "agent",
    "gen_ai.request.model": "model",
    "gen_ai.response.model": "model",
    **dict.fromkeys(ENVIRONMENT, "environment"),
    **dict.fromkeys(RELEASE, "release"),
    **dict.fromkeys(("user.id", "enduser.id", "user_id"), "user"),
    **dict.fromkeys(("session.id", "gen_ai.conversation.id", "conversation_id"), "conversation"),
}
"""The attributes from which a run's own keys are read."""


def keys_of(run: AgentRun) -> dict[str, str]:
    """The `RUN_KEYS` that were recorded, then the attributes. An attribute that only repeats a key is left out."""
    values = run.service, run.agent, main_model(run), run.environment, run.release, run.user_id, run.conversation_id
    keys = {key: value for key, value in zip(RUN_KEYS, values, strict=True) if value is not None}
    for name, value in run.attributes.items():
        if name not in ALIASES or keys.get(ALIASES[name]) != value:
            keys.setdefault(name, value)
    return keys


def main_model(run: AgentRun) -> str | None:
    """The model of the call that answered, or else of the last call that names one."""
    named = [call for call in run.llm_calls if call.model]
    answering = [call for call in named if not (call.side or call.embedding or call.refused)] or named
    return answering[-1].model if answering else None


def value_of(key: str, run: AgentRun, keys: dict[str, str]) -> str | None:
    """For a key as a user names it. `keys` are those of the run, and a tag such as plan=pro gives one too."""
    if key in TIME_KEYS:
        return run.started_at and run.started_at[: TIME_KEYS[key]] + (":00Z" if key == "hour" else "")
    for name in (key, ALIASES.get(key, f"metadata.{key}")):
        if name in keys:
            return keys[name]
    return next((tag.partition("=")[2] for tag in run.tags if tag.startswith(f"{key}=")), None)


def key_name(key: str) -> str:
    """As people say it: tenant for tenant.id, and region for cloud.region."""
    return re.sub(r"[._](id|name)$", "", key).rpartition(".")[2].replace("_", " ")

"""The server's tools. Each passes on one of the store's answers; its docstring is what the agent reads."""

from collections.abc import Callable
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from tracegrade import __version__
from tracegrade.mcp.replies import MAX_CHARACTERS, NOTICE, encoded, reply
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult
from tracegrade.model.times import typed_ms
from tracegrade.report.summary import Standing
from tracegrade.store import RunFilter, Store, StoredRun
from tracegrade.store.analyses import Analysis, stored_changes, stored_problems
from tracegrade.store.search import as_text
from tracegrade.store.sql import describe_views, query

SAMPLE = 20_000
SQL_SECONDS = 10

Moment = Annotated[str | None, Field(description="A UTC time or an age, such as 2027-01-02, 2027-01-02T13:05 or 12h.")]
Where = Annotated[
    dict[str, str] | None,
    Field(
        description="Values that runs must have. Keys: release, service, agent, model, user, conversation, tool, "
        "failed (a check's name), problem (an id from list_problems), standing (passed, failed, crashed, "
        "partly_checked), or any attribute, such as tenant.id."
    ),
]
Run = Annotated[int | str, Field(description="A run_id, or a trace id.")]
Offset = Annotated[int, Field(ge=0, le=10**9, description="The next_offset of the reply before.")]
Limit = Annotated[int, Field(ge=1, le=100)]


class Tools:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def list_problems(self, since: Moment = None, until: Moment = None, where: Where = None, offset: Offset = 0) -> str:
        """What goes wrong, the most important first: how often, where it is concentrated, and examples. Start here."""
        with Store(self._folder) as store:
            analysis = stored_problems(store, _filter(since, until, where), SAMPLE)
        problems, unchecked = (analysis.found.problems, analysis.found.unchecked) if analysis.found else ([], {})
        items = ({"id": problem.id, **msgspec.to_builtins(problem)} for problem in problems[offset:])
        return reply({"unchecked": unchecked}, items, offset, 10, **_extent(analysis))

    def explain_changes(
        self, at: Moment = None, since: Moment = None, until: Moment = None, where: Where = None, offset: Offset = 0
    ) -> str:
        """What changed beyond chance, causes first: between the two newest releases, or before and after `at`."""
        with Store(self._folder) as store:
            analysis = stored_changes(store, _filter(since, until, where), SAMPLE, typed_ms(at) if at else None)
        if (found := analysis.found) is None:
            raise InputError("Fewer than two runs match, so there is nothing to compare.")
        items = (change.to_dict() for change in found.changes[offset:])
        return reply({"compared": found.chosen, "notes": found.notes}, items, offset, **_extent(analysis))

    def search_runs(
        self,
        text: Annotated[str, Field(description='Words that must all occur, and "phrases" in quotes.')] = "",
        since: Moment = None,
        until: Moment = None,
        where: Where = None,
        sort: Literal["started_at", "cost_usd", "latency_ms", "tokens"] = "started_at",
        limit: Limit = 10,
        offset: Offset = 0,
    ) -> str:
        """Runs with the start of their question and answer, the newest or largest first. null means not recorded."""
        wanted = _filter(since, until, where, text)
        with Store(self._folder) as store:
            rows = store.runs(wanted, sort, limit=limit + 1, offset=offset)
            return reply(None, rows, offset, limit, matching_at_least=store.count(wanted))

    def get_run(self, run: Run, offset: Offset = 0) -> str:
        """One run with its failed checks and feedback. The items are its tool and model calls, in order of starting."""
        with Store(self._folder) as store:
            stored = store.find(str(run))
        record = msgspec.to_builtins(stored.run)
        calls = [
            {"path": f"{kind}.{index}", **call}
            for kind in ("tool_calls", "llm_calls")
            for index, call in enumerate(record[kind] or ())
        ]
        calls.sort(key=lambda call: call["start_ms"] or 0)
        bulky = ("tool_calls", "llm_calls", "history", "tools_offered")
        counts = {name: None if record[name] is None else len(record[name]) for name in bulky}
        return reply(_summary(stored) | record | counts, calls[offset:], offset)

    def get_text(
        self,
        run: Run,
        path: Annotated[str, Field(description="Such as output, system_prompt, tools_offered or tool_calls.2.result.")],
        offset: Offset = 0,
    ) -> str:
        """A field of a run that get_run cut short or only counted, in full."""
        with Store(self._folder) as store:
            value: Any = msgspec.to_builtins(store.find(str(run)).run)
        try:
            for step in path.split("."):
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            raise InputError(f"The run has nothing at {path!r}.") from None
        text, end = as_text(value), offset + MAX_CHARACTERS
        return encoded({"text": text and text[offset:end]}, end if len(text or "") > end else None)

    def get_conversation(self, run: Run, offset: Offset = 0) -> str:
        """The turns of the conversation that a run is in, in order."""
        with Store(self._folder) as store:
            found = store.find(str(run))
            turns = store.conversation(found.id)
        return reply({"conversation_id": found.run.conversation_id}, map(_turn, turns[offset:]), offset)

    def run_sql(
        self,
        sql: Annotated[str, Field(description="One SELECT in SQLite's dialect. Leave it out to list the views.")] = "",
        limit: Limit = 50,
        offset: Offset = 0,
    ) -> str:
        """Query the views runs, llm_calls, tool_calls, results, attributes and annotations, which join by run_id."""
        if not sql.strip():
            return encoded(None, None, views=describe_views())
        with query(self._folder, sql, SQL_SECONDS) as result:
            rows = (dict(zip(result.columns, row, strict=True)) for row in islice(result.rows, offset, None))
            return reply(None, rows, offset, limit)


def build_server(folder: Path) -> MCPServer[Any]:
    instructions = f"Investigate the recorded runs of an LLM agent. null always means not recorded. {NOTICE}"
    server: MCPServer[Any] = MCPServer(
        "tracegrade", instructions=instructions, version=__version__, log_level="WARNING"
    )
    read_only, tools = ToolAnnotations(read_only_hint=True, open_world_hint=False), Tools(folder)
    for name in (name for name in vars(Tools) if not name.startswith("_")):
        server.tool(annotations=read_only, structured_output=False)(_telling_errors(getattr(tools, name)))
    return server


def _telling_errors(tool: Callable[..., str]) -> Callable[..., str]:
    """The SDK withholds the text of any error but its own."""

    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            return tool(**arguments)
        except InputError as error:
            raise ToolError(str(error)[:1000]) from None

    return call


def _filter(since: str | None, until: str | None, where: dict[str, str] | None, text: str = "") -> RunFilter:
    if (standing := (where or {}).get("standing")) not in (None, *get_args(Standing)):
        raise InputError(f"standing is one of {', '.join(get_args(Standing))}, not {standing!r}.")
    since_ms, until_ms = (typed_ms(moment) if moment else None for moment in (since, until))
    return RunFilter(since_ms, until_ms, tuple((where or {}).items()), text)


def _extent(analysis: Analysis[Any]) -> dict[str, Any]:
    return {"runs_examined": analysis.examined, "is_sample": analysis.is_sample}


def _summary(stored: StoredRun) -> dict[str, Any]:
    failed = [_failure(result) for result in (*stored.results, *stored.detections) if result.outcome == "fail"]
    unmeasured = {result.name: result.reason for result in stored.results if not result.measured}
    return {"run_id": stored.id, "standing": stored.standing, "failed_checks": failed, "unmeasured_checks": unmeasured}


def _failure(result: EvalResult) -> dict[str, Any]:
    return {"check": result.name, "reason": result.reason, "span_id": result.metadata.get("span_id")}


def _turn(stored: StoredRun) -> dict[str, Any]:
    run = stored.run
    tools = [{"name": call.name, "succeeded": call.succeeded} for call in run.tool_calls or ()]
    said = {"started_at": run.started_at, "input": run.input, "output": run.output, "error": run.error}
    return _summary(stored) | said | {"tool_calls": None if run.tool_calls is None else tools}

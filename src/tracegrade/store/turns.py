"""The earlier runs of a conversation, and grading again those that came before them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from sqlite3 import Connection

from tracegrade.grading.conversations import MAX_EARLIER_RUNS
from tracegrade.model.runs import AgentRun
from tracegrade.store.stored_runs import load_runs

_OF_CONVERSATION = "FROM stored_runs WHERE conversation_id = ? AND service IS ?"
_BEFORE = f"""
SELECT id, trace {_OF_CONVERSATION} AND (started_at, trace_id, span_id) < (?, ?, ?)
ORDER BY started_at DESC, trace_id DESC, span_id DESC
"""
_BEFORE_UNTIMED = f"""
SELECT id, trace {_OF_CONVERSATION} AND started_at IS NULL AND ('', trace_id, span_id) < (?, ?, ?)
ORDER BY trace_id DESC, span_id DESC
"""
_FIRST = f"SELECT trace, earlier_runs {_OF_CONVERSATION} ORDER BY started_at, trace_id, span_id LIMIT ?"


class EarlierTurns:
    def __init__(self, db: Connection, fresh: Iterable[AgentRun] = (), replaced: Collection[int] = ()) -> None:
        """`fresh` runs are not stored yet, and take the place of those of the `replaced` traces."""
        self._db, self._replaced = db, replaced
        self._loaded: dict[int, list[AgentRun]] = {}
        self._fresh: defaultdict[tuple[str | None, str | None], list[AgentRun]] = defaultdict(list)
        for run in fresh:
            self._fresh[run.conversation_id, run.service].append(run)

    def before(self, run: AgentRun) -> list[AgentRun]:
        """In order of starting."""
        if not run.conversation_id:
            return []
        conversation, place = (run.conversation_id, run.service), _order(run)
        found: list[AgentRun] = []
        for query in (_BEFORE, _BEFORE_UNTIMED):
            for run_id, trace in self._db.execute(query, (*conversation, *place)):
                if len(found) == MAX_EARLIER_RUNS:
                    break
                if trace not in self._replaced:
                    found += self._load(run_id)
        found += (other for other in self._fresh[conversation] if _order(other) < place)
        return sorted(found, key=_order)[-MAX_EARLIER_RUNS:]

    def _load(self, run_id: int) -> list[AgentRun]:
        if run_id not in self._loaded:
            self._loaded[run_id] = [stored.run for stored in load_runs(self._db, "r.id = ?", run_id)]
        return self._loaded[run_id]


def _order(run: AgentRun) -> tuple[str, str, str]:
    return run.started_at or "", run.trace_id, run.span_id


def overtaken_traces(db: Connection, conversation_id: str | None, service: str | None) -> set[int]:
    """Those with a run that was graded before an earlier one of the conversation had come."""
    turns = db.execute(_FIRST, (conversation_id, service, 2 * MAX_EARLIER_RUNS))
    return {trace for place, (trace, earlier_runs) in enumerate(turns) if earlier_runs < min(place, MAX_EARLIER_RUNS)}

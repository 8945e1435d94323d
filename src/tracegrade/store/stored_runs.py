"""The store's unit: a run with its results. Every other row about a run is derived from this record."""

from collections.abc import Iterable
from hashlib import blake2b
from sqlite3 import Connection

import msgspec
from msgspec import Struct, structs

from tracegrade import __version__
from tracegrade.grading import Execution, case_result
from tracegrade.grading.golden import Golden
from tracegrade.importing import ImportSettings
from tracegrade.model.cases import EvalCase
from tracegrade.model.results import CaseResult, EvalResult, Status
from tracegrade.model.runs import AgentRun, OfferedTool
from tracegrade.report.summary import Standing
from tracegrade.sources.store import FORMAT_VERSION, compress, decompress


class Counted(Struct, gc=False):
    """What a server's metrics hold of a run, so that a change can be counted as a correction."""

    run: AgentRun
    """Only its labels and annotations."""
    status: Status | None
    results: list[EvalResult]
    detections: list[EvalResult]

    @classmethod
    def of(
        cls, run: AgentRun, status: Status | None, results: list[EvalResult], detections: list[EvalResult]
    ) -> "Counted":
        labels = AgentRun("", "", run.service, release=run.release, tags=run.tags, annotations=run.annotations)
        return cls(labels, status, results, detections)


class StoredRun(Struct, gc=False, kw_only=True, omit_defaults=True):
    id: int = 0
    """A late span does not change it. It is 0 until the run is first stored."""
    run: AgentRun
    results: list[EvalResult]
    """Of the config's checks and judges, which decide its standing."""
    detections: list[EvalResult] = []
    """Of the detectors that the config does not name."""
    standing: Standing
    graded_at: str
    golden_case: EvalCase | None = None
    earlier_runs: int = 0
    """How many runs of its conversation it was graded with."""
    awaits_judges: bool = False
    may_change: bool = False
    """True while more of its spans are expected."""
    counted: Counted | None = None
    """None for a run that did not come as live traffic."""

    def execution(self, run: AgentRun | None = None) -> Execution:
        """`run` is this one with a longer history."""
        if self.golden_case is None:
            return Execution.of_run(run or self.run)
        return Golden([self.golden_case]).executions(0, [run or self.run])[0]

    def case_result(self) -> CaseResult:
        trial = self.execution().record(self.results)
        trial.recorded_at = self.graded_at
        return case_result([trial])


_decode = msgspec.json.Decoder(StoredRun).decode
_decode_tools = msgspec.json.Decoder(list[OfferedTool]).decode
_SELECT = """
SELECT r.id, b.record, prompt.text, tools.text FROM stored_runs r JOIN run_bodies b ON b.run = r.id
LEFT JOIN shared_texts prompt ON prompt.digest = b.system_prompt
LEFT JOIN shared_texts tools ON tools.digest = b.tools_offered WHERE
"""


def pack(stored: StoredRun) -> bytes:
    """Without the system prompt and the tools offered, which many runs share."""
    bare = structs.replace(stored.run, system_prompt=None, tools_offered=None)
    return compress(msgspec.json.encode(structs.replace(stored, run=bare)))


def load_runs(db: Connection, condition: str, *values: object) -> list[StoredRun]:
    """`condition` is SQL about `r`, a row of stored_runs."""
    found = []
    for run_id, record, prompt, tools in db.execute(_SELECT + condition, values):
        stored = _decode(decompress(record))
        stored.id, stored.run.system_prompt, stored.run.tools_offered = run_id, prompt, tools and _decode_tools(tools)
        found.append(stored)
    return found


def runs_of_traces(db: Connection, traces: Iterable[int]) -> list[StoredRun]:
    return [stored for trace in traces for stored in load_runs(db, "r.trace = ? ORDER BY r.position", trace)]


def import_digest(settings: ImportSettings) -> int:
    """Of all that decides which runs the same spans give, the selection and the prices aside."""
    dialects = [dialect.name for dialect in settings.dialects]
    decisive = __version__, FORMAT_VERSION, dialects, settings.run_span, settings.tags
    return int.from_bytes(blake2b(msgspec.json.encode(decisive), digest_size=6).digest(), "big")

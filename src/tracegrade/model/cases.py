"""What gets graded. Only this module knows the keys under which a stored case holds its execution."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from hashlib import sha256
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec
from msgspec import structs

from tracegrade.model.digest import canonical, encode_sorted, holdable, json_copy, left_out, writable
from tracegrade.model.runs import AgentRun, Turn

_OF_AN_EXECUTION = ("_run", "_output", "_latency_ms", "_not_run", "_evidence_issues")


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: Any = None


@dataclass(slots=True)
class AgentStep:
    thought: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    output: str = ""


@dataclass(slots=True)
class EvalCase:
    """An input and what is known or expected of it. An `agent_trace` of None is unknown, not "no tools"."""

    input: str
    expected_output: str | None = None
    context: str | list[str] | None = None
    conversation: list[dict[str, str]] | None = None
    agent_trace: list[AgentStep] | None = None
    expected_tool_calls: list[str] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    reference_output: Any = field(default=None, repr=False, compare=False)
    """A known good answer, or a function of the case, to try evaluators on. It is not stored."""
    _: KW_ONLY
    case_id: str | None = None
    revision: str | None = None
    source_id: str | None = None

    def context_str(self) -> str:
        return self.context if isinstance(self.context, str) else "\n\n".join(self.context or ())

    def conversation_str(self) -> str:
        return "\n".join(f"{turn['role'].upper()}: {turn['content']}" for turn in self.conversation or ())

    def identity(self) -> tuple[str, str]:
        """The id and the digest that a report gives the case."""
        frozen = snapshot(self)
        return frozen.case_id, frozen.digest

    def stored_fields(self) -> dict[str, Any]:
        return dict(zip(STORED_FIELDS, _stored_values(self), strict=True))

    @property
    def earlier_turns(self) -> list[dict[str, str]]:
        """The conversation, without the input where that is repeated as its last turn."""
        turns = self.conversation or []
        return turns[:-1] if turns and turns[-1] == {"role": "user", "content": self.input} else turns

    @property
    def run(self) -> AgentRun | None:
        """The run record in `metadata["_run"]`, typed. None for a case that did not come from a trace."""
        record = self.metadata.get("_run")
        return None if record is None else _completed(msgspec.convert(record, AgentRun), self)

    @property
    def attributes(self) -> dict[str, str]:
        """Those of the run that the case was made from, such as tenant.id."""
        return dict(run.attributes if (run := self.run) else self.metadata.get("attributes") or {})

    @property
    def measured_latency_ms(self) -> float | None:
        """A latency that a suite measured or was given, where the run record has another or none."""
        return self.metadata.get("_latency_ms")

    @property
    def not_run(self) -> str | None:
        """Why there is no execution to grade."""
        return self.metadata.get("_not_run")

    @property
    def definition(self) -> str | None:
        """For a case that took tags or a source from its runs: its digest without them."""
        return self.metadata.get("_definition")

    @property
    def evidence_issues(self) -> list[str]:
        """What was wrong with the input that the case came from."""
        return list(self.metadata.get("_evidence_issues", ()))

    def noting(self, **notes: Any) -> "EvalCase":
        """A copy with any of run, output, latency_ms, not_run, definition and evidence_issues, as they are stored."""
        if "run" in notes:
            notes["run"] = msgspec.to_builtins(_storable(notes["run"]))
        metadata = self.metadata | {f"_{name}": value for name, value in notes.items()}
        return EvalCase(*_positional(self, metadata), **_keywords(self))

    def expectations(self) -> "EvalCase":
        """Without what an earlier execution did, which must not be graded in place of a new one."""
        metadata = {key: value for key, value in self.metadata.items() if key not in _OF_AN_EXECUTION}
        context = None if "_run" in self.metadata else self.context
        return replace(self, context=context, agent_trace=None, metadata=metadata)

    def with_run(self, run: AgentRun) -> "TracedCase":
        return TracedCase(*_positional(self, self.metadata), **_keywords(self), recorded=_completed(run, self))


@dataclass(slots=True, kw_only=True)
class TracedCase(EvalCase):
    """A case that holds its run typed. The run becomes `metadata["_run"]` only where the case is stored or shown."""

    recorded: AgentRun

    @property
    def run(self) -> AgentRun:
        return self.recorded

    def stored_fields(self) -> dict[str, Any]:
        stored = EvalCase.stored_fields(self)
        stored["metadata"] = self.metadata | {"_output": self.recorded.output or "", "_run": _storable(self.recorded)}
        return stored


STORED_FIELDS = [each.name for each in fields(EvalCase) if each.name != "reference_output"]
_stored_values = attrgetter(*STORED_FIELDS)
_decode_case = msgspec.json.Decoder(EvalCase).decode


def _positional(case: EvalCase, metadata: dict[str, Any]) -> tuple[Any, ...]:
    return *_stored_values(case)[:6], metadata, case.tags, case.reference_output


def _keywords(case: EvalCase) -> dict[str, Any]:
    return {"case_id": case.case_id, "revision": case.revision, "source_id": case.source_id}


def _storable(run: AgentRun) -> AgentRun:
    """Without what its case stores as the conversation and the context."""
    if not (run.history or run.documents):
        return run
    has_calls = any("tool_calls" in turn for turn in run.history)
    return structs.replace(run, history=run.history if has_calls else [], documents=[])


def _completed(run: AgentRun, case: EvalCase) -> AgentRun:
    """The reverse of `_storable`. A context that the case gives stands in for the documents that were retrieved."""
    if not (case.conversation or case.context):
        return run
    said = [Turn(role=turn.get("role", ""), content=turn.get("content", "")) for turn in case.earlier_turns]
    documents = [case.context] if isinstance(case.context, str) else case.context
    return structs.replace(run, history=run.history or said, documents=documents or run.documents)


T = TypeVar("T")


class _Once(Generic[T]):
    """A `cached_property` without the lock that it takes before Python 3.12, which costs more than these values."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, owner: object, _: object = None) -> T:
        value = owner.__dict__[self._make.__name__] = self._make(owner)
        return value

    if TYPE_CHECKING:

        def __set__(self, owner: object, value: T) -> None: ...


class Snapshot:
    """A case that nobody else can change. Its stored form and its digest are made on first use."""

    def __init__(self, case: EvalCase, evidence_error: str | None = None) -> None:
        self.case = case
        self.evidence_error = evidence_error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.stored == other.stored

    @_Once
    def run(self) -> AgentRun | None:
        try:
            return self.case.run
        except msgspec.ValidationError:
            return None

    @_Once
    def stored(self) -> bytes:
        stored = self.case.stored_fields()
        stored["agent_trace"] = msgspec.Raw(self.stored_trace)
        return canonical(stored)

    @_Once
    def stored_trace(self) -> bytes:
        return canonical(self.case.agent_trace)

    @_Once
    def digest(self) -> str:
        # It leaves out the second of the sorted keys. Cutting that is quicker than encoding again.
        start = len(b'{"agent_trace":') + len(self.stored_trace)
        end = start + len(b',"case_id":') + len(encode_sorted(self.case.case_id))
        stored = memoryview(self.stored)
        digest = sha256(stored[:start])
        digest.update(stored[end:])
        return digest.hexdigest()

    @property
    def case_id(self) -> str:
        return self.case.case_id or f"sha256:{self.digest}"

    @_Once
    def public(self) -> EvalCase:
        """As the public API shows it."""
        return self.copy() if isinstance(self.case, TracedCase) else self.case

    def copy(self) -> EvalCase:
        return _decode_case(self.stored)


def snapshot(case: EvalCase) -> Snapshot:
    """Copy a user's case before it runs. Values that JSON cannot hold are left out, and named in `evidence_error`."""
    with suppress(TypeError, ValueError, RecursionError, OverflowError):
        frozen = Snapshot(case)
        frozen.case = frozen.copy()
        if _stored_values(frozen.case) == _stored_values(case):
            return frozen
    kept: dict[str, Any] = {"input": writable(str(case.input))}
    lost: list[str] = []
    for name, value in case.stored_fields().items():
        try:
            if name == "metadata":
                value = holdable(value, "metadata", lost)
            elif name == "agent_trace" and value is not None:
                value = [asdict(step) for step in value]
            kept[name] = getattr(msgspec.convert({"input": "", name: json_copy(value)}, EvalCase), name)
        except (AttributeError, TypeError, ValueError):
            lost.append(name)
    return Snapshot(EvalCase(**kept), left_out(lost))

"""The shape of a dialect, and how a list of them reads a span."""

import fnmatch
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TypeAlias

from msgspec import Struct

from tracegrade.dialects.app_attributes import is_app_attribute, is_passed_on
from tracegrade.dialects.operation import Kind, Layout, Operation
from tracegrade.dialects.shapes.outcomes import reports_failure
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.tokens import COUNT_FIELDS, MAX_COUNT, Tokens, add_hidden_thinking, as_count, combine, settle
from tracegrade.dialects.values import as_dict, as_text
from tracegrade.model.errors import InputError, suggest
from tracegrade.model.spans import STATUS_ERROR, Span

TEXT_FIELDS = (
    *("agent_name", "tool_name", "call_id", "conversation_id", "turn_id", "case_id", "provider", "request_model"),
    *("response_model", "response_id", "service_tier", "speed", "finish_reason", "error"),
    *("user_id", "release", "environment"),
)
TOKEN_FIELDS = (*(f"{name}_tokens" for name in COUNT_FIELDS), "web_searches")
FIELDS = (*TEXT_FIELDS, *TOKEN_FIELDS, "inputs", "outputs", "system_prompt", "tools_offered")
MAX_ERROR_CHARS = 2000
_BARE = ((), ("error.type",))
# Exceptions that frameworks raise to pause for a person, to hand over or to end a stream.
_STEERING = re.compile(
    r"[(\[]?(\w+\.)*(?:(?P<pause>(Graph|Node|Tool)?Interrupt(Exception|Error)?|CallDeferred|ApprovalRequired"
    r"|WaitingForEvent)|ParentCommand|GraphBubbleUp|Command(?=\()|StopResponse|StopAgentRun|GeneratorExit"
    r"|Stop(Async)?Iteration)(?![\w ])"
)
_TRIPPED = re.compile(r"(In|Out)putGuardrailTripwireTriggered|Guardrail tripwire triggered|TripWire\b")
_SPARE_USAGE = re.compile(r"(^|\.)(token_)?usage(\.\w*tokens)?$", re.IGNORECASE)
_OUTCOME = re.compile(
    r"(?:(?:\w+\.)*\w*tool(?:[._]call)?\.(?=status|success|is_error|error)|otel\.(?=status_code))?"
    r"(is_error|error|error[._]message|success|(?<=\.)status(?:_code)?)"
)
_OUTCOME_ENDS = ("error", "message", "success", "status", "code")
_PRIVATE_METHOD = re.compile(r"\._[a-z]")


@dataclass(frozen=True, eq=False)
class Dialect:
    """One family of attributes. Every dialect that a span speaks is applied, and earlier ones take precedence."""

    name: str
    prefixes: Sequence[str]
    """A span speaks this dialect when one of its attribute names starts with one of these."""
    kinds: Mapping[str, Mapping[str, Kind]] = field(default_factory=dict)
    """By attribute name, the kind of operation that each of its values stands for."""
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each of `FIELDS`, the attribute names that hold it, best first. A * stands for a list's index."""
    refine: Callable[[Span, Operation], None] | None = None
    """Whatever the tables cannot say. It runs after every dialect's tables."""
    capture_hint: str | None = None
    """How to turn content capture on."""
    not_content: tuple[str, ...] = ()
    """Attributes that are safe to export with capture off, though their names do not show it."""
    cache_apart: bool = False
    """Whether its input count leaves out cached tokens."""
    span_names: tuple[str, ...] = ()
    """A span with no attributes, or only an error's, speaks it when its name starts with one of these."""
    scopes: tuple[str, ...] = ()
    """So does a span whose instrumentation scope starts with one of these. "name<2.1" is for versions below 2.1."""
    names: tuple[str, ...] = ()
    """So does a span that has an attribute of exactly one of these names."""

    def __post_init__(self) -> None:
        if isinstance(self.prefixes, str):
            raise InputError(f"Dialect {self.name!r}: give prefixes as a list, not one text.")
        for name, attributes in self.fields.items():
            if name not in FIELDS:
                raise InputError(f"Dialect {self.name!r} has no field {name!r}. {suggest(name, FIELDS)}")
            if isinstance(attributes, str):
                raise InputError(f"Dialect {self.name!r}: give {name!r} a list of attribute names, not one text.")


class _Plan(Struct, gc=False):
    """What to look up on any span with one set of attribute names."""

    kinds: list[tuple[str, Mapping[str, Kind]]]
    texts: list[tuple[str, str]]
    counts: list[tuple[str, str]]
    inputs: list[str]
    outputs: list[str]
    refiners: list[Callable[[Span, Operation], None]]
    capture_hint: str | None
    cache_apart: bool
    layout: Layout
    spare_usage: list[str]
    """Attributes that no table names, but whose names say that they hold token counts."""
    outcomes: list[tuple[str, str]]
    """Attributes whose names say that they hold a tool's outcome, each with the word that says so."""


Planner: TypeAlias = Callable[[tuple[str, ...], str, str, str], _Plan]


@lru_cache(maxsize=16)
def planner(dialects: tuple[Dialect, ...]) -> Planner:
    """What reads spans with these dialects. It remembers its plans."""
    return lru_cache(maxsize=1024)(partial(_plan, dialects))


def _plan(dialects: tuple[Dialect, ...], keys: tuple[str, ...], bare_name: str, scope: str, version: str) -> _Plan:
    present, listed = set(keys), "\n" + "\n".join(keys)
    spoken = [d for d in dialects if _speaks(d, present, listed, bare_name, scope, version)]
    found = [
        (key, name)
        for d in spoken
        for name, names in d.fields.items()
        for wanted in names
        if wanted in present or "*" in wanted
        for key in (_matching(keys, listed, wanted) if "*" in wanted else (wanted,))
    ]
    named = dict(found)
    return _Plan(
        [(key, _spelled(kinds)) for d in spoken for key, kinds in d.kinds.items() if key in present],
        [(key, name) for key, name in reversed(found) if name in TEXT_FIELDS],
        [(key, name.removesuffix("_tokens")) for key, name in reversed(found) if name in TOKEN_FIELDS],
        [key for key, name in found if name == "inputs"],
        [key for key, name in found if name == "outputs"],
        [d.refine for d in spoken if d.refine],
        next((d.capture_hint for d in spoken if d.capture_hint), None),
        any(d.cache_apart for d in spoken),
        _layout(spoken, keys, found),
        [key for key in keys if "usage" in key and key not in named and _SPARE_USAGE.search(key)],
        [
            (key, word[1].replace(".", "_"))
            for key in keys
            if key.endswith(_OUTCOME_ENDS) and (word := _OUTCOME.fullmatch(key))
        ],
    )


def _speaks(dialect: Dialect, keys: set[str], listed: str, bare_name: str, scope: str, version: str) -> bool:
    for prefix in dialect.prefixes:
        if f"\n{prefix}" in listed:
            return True
    for wanted in dialect.scopes:
        if _in_scope(scope, version, wanted):
            return True
    return bare_name.startswith(dialect.span_names) or not keys.isdisjoint(dialect.names)


def _in_scope(scope: str, version: str, wanted: str) -> bool:
    name, _, limit = wanted.partition("<")
    return scope.startswith(name) and (not limit or _numbers(version) < _numbers(limit))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


def _matching(keys: tuple[str, ...], listed: str, pattern: str) -> list[str]:
    return fnmatch.filter(keys, pattern) if all(piece in listed for piece in pattern.split("*")) else []


def _layout(spoken: list[Dialect], keys: tuple[str, ...], found: list[tuple[str, str]]) -> Layout:
    fields: dict[str, tuple[str, ...]] = {}
    for key, name in found:
        fields[name] = (*fields.get(name, ()), key)
    read = {key for key, name in found if name not in ("release", "environment")}
    read.update(key for d in spoken for key in d.kinds)
    producers = [d for d in spoken if d.kinds or d.refine]
    spaces = tuple("".join(prefix.partition(".")[:2]) for d in producers for prefix in d.prefixes)
    own = (key for key in keys if key not in read and (not key.startswith(spaces) or is_passed_on(key)))
    return Layout(tuple(d.name for d in spoken), fields, tuple(filter(is_app_attribute, own)))


def _spelled(kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    """With the usual spellings ready, so that most spans take one look-up."""
    return {spelling: kind for value, kind in kinds.items() for spelling in (value.lower(), value.upper(), value)}


def stated_kind(span: Span, plan_for: Planner) -> Kind | None:
    """What the tables alone say, which is quicker than reading the span."""
    return _kind_in(span, plan_for(tuple(span.attributes), "", span.scope, span.scope_version).kinds)


def _kind_in(span: Span, kinds: list[tuple[str, Mapping[str, Kind]]]) -> Kind | None:
    for key, table in kinds:
        word = span.attributes[key]
        if kind := (type(word) is str and table.get(word)) or table.get(str(word).strip('"').lower()):
            return kind
    return None


def read_span(span: Span, plan_for: Planner) -> Operation:
    attributes = span.attributes
    keys = tuple(attributes)
    plan = plan_for(keys, span.name if keys in _BARE else "", span.scope, span.scope_version)
    op = Operation(span, plan.capture_hint, plan.layout, _kind_in(span, plan.kinds) if plan.kinds else None)
    for key, name in plan.texts:  # worst first, so that the best is written last
        value = attributes[key]
        if value and (type(value) is str or (value := as_text(value))):
            setattr(op, name, value)
    if plan.counts:
        tokens = Tokens()
        for key, name in plan.counts:
            value = attributes[key]
            if (type(value) is int and 0 <= value <= MAX_COUNT) or (value := as_count(value)) is not None:
                setattr(tokens, name, value)
        op.tokens = settle(tokens, cache_apart=plan.cache_apart)
    for key in plan.inputs:
        op.inputs.append(attributes[key])
    for key in plan.outputs:
        op.outputs.append(attributes[key])
    for refine in plan.refiners:
        try:
            refine(span, op)
        except Exception:  # odd attributes cost this span's detail, not the import
            op.gaps += ("unreadable_span",)
    if plan.spare_usage and op.kind == "model" and not (op.tokens and op.tokens.cache_read is not None):
        _add_spare_usage(op, plan.spare_usage)
    if op.tokens and op.tokens.total and op.tokens.reasoning is None:
        add_hidden_thinking(op.tokens, op.response_model or op.request_model or op.provider or "")
    if span.events and op.kind == "tool" and not any(op.outputs):  # some record the exception, and leave the status
        op.error = op.error or exception_text(span)
    if plan.outcomes and op.kind == "tool" and not op.error:
        op.error = _stated_error(span, plan.outcomes)
    if span.status == STATUS_ERROR or op.error:
        op.error = (exception_text(span) or span.status_message or op.error or "error")[:MAX_ERROR_CHARS]
        if steering := _STEERING.match(op.error) or _STEERING.match(str(attributes.get("error.type"))):
            op.error, op.paused = None, bool(steering["pause"])
        elif op.kind != "tool" and _TRIPPED.search(op.error, 0, 80):
            op.error, op.blocked = None, True
    if op.kind == "model" and not (op.tokens or op.error) and _PRIVATE_METHOD.search(span.name):
        op.kind = "other"  # a client's helper, traced like the methods that send requests
    if span.dropped and op.kind:
        op.gaps += ("truncated_attribute",)
    return op


def _stated_error(span: Span, outcomes: list[tuple[str, str]]) -> str | None:
    for key, word in outcomes:
        value = span.attributes[key]
        if reports_failure({word.removesuffix("_code"): value}):
            return value if word.startswith("error") and type(value) is str else "error"
    return None


def _add_spare_usage(op: Operation, keys: list[str]) -> None:
    counts: dict[str, object] = {}
    for key in keys:
        value = op.span.attributes[key]
        counts |= as_dict(value) or {key.rpartition(".")[2]: value}
    tokens = combine(op.tokens, read_usage(counts))
    op.tokens = tokens and settle(tokens)


def exception_text(span: Span) -> str | None:
    for event in reversed(span.events):
        if event.name == "exception":
            kind, message = (as_text(event.attributes.get(f"exception.{part}")) for part in ("type", "message"))
            return ": ".join(filter(None, (kind and kind.rpartition(".")[2], message or span.status_message))) or None
    return None

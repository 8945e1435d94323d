"""The content policy, applied to other instrumentations' spans on their way out.

Several of them record prompts by default, each under its own names. So on a span of theirs, every text counts
as content unless its key is known to name or count something.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import Status

from tracegrade.dialects import DIALECTS, own
from tracegrade.telemetry.tracer.content import TRUNCATED, ContentPolicy
from tracegrade.telemetry.tracer.conventions import AGENT, RETRIEVAL, TOOL
from tracegrade.telemetry.tracer.emitter import INSTRUMENTATION
from tracegrade.telemetry.tracer.values import to_text

_FAMILIES = (
    *("input.value", "output.value"),
    *(
        "".join(prefix.partition(".")[:2])  # the whole namespace, not only the names that the dialect reads
        for dialect in DIALECTS
        if dialect is not own.DIALECT and (dialect.refine or dialect.kinds)  # the others fit any span
        for prefix in dialect.prefixes
    ),
)
_CONTENT = {"exception.message", "exception.stacktrace", "error.message"} | {
    content.key for kind in (AGENT, TOOL, RETRIEVAL) for content in (kind.input, kind.output)
}
_NOT_CONTENT = {key for dialect in DIALECTS for key in dialect.not_content}
_NAMING = re.compile(
    r"(^|[._])(ids?|name|type|kind|model|provider|version|finish_reasons?|service_tier|tags|status|level)$"
    r"|^(server|deployment|tracegrade)\.|^(gen_ai|llm)\.system$"
)
_INSIDE_CONTENT = re.compile(r"(metadata|properties|variable|arguments|parameters)\.")
_NUMBER_INSIDE_CONTENT = re.compile(r"(properties|variables?|arguments)\.")


@lru_cache(maxsize=4096)
def _may_be_content(key: str, is_number: bool) -> bool:
    if is_number:
        return bool(_NUMBER_INSIDE_CONTENT.search(key))
    return key not in _NOT_CONTENT and (not _NAMING.search(key) or bool(_INSIDE_CONTENT.search(key)))


class ScreenedExporter(SpanExporter):
    def __init__(self, exporter: SpanExporter, policy: ContentPolicy) -> None:
        self._exporter = exporter
        self._policy = policy

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self._exporter.export([self._screened(span) for span in spans])

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def _screened(self, span: ReadableSpan) -> ReadableSpan:
        ours = span.instrumentation_scope is not None and span.instrumentation_scope.name == INSTRUMENTATION
        if ours and self._policy.exported:
            return span
        keys = [*span.attributes, *(event.name for event in span.events)]
        strict = not ours and any(key.startswith(_FAMILIES) for key in keys)
        description = self._policy.release({"": to_text(span.status.description)}) if span.status.description else {}
        return ReadableSpan(
            self._name(span) if strict else span.name,
            span.context,
            span.parent,
            span.resource,
            self._attributes(span.attributes, strict, span.dropped_attributes + span.dropped_events),
            [Event(each.name, self._attributes(each.attributes or {}, strict), each.timestamp) for each in span.events],
            span.links,
            span.kind,
            status=Status(span.status.status_code, description.get("")),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )

    def _name(self, span: ReadableSpan) -> str:
        """Some name a span after its task, which is the user's request."""
        name = span.name
        for key, text in span.attributes.items():
            if isinstance(text, str) and text != name and text in name and " " in text and _may_be_content(key, False):
                name = name.replace(text, self._policy.release({key: text}).get(key, "[REDACTED]"))
        return name

    def _attributes(self, attributes: Mapping[str, Any], strict: bool, dropped: int = 0) -> dict[str, Any]:
        content = {
            key: to_text(value)
            for key, value in attributes.items()
            if key in _CONTENT or (strict and _may_be_content(key, isinstance(value, int | float)))
        }
        kept = {key: value for key, value in attributes.items() if key not in content}
        # A copy of a span forgets what the SDK dropped from it.
        return kept | self._policy.release(content) | ({TRUNCATED: True} if dropped else {})

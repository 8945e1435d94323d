"""The content policy, applied to other instrumentations' spans on their way out.

Several of them record prompts by default, each under its own names. So on a span of theirs, every text counts
as content unless its key is known to name or count something. The same goes, on any span, for events and for the
namespaces of requests and queries, since a tool passes what the user said on to those.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import Link, Status

from tracegrade.dialects import DIALECTS, own
from tracegrade.telemetry.tracer.content import TRUNCATED, ContentPolicy
from tracegrade.telemetry.tracer.conventions import AGENT, RETRIEVAL, SYSTEM_PROMPT, TOOL, TOOLS_OFFERED
from tracegrade.telemetry.tracer.emitter import INSTRUMENTATION
from tracegrade.telemetry.tracer.values import BoundedCopier, to_text

# The other dialects fit any span.
_THEIRS = [dialect for dialect in DIALECTS if dialect is not own.DIALECT and (dialect.refine or dialect.kinds)]
_FAMILIES = (
    *("input.value", "output.value"),
    # The whole namespace, not only the names that the dialect reads.
    *("".join(prefix.partition(".")[:2]) for dialect in _THEIRS for prefix in dialect.prefixes),
)
_NAMES = frozenset(name for dialect in _THEIRS for name in dialect.names)
_SCOPES = tuple(scope.partition("<")[0] for dialect in _THEIRS for scope in dialect.scopes if scope)
_CONTENT = {"exception.message", "exception.stacktrace", "error.message", SYSTEM_PROMPT.key, TOOLS_OFFERED.key} | {
    content.key for kind in (AGENT, TOOL, RETRIEVAL) for content in (kind.input, kind.output)
}
_NOT_CONTENT = {key for dialect in DIALECTS for key in dialect.not_content}
_NAMING = re.compile(
    r"(^|[._])(ids?|name|type|kind|model|provider|version|finish_reasons?|service_tier|tags|status|level)$"
    r"|^(server|deployment|tracegrade)\.|^(gen_ai|llm)\.system$"
)
_INSIDE_CONTENT = re.compile(r"(metadata|properties|variable|arguments|parameters)\.")
_NUMBER_INSIDE_CONTENT = re.compile(r"(properties|variables?|arguments)\.")

_REQUESTS = re.compile(r"(db|http|url|rpc|graphql|messaging|elasticsearch|cassandra|redis|celery|aws|process)\.")
_DESCRIBES_REQUEST = re.compile(
    r"[._](method|method_original|route|template|path|scheme|host|domain|flavor|user_agent|status_text|status_code"
    r"|system|service|namespace|operation|summary|table|table_names|collection|destination|region|state|action)$"
)
_INSIDE_REQUEST = re.compile(r"[._](parameters?|params|path_parts|headers?|metadata|variables|body)\.(?!size$)")
_PAYLOAD = re.compile(r"(^|[._])(body|payload|statement|sql|query|query_string)$")
_ADDRESS_KEYS = frozenset({"url.full", "url.original", "http.url", "http.target"})
_ADDRESS = re.compile(r"([A-Z]+ )?([a-zA-Z][\w+.-]*://|/)")  # a span's name starts with the method
_PRIVATE_IN_ADDRESS = re.compile(r"(?<=://)[^/?#]*@|(?<!\()[?#].*", re.DOTALL)  # "(?" is a route's regex


@lru_cache(maxsize=4096)
def _may_be_content(key: str, is_number: bool, strict: bool) -> bool:
    """`strict` is for a model, tool or agent span of another instrumentation."""
    is_request = _REQUESTS.match(key)
    if key in _CONTENT or (is_request and _INSIDE_REQUEST.search(key)):
        return True
    if not strict:
        if is_number or key in _ADDRESS_KEYS:
            return False
        return not (_DESCRIBES_REQUEST.search(key) or _NAMING.search(key)) if is_request else bool(_PAYLOAD.search(key))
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
        scope = span.instrumentation_scope.name if span.instrumentation_scope else ""
        ours = scope == INSTRUMENTATION
        if ours and self._policy.exported:
            return span
        keys = [*span.attributes, *(event.name for event in span.events)]
        strict = not ours and (
            scope.startswith(_SCOPES) or any(key.startswith(_FAMILIES) or key in _NAMES for key in keys)
        )
        description = self._policy.release({"": to_text(span.status.description)}) if span.status.description else {}
        return ReadableSpan(
            self._name(span, strict),
            span.context,
            span.parent,
            span.resource,
            self._attributes(span.attributes, strict, span.dropped_attributes + span.dropped_events),
            [
                Event(each.name, self._attributes(each.attributes or {}, not ours), each.timestamp)
                for each in span.events
            ],
            [Link(each.context, self._attributes(each.attributes or {}, strict)) for each in span.links],
            span.kind,
            status=Status(span.status.status_code, description.get("")),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )

    def _name(self, span: ReadableSpan, strict: bool) -> str:
        """Some name a span after its task, which is the user's request, or after its SQL or URL."""
        name = span.name
        for key, text in span.attributes.items():
            if not (isinstance(text, str) and " " in text and text in name):
                continue
            # A model or tool span may repeat its own name in an attribute that we do not know.
            if not (strict and text == name) and _may_be_content(key, False, strict):
                name = name.replace(text, self._policy.release({key: text}).get(key, "[REDACTED]"))
        return self._address(name) if _ADDRESS.match(name) else name

    def _address(self, url: str) -> str:
        """Where a request went is no content, but its query, fragment and password are."""
        bare = _PRIVATE_IN_ADDRESS.sub("", url)
        return url if bare == url else self._policy.release({"": url}).get("", bare)

    def _attributes(self, attributes: Mapping[str, Any], strict: bool, dropped: int = 0) -> dict[str, Any]:
        content, kept = {}, {}
        for key, value in attributes.items():
            if _may_be_content(key, isinstance(value, int | float), strict):
                content[key] = to_text(value if isinstance(value, str) else BoundedCopier().copy(value))
            elif isinstance(value, str) and (key in _ADDRESS_KEYS or _ADDRESS.match(value)):
                kept[key] = self._address(value)
            else:
                kept[key] = value
        for key, text in self._policy.release(content).items():
            kept[key] = attributes[key] if text == content.get(key) else text  # a number or list keeps its type
        # A copy of a span forgets what the SDK dropped from it.
        return kept | ({TRUNCATED: True} if dropped else {})

"""Links from a report to the user's own tracing backend."""

from urllib.parse import quote

from tracegrade.model.errors import InputError


class TraceLinks:
    def __init__(self, template: str | None) -> None:
        if template is not None and not (
            template.lower().startswith(("http://", "https://")) and "{trace_id}" in template
        ):
            raise InputError("The trace URL must start with http:// or https:// and hold {trace_id}.")
        self._template = template

    def to(self, trace_id: str) -> str | None:
        return self._template and self._template.replace("{trace_id}", quote(trace_id, safe=""))

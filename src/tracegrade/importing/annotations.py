"""The annotations in a trace, and the run that each is about."""

from collections.abc import Iterable

from msgspec.structs import replace

from tracegrade.importing.scope import Scope
from tracegrade.model.annotations import Annotation, annotation_in
from tracegrade.model.spans import LogRecord


def add_annotations(scopes: list[Scope], records: Iterable[LogRecord]) -> None:
    """Among several runs, one that names neither a span nor a response of any is left out: it would be a guess."""
    owners: dict[object, Scope] = {}
    for scope in scopes if len(scopes) > 1 else ():
        for node in scope.nodes:
            for op in (node.op, *node.op.twins):
                owners[op.span.span_id] = owners[op.response_id or op.span.span_id] = scope
    found: dict[tuple[Scope, Annotation], Annotation] = {}
    for record in sorted(records, key=lambda record: record.event.time_ns):
        response_id = str(record.event.attributes.get("gen_ai.response.id"))
        owner = scopes[0] if len(scopes) == 1 else owners.get(response_id) or owners.get(record.span_id)
        if owner and (annotation := annotation_in(record.event)):
            key = owner, replace(annotation, created_at=None)
            found.pop(key, None)  # a repeat keeps its latest time
            found[key] = annotation
    for (owner, _), annotation in found.items():
        owner.annotations.append(annotation)

"""The attributes that tracegrade's tracer writes. Any application may set them too."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_list
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    op.tags = tuple(str(tag) for tag in as_list(span.attributes.get("tracegrade.tags")))
    if span.attributes.get("tracegrade.truncated"):
        op.gaps += ("truncated_attribute",)
        op.cut_mark = "…"


DIALECT = Dialect(
    "tracegrade",
    prefixes=("tracegrade.", "test.case.name"),
    kinds={"tracegrade.ignore": {"true": "ignored"}},
    fields={
        "case_id": ["tracegrade.case.id", "test.case.name"],
        "web_searches": ["tracegrade.usage.web_searches"],
        "speed": ["tracegrade.request.speed"],
    },
    refine=_refine,
)

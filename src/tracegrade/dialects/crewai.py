"""CrewAI's crews, on top of OpenInference."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.values import as_dict, as_list
from tracegrade.model.spans import Span


def _refine(span: Span, op: Operation) -> None:
    for task in as_list(span.attributes["crew_tasks"])[:1]:
        op.inputs.append({"role": "user", "content": as_dict(task).get("description")})


DIALECT = Dialect("CrewAI", prefixes=("crew_tasks",), refine=_refine)

"""CrewAI's crews, on top of OpenInference or OpenLLMetry."""

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Operation
from tracegrade.dialects.shapes.parts import first_of
from tracegrade.dialects.values import as_dict, as_list
from tracegrade.model.spans import Span

_TASKS = ("crew_tasks", "crewai.crew.tasks")


def _refine(span: Span, op: Operation) -> None:
    for task in as_list(first_of(span.attributes, *_TASKS))[:1]:
        op.inputs.append({"role": "user", "content": as_dict(task).get("description")})


DIALECT = Dialect("CrewAI", prefixes=_TASKS, refine=_refine)

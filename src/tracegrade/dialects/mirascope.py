"""Mirascope's traced functions. Its model spans speak the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect

DIALECT = Dialect(
    "Mirascope",
    prefixes=("mirascope.",),
    kinds={"mirascope.type": {"trace": "workflow"}},
    fields={"inputs": ["mirascope.trace.arg_values"], "outputs": ["mirascope.trace.output"]},
)

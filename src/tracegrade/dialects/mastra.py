"""Mastra, on top of the GenAI conventions."""

from tracegrade.dialects.dialect import Dialect

DIALECT = Dialect(
    "Mastra",
    prefixes=("mastra.",),
    kinds={"mastra.span.type": {"workflow_run": "workflow", "model_step": "step", "scorer_run": "ignored"}},
    fields={
        "conversation_id": ["mastra.metadata.threadId"],
        "user_id": ["mastra.metadata.userId", "mastra.metadata.resourceId"],
        "inputs": ["mastra.agent_run.input", "mastra.workflow_run.input"],
        # Not the agent's own output, which runs every step's text together.
        "outputs": ["mastra.workflow_run.output", "mastra.model_step.output"],
    },
    capture_hint="Leave hideInput and hideOutput out of tracingOptions.",
)

"""One span to one Operation. A module per family of attributes; message shapes are in `shapes`."""

from tracegrade.dialects import (
    aws,
    claude_code,
    common,
    crewai,
    genai,
    genai_events,
    genai_indexed,
    google_adk,
    haystack,
    langfuse,
    langsmith,
    litellm,
    logfire,
    mastra,
    mcp,
    mlflow,
    openinference,
    openlit,
    openllmetry,
    own,
    pydantic_ai,
    semantic_kernel,
    strands,
    vercel,
)
from tracegrade.dialects.dialect import Dialect, read_span
from tracegrade.dialects.genai import STANDARD_CAPTURE_HINT
from tracegrade.dialects.operation import Kind, Operation

__all__ = ["DIALECTS", "STANDARD_CAPTURE_HINT", "Dialect", "Kind", "Operation", "read_span"]

# In order of precedence: a producer's own attributes outrank the general ones that it also writes.
DIALECTS = (
    own.DIALECT,
    langsmith.DIALECT,
    vercel.DIALECT,
    google_adk.DIALECT,
    openinference.DIALECT,
    crewai.DIALECT,
    haystack.DIALECT,
    mastra.DIALECT,
    aws.DIALECT,
    langfuse.DIALECT,
    mlflow.DIALECT,
    pydantic_ai.DIALECT,
    strands.DIALECT,
    semantic_kernel.DIALECT,
    openlit.DIALECT,
    litellm.DIALECT,
    litellm.RAW_DIALECT,
    claude_code.DIALECT,
    mcp.DIALECT,
    openllmetry.DIALECT,
    genai.DIALECT,
    genai_events.DIALECT,
    genai_indexed.DIALECT,
    logfire.DIALECT,
    common.DIALECT,
)

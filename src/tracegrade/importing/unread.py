"""Attributes that look like an agent's, on spans that no dialect understood."""

import re

from tracegrade.importing.tree import Tree
from tracegrade.model.patterns import pattern

_AGENT_WORD = pattern(
    r"gen_?ai|(^|[._:])(llm|prompts?|completions?|(input|output|prompt|completion|total)[._]?tokens|tokens[._](in|out)"
    r"|tool[._]?(name|call)|agent[._](name|id)|model([._]?(name|id))?$)",
    re.IGNORECASE,
)
MOST_NAMES = 8


def agent_like_names(tree: Tree) -> set[str]:
    """For a trace with no run. Embeddings alone make none, and are understood."""
    keys = {key for node in tree.nodes if node.op.kind is None for key in node.op.span.attributes}
    return set(sorted(key[:80] for key in keys if _AGENT_WORD.search(key))[:MOST_NAMES])

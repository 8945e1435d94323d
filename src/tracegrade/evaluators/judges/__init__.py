"""Checks that ask a language model. Nothing is sent anywhere until one is given a `model`."""

from tracegrade.evaluators.judges.builtin import ConversationQuality, Faithfulness, Relevance, Rubric, TaskCompletion
from tracegrade.evaluators.judges.judge import Judge, MissingEvidence

__all__ = ["ConversationQuality", "Faithfulness", "Judge", "MissingEvidence", "Relevance", "Rubric", "TaskCompletion"]

"""Cases as Inspect samples, and back."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from tracegrade.files.settings import typed
from tracegrade.media import media_of
from tracegrade.model.cases import EvalCase, snapshot
from tracegrade.model.errors import InputError

CASE_KEY = "tracegrade_case"

_MESSAGE_TYPES: dict[str, Any] = {
    "system": ChatMessageSystem,
    "developer": ChatMessageSystem,
    "user": ChatMessageUser,
    "assistant": ChatMessageAssistant,
}


def to_inspect_dataset(cases: Iterable[EvalCase], *, name: str | None = None) -> MemoryDataset:
    """Each sample has its case's id, and the whole case in its metadata."""
    return MemoryDataset([_sample(case) for case in cases], name=name)


def _sample(case: EvalCase) -> Sample:
    frozen = snapshot(case)
    place = f"Case {frozen.case_id}"
    if frozen.evidence_error:
        raise InputError(f"{place} would lose its identity. {frozen.evidence_error}")
    if (run := case.run) and run.input is None:
        raise InputError(f"{place} cannot be replayed: its request was not recorded.")
    if media_of(case):
        warnings.warn("Some cases have media, and only their text is replayed.", stacklevel=2)
    history = []
    for turn in case.conversation or ():
        if turn.get("role") not in _MESSAGE_TYPES or "content" not in turn:
            raise InputError(f"{place}: each turn needs content and one of the roles {', '.join(_MESSAGE_TYPES)}.")
        history.append(_MESSAGE_TYPES[turn["role"]](content=turn["content"]))
    return Sample(
        [*history, ChatMessageUser(content=case.input)] if history else case.input,
        target=case.expected_output or "",
        id=frozen.case_id,
        metadata={CASE_KEY: msgspec.json.decode(frozen.stored)},
    )


def case_of(
    sample_id: int | str, prompt: str | list[ChatMessage], target: str | list[str], metadata: Mapping[str, Any]
) -> EvalCase:
    """The case that a sample was made from, or else one made of the sample."""
    if CASE_KEY in metadata:
        case: EvalCase = typed(metadata[CASE_KEY], EvalCase, f"Sample {sample_id}: {CASE_KEY}")
        return case
    messages = [ChatMessageUser(content=prompt)] if isinstance(prompt, str) else prompt
    turns = [{"role": message.role, "content": message.text} for message in messages]
    request = turns.pop()["content"] if turns and turns[-1]["role"] == "user" else ""
    targets = [text for text in ([target] if isinstance(target, str) else target) if text]
    return EvalCase(
        request,
        expected_output=targets[0] if len(targets) == 1 else None,
        conversation=turns or None,
        metadata={**metadata, "targets": targets} if len(targets) > 1 else dict(metadata),
        case_id=str(sample_id),
    )

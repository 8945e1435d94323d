"""What every importer has in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable

from tracegrade.model.cases import EvalCase
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError


class CaseImporter(ABC):
    @abstractmethod
    def load(self) -> list[EvalCase]:
        """Cases that hold their recorded answer as text in `metadata["_output"]`."""

    def as_model_fn(self, cases: Iterable[EvalCase]) -> "RecordedAnswers":
        """A target that replays the recorded answers. `EvalSuite.run_on_cases` does that job better."""
        message = 'as_model_fn is discouraged: pass (case, case.metadata["_output"]) pairs to suite.run_on_cases.'
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        return RecordedAnswers(cases)


class RecordedAnswers:
    """A suite calls `for_case`, so that cases with one prompt each get their own answer."""

    def __init__(self, cases: Iterable[EvalCase]) -> None:
        self._by_identity: dict[str, list[object]] = {}
        self._by_prompt: dict[str, list[object]] = {}
        for case in cases:
            run = case.run
            output = None if run and run.output is None else case.metadata.get("_output")
            self._by_identity.setdefault(_identity(case), []).append(output)
            self._by_prompt.setdefault(case.input, []).append(output)

    def __call__(self, prompt: str) -> str:
        return _only(self._by_prompt.get(prompt), "prompt")

    def for_case(self, case: EvalCase) -> str:
        outputs = self._by_identity.get(_identity(case))
        return _only(outputs[:1] if outputs and outputs.count(outputs[0]) == len(outputs) else outputs, "case")


def _identity(case: EvalCase) -> str:
    return case.case_id or digest([case.input, case.conversation, repr(case.metadata.get("_output"))])


def _only(outputs: list[object] | None, what: str) -> str:
    if not outputs:
        raise InputError(f"This {what} is not among the imported cases.")
    if len(outputs) > 1:
        raise InputError(f"This {what} is ambiguous: {len(outputs)} imported cases have it. Use suite.run_on_cases.")
    if not isinstance(outputs[0], str):
        raise InputError(f'This {what} has no recorded output in metadata["_output"].')
    return outputs[0]

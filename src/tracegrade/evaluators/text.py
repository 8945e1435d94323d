"""Checks on the final answer."""

import re
from abc import abstractmethod
from typing import Any
from unicodedata import normalize

import msgspec

from tracegrade.evaluators.base import Evaluator
from tracegrade.evaluators.evidence import NO_ANSWER, answer_unrecorded
from tracegrade.evaluators.wording import excerpt, listed
from tracegrade.model.cases import EvalCase
from tracegrade.model.errors import InputError
from tracegrade.model.results import EvalResult


class TextCheck(Evaluator):
    """Skips an unrecorded answer, also when it is called without a suite."""

    def evaluate(self, case: EvalCase, output: str) -> EvalResult:
        return self._skipped(NO_ANSWER) if answer_unrecorded(case, output) else self._check(case, output)

    @abstractmethod
    def _check(self, case: EvalCase, output: str) -> EvalResult: ...


class NotEmpty(TextCheck):
    """The answer is more than white space."""

    name = "not_empty"

    def _check(self, case: EvalCase, output: str) -> EvalResult:
        return self._result(1) if output.strip() else self._result(0, "The answer is empty.")


class ExactMatch(TextCheck):
    """The answer equals `expected_output`, once both are trimmed."""

    name = "exact_match"

    def __init__(self, case_sensitive: bool = False, threshold: float = 1.0) -> None:
        super().__init__(threshold)
        self.case_sensitive = case_sensitive

    def _check(self, case: EvalCase, output: str) -> EvalResult:
        if case.expected_output is None:
            return self._skipped("The case has no expected_output.")
        expected, actual = case.expected_output.strip(), output.strip()
        if _comparable(expected, self.case_sensitive) == _comparable(actual, self.case_sensitive):
            return self._result(1)
        return self._result(0, f"Expected {excerpt(expected)!r}, got {excerpt(actual)!r}.")


class Contains(TextCheck):
    """The answer holds every substring, or with `match_any` at least one. The score is the share found."""

    name = "contains"

    def __init__(
        self,
        substrings: str | list[str],
        case_sensitive: bool = False,
        threshold: float = 1.0,
        *,
        match_any: bool = False,
    ) -> None:
        super().__init__(threshold)
        self.substrings = listed(substrings, "substrings")
        self.case_sensitive = case_sensitive
        self.match_any = match_any

    def _check(self, case: EvalCase, output: str) -> EvalResult:
        text = _comparable(output, self.case_sensitive)
        missing = [part for part in self.substrings if _comparable(part, self.case_sensitive) not in text]
        found = len(self.substrings) - len(missing)
        if not missing or (found and self.match_any):
            return self._result(1)
        return self._result(found / len(self.substrings), f"The answer lacks {', '.join(map(repr, missing))}.")


class RegexMatch(TextCheck):
    """The pattern is found somewhere in the answer."""

    name = "regex_match"

    def __init__(self, pattern: str, flags: int = re.IGNORECASE, threshold: float = 1.0) -> None:
        super().__init__(threshold)
        try:
            re.compile(pattern, flags)
        except re.error as error:
            raise InputError(f"pattern is not a regular expression: {error}.") from None
        self.pattern = pattern
        self.flags = int(flags)

    def _check(self, case: EvalCase, output: str) -> EvalResult:
        if re.search(self.pattern, output, self.flags):
            return self._result(1)
        return self._result(0, f"The answer does not match {self.pattern}")


class JSONSchemaEval(TextCheck):
    """The answer is JSON that fits a JSON Schema. References are never fetched."""

    name = "json_schema"

    def __init__(self, schema: dict[str, Any], threshold: float = 1.0) -> None:
        from jsonschema import SchemaError

        super().__init__(threshold)
        self.schema = schema
        try:
            schema_validator(schema).check_schema(schema)
        except SchemaError as error:
            raise InputError(f"schema is not a JSON Schema, at {error.json_path}: {error.message}.") from None

    def _check(self, case: EvalCase, output: str) -> EvalResult:
        from jsonschema.exceptions import best_match

        try:
            answer = msgspec.json.decode(output)
        except msgspec.DecodeError:
            return self._result(0, "The answer is not JSON.", cause="not JSON")
        error = best_match(schema_validator(self.schema).iter_errors(answer))
        return self._result(1) if error is None else self._result(0, f"At {error.json_path}: {excerpt(error.message)}")


def schema_validator(schema: dict[str, Any]) -> Any:
    """With an empty registry, so that no reference is fetched."""
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    return validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())


def _comparable(text: str, case_sensitive: bool) -> str:
    """Text as a reader sees it: an accent or a space is the same however it was typed."""
    return normalize("NFC", text if case_sensitive else text.casefold()).replace("\xa0", " ").replace("\u202f", " ")

"""What a report must show to be accepted: `multivon.policy/v1`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, get_origin

from tracegrade.files.settings import typed
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError

POLICY_SCHEMA = "multivon.policy/v1"

Rate = int | float
"""Kept as it was written, because 1 and 1.0 have different digests."""


@dataclass(frozen=True)
class CheckRequirement:
    evaluator: str
    min_pass_rate: Rate = 1.0
    min_cases: int = 1
    min_coverage: Rate = 1.0
    critical: bool = False

    def __post_init__(self) -> None:
        _check_fields(self)


@dataclass(frozen=True)
class SliceRequirement:
    """Applies every check to the cases with a tag, at the stricter of the two thresholds."""

    tag: str
    min_cases: int = 1
    min_pass_rate: Rate = 1.0
    min_coverage: Rate = 1.0

    def __post_init__(self) -> None:
        _check_fields(self)


@dataclass(frozen=True)
class Requirements:
    """A policy's fields."""

    checks: Sequence[CheckRequirement]
    slices: Sequence[SliceRequirement] = ()
    min_cases: int = 1
    min_source_groups: int = 0
    max_error_rate: Rate = 0.0
    trial_scope: Literal["all_attempts", "final_attempt"] = "all_attempts"
    require_trials: bool = True
    require_identity: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "checks", _distinct(self.checks, CheckRequirement, "evaluator"))
        object.__setattr__(self, "slices", _distinct(self.slices, SliceRequirement, "tag"))
        if not self.checks:
            raise InputError("checks must name at least one evaluator.")
        _check_fields(self)

    def to_dict(self) -> dict[str, Any]:
        data = asdict(self)
        return {"schema": POLICY_SCHEMA, **data, "checks": list(data["checks"]), "slices": list(data["slices"])}

    @property
    def digest(self) -> str:
        return digest(self.to_dict())


def _check_fields(requirement: Any) -> None:
    for field in fields(requirement):
        if get_origin(field.type) is Sequence:
            continue
        value = typed(getattr(requirement, field.name), field.type, field.name)
        least = 1 if field.name == "min_cases" else 0
        if field.type == Rate and not 0 <= value <= 1:
            raise InputError(f"{field.name} must be between 0 and 1, not {value}.")
        if field.type is int and value < least:
            raise InputError(f"{field.name} must be at least {least}, not {value}.")
        if field.type is str and not value.strip():
            raise InputError(f"{field.name} must not be empty.")


def _distinct(requirements: Iterable[Any], kind: type, key: str) -> tuple[Any, ...]:
    requirements = tuple(requirements)
    if not all(isinstance(requirement, kind) for requirement in requirements):
        raise InputError(f"Expected a list of {kind.__name__}.")
    for name, count in Counter(getattr(requirement, key) for requirement in requirements).items():
        if count > 1:
            raise InputError(f"duplicate {key} {name!r}: each may be required once.")
    return requirements

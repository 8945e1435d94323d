"""The outcome of a policy: `multivon.acceptance/v1`."""

from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct

Decision: TypeAlias = Literal["accept", "reject", "indeterminate"]

EXIT_CODES: dict[Decision, int] = {"accept": 0, "reject": 1, "indeterminate": 2}


class Finding(Struct, frozen=True):
    kind: Literal["quality", "evidence"]
    code: str
    scope: str
    """`all`, or `tag:` and the tag of a slice."""
    message: str


class Decided:
    """What follows from findings, whether a policy or a comparison made them."""

    __slots__ = ()
    findings: tuple[Finding, ...]

    @property
    def decision(self) -> Decision:
        if any(finding.kind == "quality" for finding in self.findings):
            return "reject"
        return "indeterminate" if self.findings else "accept"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]

    def assert_accepted(self) -> None:
        __tracebackhide__ = True
        if self.findings:
            raise NotAccepted(self)


class AcceptanceResult(Struct, Decided, frozen=True):
    policy_digest: str
    findings: tuple[Finding, ...]
    measurements: tuple[dict[str, Any], ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": "multivon.acceptance/v1",
            "decision": self.decision,
            "exit_code": self.exit_code,
            "policy_digest": self.policy_digest,
            "findings": [msgspec.structs.asdict(finding) for finding in self.findings],
            "measurements": [dict(measurement) for measurement in self.measurements],
        }


class NotAccepted(AssertionError):
    def __init__(self, acceptance: Decided) -> None:
        super().__init__(acceptance)
        self.acceptance = acceptance

    def __str__(self) -> str:
        findings = "".join(f"\n- {finding.message} ({finding.code})" for finding in self.acceptance.findings)
        return f"The decision is {self.acceptance.decision}:{findings}"

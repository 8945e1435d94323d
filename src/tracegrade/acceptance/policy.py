"""Reading a policy, and applying it to a report."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tracegrade.acceptance.decision import AcceptanceResult
from tracegrade.acceptance.gate import Gate
from tracegrade.acceptance.requirements import POLICY_SCHEMA, CheckRequirement, Requirements, SliceRequirement
from tracegrade.files.settings import construct, load_settings, typed
from tracegrade.model.errors import InputError
from tracegrade.report import EvalReport, ReportReader


class AcceptancePolicy(Requirements):
    @classmethod
    def requiring(cls, names: Iterable[str]) -> "AcceptancePolicy":
        """Every named evaluator, at the defaults."""
        return cls([CheckRequirement(name) for name in names])

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], place: str = "policy") -> "AcceptancePolicy":
        """`schema` may be left out. Errors start with `place`."""
        settings = typed(data, dict[str, Any], place)
        if settings.pop("schema", POLICY_SCHEMA) != POLICY_SCHEMA:
            raise InputError(f"{place}: schema must be {POLICY_SCHEMA}.")
        for key, kind in (("checks", CheckRequirement), ("slices", SliceRequirement)):
            if key in settings:
                entries = enumerate(typed(settings[key], list, f"{place}: {key}"))
                settings[key] = [construct(kind, entry, f"{place}: {key}[{index}]") for index, entry in entries]
        return construct(cls, settings, place)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "AcceptancePolicy":
        """From a JSON or YAML file."""
        return cls.from_dict(load_settings(path), str(path))

    def evaluate(self, report: EvalReport | ReportReader) -> AcceptanceResult:
        gate = Gate(self)
        for result in report:
            gate.add(result)
        return gate.finish(report.header.evidence_issues)

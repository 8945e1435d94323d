"""The JSON Schema of a report's envelope. It checks shape only: `EvalReport.from_dict` also checks digests."""

import json
from importlib.resources import files
from typing import Any

from tracegrade.model.errors import InputError
from tracegrade.report.format import checked_copy


def report_schema() -> dict[str, Any]:
    """A fresh copy of the schema (Draft 2020-12)."""
    schema: dict[str, Any] = json.loads(files("tracegrade.report").joinpath("report.schema.json").read_bytes())
    return schema


def validate_report(payload: object) -> None:
    """Raise ValueError, naming the place but none of its text, unless `payload` has the shape of a report."""
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(report_schema()).iter_errors(checked_copy(payload, "report")):
        rule = error.message if error.validator == "required" else f"expected {error.validator} {error.validator_value}"
        raise InputError(f"report{error.json_path[1:]}: {rule}.")

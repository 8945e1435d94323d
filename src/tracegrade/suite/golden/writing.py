"""Writing a file of golden cases, and making them from trusted runs."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from tracegrade.files.text import CURLY_QUOTED
from tracegrade.files.writing import atomic_write, is_stream
from tracegrade.grading.golden import Question, lasting_tags
from tracegrade.model.digest import digest
from tracegrade.model.errors import InputError
from tracegrade.model.feedback import ratings
from tracegrade.model.runs import AgentRun, ToolUse
from tracegrade.suite.golden.reading import format_of, load_cases
from tracegrade.suite.golden.tables import write_table

_COLUMNS = ["case_id", "input", "expected_output", "expected_tool_calls", "conversation", "tags", "source_id"]


def write_golden(runs: Iterable[AgentRun], file: BinaryIO, suffix: str) -> tuple[int, int]:
    """Write a case for the first run of each question. Returns how many, and how many runs could not serve."""
    format_of(suffix)
    named: dict[str, tuple[Question, AgentRun]] = {}
    unnamed: dict[Question, AgentRun] = {}
    left_out = 0
    for run in runs:
        failed = run.error is not None or not all(ratings(run.annotations, run.output).values())
        if failed or not (run.input and run.output) or "truncated_attribute" in run.gaps:
            left_out += 1
        elif run.case_id:
            named.setdefault(run.case_id, (Question.of(run.input, run.conversation), run))
        else:
            unnamed.setdefault(Question.of(run.input, run.conversation), run)
    for question, _ in named.values():
        unnamed.pop(question, None)
    entries = [_entry(case_id, run) for case_id, (_, run) in named.items()]
    entries += [_entry(f"case-{digest(question)[:12]}", run) for question, run in unnamed.items()]
    if not entries:
        raise InputError("No run can serve as a golden case: each failed, or its input or answer was not recorded.")
    write_cases(entries, file, suffix)
    return len(entries), left_out


def write_cases(entries: list[dict[str, Any]], file: BinaryIO, suffix: str) -> None:
    file.write(_encode(entries, format_of(suffix)))


def add_cases(entries: list[dict[str, Any]], path: Path) -> int:
    """Adds those whose id is new to a file that may hold cases already, and returns how many."""
    suffix = path.suffix or ".jsonl"
    earlier = b"" if is_stream(path) or not path.exists() else path.read_bytes()
    if earlier.strip():
        known = {case.case_id for case in load_cases(path)}
        if not (entries := [entry for entry in entries if entry["case_id"] not in known]):
            return 0
        if format_of(suffix) != "lines" or json.detect_encoding(earlier) not in ("utf-8", "utf-8-sig"):
            raise InputError(f"{path} holds cases, and only JSON Lines in UTF-8 can be added to. Name a new file.")
    with atomic_write(path) as file:
        file.write(earlier and earlier.rstrip() + b"\n")
        write_cases(entries, file, suffix)
    return len(entries)


def _entry(case_id: str, run: AgentRun) -> dict[str, Any]:
    calls = None if run.tool_calls is None or not run.all_calls_seen else list(map(_call, run.tool_calls))
    tags = lasting_tags(run.tags)
    values = [case_id, run.input, run.output, calls, run.conversation or None, tags or None, run.conversation_id]
    return {column: value for column, value in zip(_COLUMNS, values, strict=True) if value is not None}


def _call(use: ToolUse) -> dict[str, Any] | str:
    return {"name": use.name, "arguments": use.arguments} if isinstance(use.arguments, dict) else use.name


def _encode(entries: list[dict[str, Any]], kind: str) -> bytes:
    if kind == "lines":
        return msgspec.json.Encoder().encode_lines(entries)
    if kind == "json":
        return msgspec.json.format(msgspec.json.encode(entries)) + b"\n"
    if kind == "yaml":
        return _encode_yaml(entries)
    return write_table(
        entries, _COLUMNS + ["metadata"] * any("metadata" in entry for entry in entries), "\t" if kind == "tsv" else ","
    )


def _encode_yaml(entries: list[dict[str, Any]]) -> bytes:
    import yaml

    class Dumper(yaml.SafeDumper):
        """Quotes text such as 1e3, which PyYAML leaves bare although it is a number in YAML 1.2, and curly quotes."""

        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
            """Unless it is escaped, U+0085 reads back as a space."""
            return super().represent_scalar(tag, value, '"' if "\x85" in value else style)

    Dumper.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\.?\d[\d._eE+-]*$"), list("-+.0123456789")
    )
    Dumper.add_implicit_resolver("!doubtful", re.compile(f"(?:{CURLY_QUOTED})$"), None)
    return yaml.dump(entries, Dumper=Dumper, allow_unicode=True, sort_keys=False).encode()

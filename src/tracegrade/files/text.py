"""Small files that people type: their text, the JSON or YAML in it, and errors that say what to change."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tracegrade.files.cells import NOT_UTF8
from tracegrade.model.errors import InputError

CURLY_QUOTED = "[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]?|\u2018[^\u2018\u2019]*\u2019?"
"""What an editor makes of a quoted value. YAML would keep the marks as a part of it."""

_VALUE_START = re.compile(r"[^\s\ufeff]")  # Each of two joined files may have a byte order mark.
_CUT_AT_NUMBER = re.compile(r" +#\d")
_AFTER_COMMA_IN_NUMBER = re.compile(r"(?<=\d,)\d[\d.eE+-]*\s*[,}]")
_JSON_ADVICE = {
    "[\u201c\u201d\u201e\u2018\u2019']": 'Use straight double quotes: "',
    r"[\]}]|,\s*[\]}]": "Remove the comma after the last item.",
    "//|/\\*|#|```": "JSON has no comments or code fences.",
    r"\\": "Write a path with /, or double each backslash.",
    "(?i:true|false|none|null|yes|no|on|off)\\b": "Write true, false or null, in lower case.",
}


@contextmanager
def text_of(path: str | os.PathLike[str], errors: str = "strict") -> Iterator[str]:
    """Whatever is found wrong in the block becomes an InputError that names the file."""
    try:
        data = Path(path).read_bytes()
        yield re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data), errors))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise InputError(f"{path}: line {line}: {NOT_UTF8}.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: {json_fault(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def json_fault(error: json.JSONDecodeError) -> str:
    advice = (how for mark, how in _JSON_ADVICE.items() if re.compile(mark).match(error.doc, error.pos))
    return f"not valid JSON: {error.msg.removesuffix(' at')}. {next(advice, '')}".rstrip()


def parse_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_duplicates)


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """One value after another, whether each takes a line or many, with the line on which it starts."""
    decode, line, start, end = json.JSONDecoder(object_pairs_hook=_without_duplicates).raw_decode, 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        try:
            value, end = decode(text, start := found.start())
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
        yield line, value


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"the key {key!r} appears twice.")
        found[key] = value
    return found


def parse_yaml(text: str) -> Any:
    """None for an empty document."""
    import yaml

    try:
        return yaml.load(text, _yaml_loader())
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{place}not valid YAML: {error.problem}. {_yaml_advice(text, str(error))}") from None
    except yaml.reader.ReaderError as error:
        line = _line_at(text, error.position)
        raise InputError(f"line {line}: remove the control character U+{error.character:04X}.") from None


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _yaml_advice(text: str, problem: str) -> str:
    if (position := text.find("\N{NO-BREAK SPACE}")) >= 0:
        return f"Replace the no-break space on line {_line_at(text, position)} with a plain one."
    if "'\\t'" in problem:
        return "Indent with spaces, not tabs."
    if "escape" in problem:
        return "Write a path with /, and other text that holds a backslash in single quotes."
    return "Check the indentation, and put quotes around text that holds a colon or starts with a symbol."


@cache
def _yaml_loader() -> Any:
    """A safe loader with YAML 1.2's scalars: `3e-7` is a number; `no`, `007`, `12:30` and dates are text."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            node = super().compose_mapping_node(anchor)
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:
                    raise InputError(f"line {key.start_mark.line + 1}: the key {key.value!r} appears twice.")
                seen.add(str(key.value))
                if node.flow_style and _AFTER_COMMA_IN_NUMBER.match(key.start_mark.buffer, key.start_mark.pointer):
                    advice = "Write it with a decimal point and no other marks, as in 0.01 or 1000"
                    raise InputError(f"line {key.start_mark.line + 1}: a comma ends a number here. {advice}.")
            return node

        def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
            node = super().compose_scalar_node(anchor)
            if not node.style and (doubt := _doubt_about(node.value, node.end_mark)):
                raise InputError(f"line {node.start_mark.line + 1}: {doubt}")
            return node

    for tag, pattern in {
        "null": "~|null|Null|NULL|",
        "bool": "true|True|TRUE|false|False|FALSE",
        "int": "[-+]?(0|[1-9][0-9_]*)",
        "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        Loader.yaml_implicit_resolvers.setdefault(None, []).append(
            (f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"))
        )
    return Loader


def _doubt_about(bare: str, end: Any) -> str | None:
    """Valid YAML that seldom means what was typed."""
    if re.fullmatch(CURLY_QUOTED, bare):
        return f"{bare[:40]} has curly quotes, which would be a part of the text. Use straight ones."
    if (" " in bare or bare.istitle()) and _CUT_AT_NUMBER.match(end.buffer, end.pointer):
        return f"the # after {bare[-40:]!r} would start a comment. Put the text in quotes, or a space after the #."
    return None

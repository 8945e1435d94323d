"""Reading the user's settings files, and writing output files whole or not at all."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from tracegrade.model.errors import InputError

STDOUT = Path("/dev/stdout")


def is_stream(path: Path) -> bool:
    """Whether writing goes to a device or a pipe, which can be neither replaced nor read back."""
    return path == STDOUT or (path.exists() and not path.is_file())


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only when the block ends without an error."""
    path = Path(path)
    if path == STDOUT:  # Reopening it would truncate a file that the shell redirected to.
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(path):
        with _create(path, "wb", path) as device:
            yield device
    else:
        target = path.resolve()
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        file = _create(draft, "xb", path)
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: str | os.PathLike[str], data: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n")


def _create(path: Path, mode: Any, shown: Path) -> Any:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open(mode)
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror}.") from error


def load_settings(path: str | os.PathLike[str]) -> Any:
    """The data in a JSON file (by its `.json` name) or a YAML file. An empty YAML file gives None."""
    try:
        data = Path(path).read_bytes()
        if Path(path).suffix.lower() == ".json":
            return json.loads(data, object_pairs_hook=_without_duplicates)
        return _load_yaml(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice.")
        found[key] = value
    return found


def _load_yaml(data: bytes) -> Any:
    import yaml

    try:
        return yaml.load(data, _yaml_loader())
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{place}not valid YAML: {error.problem}. {_yaml_advice(data, str(error.problem))}") from None
    except yaml.YAMLError:
        raise ValueError("not YAML text in UTF-8.") from None


def _yaml_advice(data: bytes, problem: str) -> str:
    before, hard_space, _ = data.partition("\N{NO-BREAK SPACE}".encode())
    if hard_space:
        return f"Replace the no-break space on line {len((before + b'.').splitlines())} with a plain one."
    if "\\t" in problem:
        return "Indent with spaces, not tabs."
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
                    raise ValueError(f"line {key.start_mark.line + 1}: the key {key.value!r} appears twice.")
                seen.add(str(key.value))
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

"""Python objects that a producer recorded with repr()."""

import ast
import re
import warnings
from typing import Any

from tracegrade.model.patterns import pattern

MAX_CHARS = 500_000  # Python's parser needs about 100 bytes and a microsecond per character

_REPR = pattern(
    r"[A-Z]\w+\(\s*(\w+=.*|)\)?|<.* object at 0x\w+>|\w+=(['\"\[]|None|[A-Z]\w+\().* \w+=.*",
    re.DOTALL,
)
_OPAQUE = pattern(r"(?<==)<[^<>]*>")


def is_repr(text: str) -> bool:
    return _REPR.fullmatch(text) is not None


def parse_python(text: str) -> ast.expr:
    """Raises ValueError for anything that is not one expression of a reasonable size."""
    if len(text) > MAX_CHARS:
        raise ValueError("too long")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError("not Python") from error


def read_repr(text: str) -> Any:
    """`Name(key=value)` as an object of its keys. Nothing is evaluated, and what is not plain data becomes None."""
    try:
        return _data(parse_python(_OPAQUE.sub("None", text)))
    except (ValueError, RecursionError):
        return None


def _data(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Call):
        return {keyword.arg or "": _data(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.Dict):
        return {str(_data(key)): _data(value) for key, value in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.List | ast.Tuple):
        return [_data(item) for item in node.elts]
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return value if isinstance(value, int | float) and abs(value) < 1e18 else None

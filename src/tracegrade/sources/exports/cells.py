"""The values in a row, as JSON, CSV and Parquet each hold them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeAlias, TypeVar, cast

from msgspec import ValidationError, convert
from msgspec.json import Decoder, encode

from tracegrade.files.cells import number_in, why_spoiled
from tracegrade.model.annotations import Annotation
from tracegrade.model.errors import InputError
from tracegrade.model.spans import Attributes
from tracegrade.model.times import parse_moment, unix_ns
from tracegrade.otlp.budget import SPARSE_BYTES, refuse_crowding
from tracegrade.otlp.problems import Damage
from tracegrade.otlp.shapes.decoding import Malformed, decode
from tracegrade.otlp.values import checked_time, deeper, plain
from tracegrade.sources.exports.literals import as_json, requoted

T = TypeVar("T")
Row: TypeAlias = dict[str, Any]

_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:\.(\d+))? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?")
_DAY_NUMBER = re.compile(r"[3-6]\d{4}([.,]\d*)?")
_NUMBER = re.compile(r"\d{1,19}(\.\d*)?")
_HEX = re.compile(r"[0-9a-f]+")
_ANY = Decoder()
_ONLY_TEXT = frozenset({str})


@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """One spelling for traceId, trace_id and Trace ID."""
    return re.sub(r"[\s_-]", "", key).lower()


@lru_cache(maxsize=256)
def folded(keys: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(fold, keys))


def typed(row: object, kind: type[T]) -> T:
    """A row as a Struct whose fields are renamed by `fold`. An empty cell is an absent one."""
    if not isinstance(row, dict):
        raise Damage(f"{str(row)[:40]!r} is not an object")
    fields = _fields(cast(Any, kind).__struct_encode_fields__, tuple(row))
    given = {field: cell for key, field in fields if (cell := row[key]) is not None and cell != ""}
    while True:
        try:
            return convert(given, kind, strict=False)
        except ValidationError as error:
            _respell_number(given, str(error))


@lru_cache(maxsize=256)
def _fields(wanted: tuple[str, ...], keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The keys that are read, each with its field."""
    return [(key, field) for key in keys if (field := fold(key)) in wanted]


def _respell_number(given: Row, fault: str) -> None:
    """Mends the cell that `fault` is about, if a spreadsheet wrote a number there in its own way."""
    found = re.fullmatch(r"Expected `(?:int|float).*, got `str` - at `\$\.(\w+)`", fault)
    if not found:
        raise Damage(fault) from None
    cell = given[field := found[1]]
    given[field] = number = as_number(cell, field)
    if "`int" in fault and not number.is_integer():
        raise Damage(f"its {field} {cell[:40]!r} is not a whole number") from None


def as_number(cell: Any, name: str) -> float:
    if (number := number_if_any(str(cell))) is None:
        raise Damage(f"its {name} {str(cell)[:40]!r} is not a number") from None
    return number


def number_if_any(cell: str) -> float | None:
    try:
        return number_in(cell)
    except InputError as error:
        raise Damage(str(error)) from None


def nested(cell: Any) -> Any:
    """The list or object that a cell spells in JSON, Python, NumPy or ClickHouse's way. Other cells as they are."""
    if type(cell) is not str or not cell.startswith(("[", "{")):
        return cell
    if cell == "[]":
        return []
    data = cell.encode()
    is_literal = cell.find("'", 0, 4) >= 0
    if is_literal and len(data) < SPARSE_BYTES // 2:
        try:
            return _ANY.decode(requoted(data))
        except (ValueError, RecursionError):
            pass
    for spell in (as_json,) if is_literal else (bytes, as_json):
        refuse_crowding(data := spell(data))
        try:
            return decode(_ANY, data)
        except Malformed:
            continue
    return cell


def as_object(cell: Any) -> Row:
    return cell if type(cell) is dict else _holding(cell, dict)


def as_array(cell: Any) -> list[Any]:
    return cell if type(cell) is list else _holding(cell, list)


def _holding(cell: Any, kind: type[T]) -> T:
    data = cell and nested(cell)
    if data and not isinstance(data, kind):
        raise Damage(f"{str(cell)[:40]!r} is not {'an object' if kind is dict else 'a list'}")
    return data or kind()


def unquoted(cell: Any) -> Any:
    """The text, number or truth value that JSON text spells. Lists, objects and other cells stay as they are."""
    if type(cell) is str and not cell.startswith(("[", "{")):
        with suppress(ValueError):
            return _ANY.decode(cell)
    return cell


def cell_text(cell: Any) -> str | None:
    """Content as instrumentations record it: text as it is, and anything else as JSON."""
    return cell if cell is None or type(cell) is str else encode(cell).decode()


def present(attributes: Row) -> Attributes:
    return {
        key: value if type(value) is str else plain(value) for key, value in attributes.items() if value is not None
    }


def flattened(tree: Row) -> Attributes:
    """Attributes that a backend nested at their dots. A list of objects gives numbered names."""
    if _ONLY_TEXT.issuperset(map(type, tree.values())):
        return tree
    flat: Attributes = {}
    _flatten(tree.items(), "", 0, flat)
    return flat


def _flatten(members: Iterable[tuple[Any, Any]], prefix: str, depth: int, flat: Attributes) -> None:
    for key, value in members:
        if (kind := type(value)) is str:
            flat[f"{prefix}{key}"] = value
        elif kind is dict:
            _flatten(value.items(), f"{prefix}{key}.", deeper(depth), flat)
        elif kind is list and dict in map(type, value):
            _flatten(enumerate(value), f"{prefix}{key}.", deeper(depth), flat)
        elif value is not None:
            flat[f"{prefix}{key}"] = plain(value)


def time_ns(cell: Any, *, rough: bool = False) -> int:
    """A time without a zone is UTC, and the unit of a number shows in its size. An absent time is 0.

    Only a `rough` time, from which no duration is taken, may lack its seconds.
    """
    if not cell:
        return 0
    if type(cell) is int and 10**17 < cell < 2**63:
        return cell
    if type(cell) is str:
        if found := _TIME.fullmatch(cell):
            seconds, fraction, hours, minutes = found.groups("")
            return checked_time(_whole_seconds(seconds, hours, minutes) + int(fraction[:9].ljust(9, "0")))
        if not _NUMBER.fullmatch(cell) or _DAY_NUMBER.fullmatch(cell):
            return _retyped_time(cell.strip(), rough)
        cell = Decimal(cell)
    elif type(cell) is float and cell < 2**63:
        cell = Decimal(repr(cell))
    elif type(cell) is list and type(cell[0]) is str:  # pandas' Timestamp, with its zone
        return time_ns(cell[0])
    elif isinstance(cell, datetime):
        return _since_epoch(cell)
    if type(cell) not in (int, Decimal) or not 0 < cell < 2**63:
        raise Damage(f"{str(cell)[:40]!r} is not a time such as 2027-01-02T13:05:09Z")
    return checked_time(
        int(cell * next(unit for unit in (1, 10**3, 10**6, 10**9) if cell * unit > 10**17 or unit == 10**9))
    )


def _retyped_time(text: str, rough: bool) -> int:
    cause = "it does not start with a year, month and day"
    if _DAY_NUMBER.fullmatch(text):
        cause = "it is a spreadsheet's count of days"
    elif re.match(r"\d{4}[-/.]", text):
        cause = "it has lost its seconds"
        if rough or re.search(r"[T ]\d\d?:\d\d:\d\d", text):
            try:
                return _since_epoch(parse_moment(text, datetime.now(timezone.utc)))
            except ValueError:
                cause = "its form is unknown"
    advice = "In a spreadsheet, import that column as text"
    raise Damage(f"{text[:40]!r} is not a time such as 2027-01-02T13:05:09Z: {cause}. {advice}")


@lru_cache(maxsize=1024)
def _whole_seconds(seconds: str, hours: str, minutes: str) -> int:
    try:
        moment = datetime.fromisoformat(f"{seconds}{hours}:{minutes or '00'}" if hours else seconds)
    except ValueError:
        raise Damage(f"{seconds!r} is not a time") from None
    return _since_epoch(moment)


def _since_epoch(moment: datetime) -> int:
    return checked_time(unix_ns(moment))


def foreign_id(text: str, digits: int) -> str:
    """An id that a tool lets be any text. Hex or a UUID of the right length stands, and anything else is hashed."""
    bare = (text := text.strip()).replace("-", "").lower()
    if not text or (len(bare) == digits and _HEX.fullmatch(bare)):
        return bare
    if cause := why_spoiled(text, is_id=True):
        raise Damage(cause)
    return blake2b(text.encode(), digest_size=digits // 2).hexdigest()


def judgement(name: str, value: Any, comment: str | None, source: str, author: str | None = None) -> Annotation:
    """From tools that keep a score or a label in one field."""
    if isinstance(value, int | float) and abs(value) < 1e300:
        return Annotation(name, float(value), None, comment, source, author)
    return Annotation(name, None, cell_text(value), comment, source, author)

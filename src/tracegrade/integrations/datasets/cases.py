"""Cases as rows. Fields of no fixed shape are JSON text, since Arrow would fill and coerce them and so change ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec
import pyarrow as pa

from tracegrade.files.settings import typed
from tracegrade.integrations.datasets.parquet import TEXT, TEXTS, FilePath, Row, open_parquet, write_rows
from tracegrade.model.cases import STORED_FIELDS, EvalCase, snapshot
from tracegrade.model.errors import InputError, import_extra, suggest

if TYPE_CHECKING:
    from datasets import Dataset

Columns: TypeAlias = Mapping[str, str | Sequence[str]]

_TEXTSTORED_FIELDS = ("case_id", "input", "expected_output", "revision", "source_id")
_LISTSTORED_FIELDS = ("expected_tool_calls", "tags")
_JSON_COLUMNS = {name: f"{name}_json" for name in ("context", "conversation", "agent_trace", "metadata")}
_SCHEMA = pa.schema(
    dict.fromkeys(_TEXTSTORED_FIELDS, TEXT)
    | dict.fromkeys(_LISTSTORED_FIELDS, TEXTS)
    | dict.fromkeys(_JSON_COLUMNS.values(), TEXT)
)


def to_dataset(cases: Iterable[EvalCase]) -> "Dataset":
    return import_extra("datasets", "datasets").Dataset(pa.Table.from_pylist(list(_rows(cases)), _SCHEMA))


def write_cases(cases: Iterable[EvalCase], path: FilePath) -> None:
    write_rows(_rows(cases), _SCHEMA, path)


def from_dataset(dataset: "Dataset", *, columns: Columns | None = None) -> list[EvalCase]:
    """`columns` maps a case's field to the column that holds it. For `metadata` it may list several."""
    if isinstance(dataset, Mapping):
        raise InputError(f"Choose one split of the dataset: {', '.join(map(str, dataset))}.")
    tables = dataset.with_format("arrow").iter(1024)  # As Arrow, no image or sound column is opened or fetched.
    return list(_cases(tables, dataset.features, columns or {}, "The dataset"))


def read_cases(path: FilePath, *, columns: Columns | None = None) -> list[EvalCase]:
    with open_parquet(path) as file:
        features = None
        if b"huggingface" in (file.schema_arrow.metadata or ()):
            features = import_extra("datasets", "datasets").Features.from_arrow_schema(file.schema_arrow)
        return list(_cases(file.iter_batches(1024), features, columns or {}, str(path)))


def _rows(cases: Iterable[EvalCase]) -> Iterator[Row]:
    for frozen in map(snapshot, cases):
        if frozen.evidence_error:
            raise InputError(f"Case {frozen.case_id} would lose its identity. {frozen.evidence_error}")
        row = {name: getattr(frozen.case, name) for name in STORED_FIELDS}
        for name, column in _JSON_COLUMNS.items():
            row[column] = None if row[name] is None else msgspec.json.encode(row[name]).decode()
        yield row


def _cases(
    tables: Iterable[Any], features: Mapping[str, Any] | None, columns: Columns, source: str
) -> Iterator[EvalCase]:
    labels = {name: feature.names for name, feature in (features or {}).items() if hasattr(feature, "int2str")}
    number = 0
    for table in tables:
        mapping = _mapping(table.column_names, columns, source)
        for row in table.to_pylist():
            number += 1
            for name, names in labels.items():
                row[name] = None if row[name] is None or row[name] < 0 else names[row[name]]
            yield _case(row, mapping, f"{source}, row {number}")


def _mapping(present: list[str], columns: Columns, source: str) -> Columns:
    for name, given in columns.items():
        if name not in STORED_FIELDS:
            raise InputError(f"columns: a case has no field {name!r}. {suggest(name, STORED_FIELDS)}")
        if name != "metadata" and not isinstance(given, str):
            raise InputError(f"columns: {name} takes one column's name.")
        for column in [given] if isinstance(given, str) else given:
            if column not in present:
                raise InputError(f"{source} has no column {column!r}. {suggest(column, present)}")
    own = {name: column for name in STORED_FIELDS for column in (name, _JSON_COLUMNS.get(name)) if column in present}
    if "input" not in own | dict(columns):
        raise InputError(f"{source} has no input column. Pass columns={{'input': ...}}, one of: {', '.join(present)}.")
    return own | dict(columns)


def _case(row: Row, mapping: Columns, place: str) -> EvalCase:
    values: Row = {}
    for name, column in mapping.items():
        if not isinstance(column, str):
            values[name] = msgspec.to_builtins({key: _present(row[key]) for key in column}, enc_hook=str)
        elif (value := _present(row[column])) is not None:
            try:
                values[name] = msgspec.json.decode(value) if column == _JSON_COLUMNS.get(name) else _fit(name, value)
            except (TypeError, ValueError):
                raise InputError(f"{place}: {column} is not JSON text.") from None
    case: EvalCase = typed(values, EvalCase, place)
    return case


def _present(value: Any) -> Any:
    """pandas writes NaN for what is missing."""
    return None if isinstance(value, float) and isnan(value) else value


def _fit(name: str, value: Any) -> Any:
    """Other people's ids and answers are often numbers, and their categories single words."""
    if isinstance(value, int | float) and name in (*_TEXTSTORED_FIELDS, "tags"):
        value = str(value).removesuffix(".0")
    return [value] if name in _LISTSTORED_FIELDS and isinstance(value, str) else value

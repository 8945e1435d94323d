"""ClickHouse's HTTP interface, on the Collector's tables. It chooses the traces, and streams their rows."""

import os
from collections.abc import Iterator

from msgspec.json import Decoder

from tracegrade.model.errors import InputError
from tracegrade.model.selection import Selection, is_only_an_attribute
from tracegrade.model.spans import Record
from tracegrade.sources.backends.client import Client, Credentials, basic_credentials
from tracegrade.sources.backends.windows import span_range

_TABLES = {"traces": "CLICKHOUSE_TRACES_TABLE", "logs": "CLICKHOUSE_LOGS_TABLE"}
# As text, times would be in the server's zone without saying so.
_NANOSECONDS = "toUnixTimestamp64Nano(Timestamp) AS Timestamp"
_REPLACED = {
    "traces": f"{_NANOSECONDS}, arrayMap(t -> toUnixTimestamp64Nano(t), `Events.Timestamp`) AS `Events.Timestamp`",
    "logs": _NANOSECONDS,
}
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})


def credentials() -> Credentials:
    return basic_credentials("CLICKHOUSE_USER", "CLICKHOUSE_PASSWORD", default_user="default")


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()  # a .env file that was saved on Windows leaves a carriage return


def pull(client: Client, selection: Selection) -> Iterator[list[Record]]:
    database = _setting("CLICKHOUSE_DATABASE") or _setting("CLICKHOUSE_DB")
    tables = {signal: _setting(variable) or f"otel_{signal}" for signal, variable in _TABLES.items()}
    chosen, values = _chosen_traces(selection)
    parameters = {f"param_{name}": str(value).translate(_ESCAPES) for name, value in (values | tables).items()}
    parameters |= {"database": database} if database else {}
    for signal, variable in _TABLES.items():
        table = f"{{{signal}:Identifier}}"
        if client.optional_answer(Decoder(int), "/", {"query": f"EXISTS TABLE {table}", **parameters}):
            rows = f"SELECT * FROM {table} WHERE {_between('first', 'last')} AND TraceId GLOBAL IN ({chosen})"
            query = f"SELECT * REPLACE ({_REPLACED[signal]}) FROM ({rows}) FORMAT JSONEachRow"
            for batch in client.stream("/", {"query": query, **parameters}, f"table {tables[signal]}"):
                yield [record for record in batch if selection.samples(record.trace_id)]
        elif signal == "traces" or _setting(variable):
            raise InputError(f"{client.name} has no table {tables[signal]!r}: set CLICKHOUSE_DATABASE or {variable}.")


def _chosen_traces(selection: Selection) -> tuple[str, dict[str, object]]:
    """A query for their ids, and its parameters. Any span of a trace may be the one that matches a selector."""
    first, last = span_range(selection)
    values: dict[str, object] = {
        "first": first,
        "last": last,
        "since": selection.since_ns,
        "until": selection.until_ns or last,
    }
    wanted = [_between("since", "until")]
    if selection.service is not None:
        values["service"] = selection.service
        wanted.append("ServiceName = {service:String}")
    for number, (key, value) in enumerate(pair for pair in selection.attributes if is_only_an_attribute(pair[0])):
        values |= {f"key{number}": key, f"value{number}": value}
        places = f"SpanAttributes[{{key{number}:String}}], ResourceAttributes[{{key{number}:String}}]"
        wanted.append(f"has([{places}], {{value{number}:String}})")
    having = " AND ".join(f"countIf({condition}) > 0" for condition in wanted)
    return (
        f"SELECT TraceId FROM {{traces:Identifier}} WHERE {_between('first', 'last')} GROUP BY TraceId HAVING {having}",
        values,
    )


def _between(start: str, end: str) -> str:
    first, last = (f"fromUnixTimestamp64Nano({{{name}:Int64}})" for name in (start, end))
    return f"Timestamp >= {first} AND Timestamp < {last}"

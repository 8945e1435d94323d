"""Small inputs, and reading a source to its end."""

from tracegrade.model.selection import Selection
from tracegrade.sources import find_parts, read_part


def read(*sources, selection=None, **options):
    problems = []
    parts = find_parts(sources, selection or Selection(), **options)
    return [record for part in parts for batch in read_part(part, problems) for record in batch], problems


def read_bytes(folder, data, **options):
    (folder / "input").write_bytes(data)
    return read(folder / "input", **options)


def span(number, text="hello", **fields):
    return {
        "traceId": f"{number + 1:032x}",
        "spanId": f"{number + 1:016x}",
        "name": f"span {number}",
        "startTimeUnixNano": "1700000000000000000",
        "endTimeUnixNano": "1700000001000000000",
        "attributes": [{"key": "text", "value": {"stringValue": text}}],
    } | fields


def request(*spans, service="shop"):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "test"}, "spans": list(spans)}]}]
    }


def requests(count, text="hello"):
    return [request(span(number, text)) for number in range(count)]


def numbers(records):
    return [int(record.span_id, 16) - 1 for record in records]

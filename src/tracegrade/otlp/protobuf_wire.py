"""Protobuf's wire format, walked without building anything, and messages parsed within the budget."""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tracegrade.otlp.budget import SPARSE_BYTES, allowed_values
from tracegrade.otlp.problems import MAX_FAILURES_IN_A_ROW, Crowded, Damage, Junk
from tracegrade.otlp.values import whole_utf8

M = TypeVar("M", bound=Message)

_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_SMALLEST_USEFUL_BYTES = 16


class NotProtobuf(Damage):
    def __init__(self) -> None:
        super().__init__("not valid OTLP protobuf")


def members(data: memoryview, number: int) -> Iterator[memoryview]:
    """The messages in one field. For the outer levels of a request, where nothing of use is tiny."""
    for count, (found, start, end) in enumerate(_fields(data)):
        if count > MAX_FAILURES_IN_A_ROW and end < count * _SMALLEST_USEFUL_BYTES:
            raise Junk
        if found == number:
            yield data[start:end]


def _fields(data: memoryview) -> Iterator[tuple[int, int, int]]:
    """Each field's number, which is 0 unless it has a length, and where its content starts and ends."""
    end = 0
    while end < len(data):
        tag, start = _varint(data, end)
        number, form = tag >> 3, tag & 7
        if form == _SIZED:
            size, start = _varint(data, start)
            end = start + size
        elif form == _VARINT:
            end = _varint(data, start)[1]
        else:
            end = start + _FIXED_BYTES.get(form, len(data) + 1)
        if end > len(data) or not number:
            raise NotProtobuf
        yield number if form == _SIZED else 0, start, end


def _varint(data: memoryview, index: int) -> tuple[int, int]:
    value = shift = 0
    while index < len(data) and shift < 70:
        byte = data[index]
        value, shift, index = value | (byte & 0x7F) << shift, shift + 7, index + 1
        if byte < 0x80:
            return value, index
    raise NotProtobuf


def parse(kind: type[M], data: Any) -> M:
    if len(data) > SPARSE_BYTES:
        _refuse_crowding(memoryview(data), kind.DESCRIPTOR)
    try:
        try:
            return kind.FromString(data)
        except DecodeError:
            return kind.FromString(_mended(_with_bytes_for_text(kind.DESCRIPTOR.full_name).FromString(data), kind))
    except DecodeError:
        raise NotProtobuf from None


def _refuse_crowding(data: memoryview, descriptor: Any) -> None:
    room = allowed_values(len(data))
    pending = [(_fields(data), data, descriptor)]
    while pending:
        fields, content, descriptor = pending[-1]
        if (found := next(fields, None)) is None:
            pending.pop()
        elif (room := room - 1) < 0:
            raise Crowded
        elif len(pending) > 100:  # Protobuf's own limit.
            raise NotProtobuf
        elif (field := descriptor.fields_by_number.get(found[0])) and field.message_type:
            inner = content[found[1] : found[2]]
            pending.append((_fields(inner), inner, field.message_type))


@cache
def _with_bytes_for_text(name: str) -> type[Message]:
    """A twin of a message that accepts invalid UTF-8, for which protobuf would refuse a whole batch."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2, metrics_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for kind in file.message_type:
            for field in [*kind.field, *(field for nested in kind.nested_type for field in nested.field)]:
                if field.type == field.TYPE_STRING:
                    field.type = field.TYPE_BYTES
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def _mended(twin: Message, kind: type[Message]) -> bytes:
    pending: list[tuple[Message, Any]] = [(twin, kind.DESCRIPTOR)]
    while pending:
        message, descriptor = pending.pop()
        for twin_field, value in message.ListFields():
            field = descriptor.fields_by_number[twin_field.number]
            if field.type == field.TYPE_STRING and isinstance(value, bytes):
                setattr(message, field.name, whole_utf8(value))
            elif field.message_type:
                pending += [(child, field.message_type) for child in ([value] if isinstance(value, Message) else value)]
    return twin.SerializeToString()

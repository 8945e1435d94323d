"""Recording a value costs a bounded amount of work, and runs none of the value's code."""

import dataclasses
import enum
import functools
import subprocess
import sys
import uuid
import weakref
from collections import OrderedDict, deque
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from pathlib import PurePosixPath
from types import MappingProxyType, SimpleNamespace

import msgspec
import pydantic
import pytest

ran = []


@pytest.fixture(autouse=True)
def no_code_was_run():
    ran.clear()
    yield
    assert ran == []


class Proxy:
    def __getattribute__(self, name):
        ran.append(name)
        return Proxy()

    def __str__(self):
        ran.append("str")
        return "loaded"


class Lazy(Mapping):
    def __getitem__(self, key):
        ran.append(key)

    def __iter__(self):
        ran.append("iter")
        return iter("ab")

    def __len__(self):
        ran.append("len")
        return 2


class LazyDict(dict):
    __getitem__, __iter__, items = Lazy.__getitem__, Lazy.__iter__, Lazy.__iter__


class LazyList(list):
    __iter__, __len__ = Lazy.__iter__, Lazy.__len__


@dataclasses.dataclass(slots=True)
class Order:
    id: int
    client: object = None


class Item(msgspec.Struct):
    sku: str


class Color(enum.Enum):
    RED = "red"


class Customer(pydantic.BaseModel):
    name: str
    key: pydantic.SecretStr = pydantic.SecretStr("sk-1")
    hidden: str = pydantic.Field("no", exclude=True)

    @pydantic.computed_field
    def orders(self) -> int:
        ran.append("orders")
        return 1


class Card(pydantic.BaseModel):
    number: str

    @pydantic.field_serializer("number")
    def last_digits(self, number):
        return number[-4:]


CASES = {
    "proxy": (Proxy, "<Proxy>"),
    "lazy mapping": (Lazy, "<Lazy>"),
    "view of a lazy mapping": (lambda: MappingProxyType(Lazy()), "<mappingproxy>"),
    "lazy dict": (lambda: LazyDict(a=1), {"a": 1}),
    "lazy list": (lambda: LazyList([1]), [1]),
    "dataclass": (lambda: Order(7, Proxy()), {"id": 7, "client": "<Proxy>"}),
    "struct": (lambda: Item("mug"), {"sku": "mug"}),
    "model": (lambda: Customer(name="Al"), {"name": "Al", "key": "**********"}),
    "masking model": (lambda: Card(number="41111234"), {"number": "1234"}),
    "root model": (lambda: pydantic.RootModel[list[int]]([1]), [1]),
    "collections": (lambda: (deque([1]), {2}, OrderedDict(a=3), SimpleNamespace(b=4)), [[1], [2], {"a": 3}, {"b": 4}]),
    "scalars": (
        lambda: [Color.RED, Decimal("1.50"), datetime(2027, 1, 2), PurePosixPath("/a"), uuid.UUID(int=0), 2**70],
        ["red", "1.50", "2027-01-02T00:00:00", "/a", "00000000-0000-0000-0000-000000000000", 2**70],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_what_a_known_type_has_stored_is_read_wherever_the_value_appears(app, case):
    make, recorded = CASES[case]
    for decorate in app.tracer.agent, app.tracer.retrieval, app.tracer.tool:
        decorate("echo")(lambda value, other: value)(make(), make())

        @decorate("stream")
        def stream():
            yield make()

        assert len(list(stream())) == 1
    assert app.content("execute_tool echo", "tool.call.result") == recorded
    assert app.content("execute_tool stream", "tool.call.result") == [recorded]


def test_an_answer_that_cannot_be_read_is_unknown(app):
    app.tracer.instrument(lambda question: Proxy())("Hi")
    assert app.tracer.get_run().output is None


HUGE = """
import resource
from unittest.mock import MagicMock
from tracegrade import OTelTracer

tracer = OTelTracer()
shared = ["x" * 1000]
for _ in range(50):
    shared = [shared, shared]
deep = []
for _ in range(5000):
    deep = [deep]
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

@tracer.tool
def download():
    for number in range(2000):
        yield str(number % 10) * 10**6

def agent(value):
    tracer.tool("echo")(lambda value: "ok")(value)
    return "done"

for value in MagicMock(), shared, deep, ["x" * 10**7] * 1000, None:
    tracer.reset()
    tracer.instrument(lambda _: agent(value) if value is not None else str(sum(map(len, download()))))("Hi")
    print("truncated_attribute" in tracer.get_run().gaps)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory limit")
def test_endless_values_and_streams_fit_in_memory_and_are_marked_as_cut():
    done = subprocess.run([sys.executable, "-c", HUGE], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["False", "True", "True", "True", "True"], "")


@pytest.mark.parametrize("kind", ["agent", "tool", "retrieval"])
def test_streamed_objects_are_not_kept_alive(app, kind):
    class Chunk: ...

    @getattr(app.tracer, kind)
    def stream():
        while True:
            yield Chunk()

    chunks = stream()
    references = [weakref.ref(next(chunks)) for _ in range(5)]
    assert [reference() for reference in references[:-1]] == [None] * 4
    chunks.close()


def test_a_long_conversation_keeps_its_last_turn(application):
    app = application(capture_content=True, max_content_length=1000)
    turns = [{"role": "user", "content": f"{number} " * 200} for number in range(500)]
    app.tracer.agent("a")(lambda messages: "ok")([*turns, {"role": "user", "content": "Bye"}])
    assert app.content("invoke_agent a", "input.messages")[-1]["parts"][0]["content"] == "Bye"


def test_decorating_keeps_a_callables_attributes(app):
    class Search:
        description = "Finds things."

        def __call__(self, query):
            return query

        def reindex(self):
            return "done"

        @property
        def connection(self):
            ran.append("connection")

    cached, search = app.tracer.tool(functools.lru_cache(lambda n: n)), app.tracer.tool(Search())
    assert (cached(1), cached(1), cached.cache_info().hits) == (1, 1, 1)
    cached.cache_clear()
    assert (cached.cache_info().currsize, search.description, search.reindex()) == (0, "Finds things.", "done")

import asyncio
import dataclasses
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pydantic
import pytest

from tracegrade import OTelTracer
from tracegrade.model.runs import ToolUse
from tracegrade.telemetry.tracer import NotRecorded, Replay

tracer = OTelTracer()
executed = []


class Declined(Exception):
    def __init__(self, order, reason):
        super().__init__(f"order {order}: {reason}")


@dataclasses.dataclass
class Receipt:
    order: int


class Status(pydantic.BaseModel):
    ships: str


@tracer.tool
def refund(order, note="none") -> Receipt:
    executed.append("refund")
    if order == 13:
        raise Declined(order, "too late")
    return Receipt(order)


@tracer.tool("status")
async def find(order) -> list[Status]:
    executed.append("find")
    return [Status(ships="today")]


@tracer.tool
def raw(order) -> str:
    executed.append("raw")
    return json.dumps({"order": order}, separators=(",", ":"))


@tracer.tool
def notify():
    executed.append("notify")


@tracer.tool
def receipts() -> Iterator[Receipt]:
    executed.append("receipts")
    yield Receipt(1)


@tracer.tool
def archive():
    executed.append("archive")
    yield {}["page"]


@tracer.tool
async def pages(count):
    executed.append("pages")
    for page in range(count):
        yield page


def agent(question):
    async def asynchronous():
        return await find(7), [page async for page in pages(2)], await asyncio.to_thread(refund, 8)

    seen = [refund(7), raw(7), notify(), *receipts(), *asyncio.run(asynchronous())]
    try:
        refund(13)
    except Declined as error:
        seen.append(str(error))
    try:
        list(archive())
    except KeyError as error:
        seen.append(str(error))
    return repr(seen)


@pytest.fixture(autouse=True)
def nothing_is_executed():
    executed.clear()
    yield
    assert executed == []


def captured():
    tracer.reset()
    answer = tracer.instrument(agent)("Hi")
    calls = tracer.get_run().tool_calls
    return calls, (answer, [(call.name, call.arguments, call.result, call.error) for call in calls])


def refunded(order, **fields):
    return ToolUse("refund", {"order": order}, **{"result": {"order": order}, "succeeded": True, **fields})


def test_a_replayed_run_is_the_recorded_one_with_its_types_and_failures():
    calls, recorded = captured()
    assert len(executed) == 9
    executed.clear()
    with Replay(calls) as replay:
        assert captured()[1] == recorded
    assert replay.errors == []


def test_calls_match_by_arguments_in_any_order_and_defaults_do_not_count():
    with Replay([refunded(1), ToolUse("refund", {"order": 2, "note": "none"}, {"order": 2}), refunded(3)]):
        assert [refund(3, "none"), refund(order=2), refund(1)] == [Receipt(3), Receipt(2), Receipt(1)]


@pytest.mark.parametrize(
    "calls",
    [
        [],
        [refunded(2)],
        [ToolUse("refund", succeeded=True)],
        [refunded(1, result=None, succeeded=None)],
        [refunded(1, result="<Receipt>")],
    ],
    ids=["none", "other arguments", "no content", "no result", "unreadable result"],
)
def test_a_call_without_a_recording_is_remembered_though_the_agent_catches_it(calls):
    with Replay(calls) as replay, pytest.raises(NotRecorded):
        refund(1)
    assert ["refund" in error for error in replay.errors] == [True]


def test_a_recording_answers_once_and_a_block_is_never_entered():
    with Replay([refunded(1), refunded(2)]) as replay:
        refund(1)
        with pytest.raises(NotRecorded, match="no recording left"):
            refund(1)
        with pytest.raises(NotRecorded, match="with block"), tracer.tool("refund", arguments={"order": 2}):
            executed.append("block")
    assert len(replay.errors) == 2


@pytest.mark.parametrize("error", ["upstream said no", "vendor.Unheard: no", "SystemExit: 1"])
def test_a_failure_of_no_known_type_is_raised_as_an_ordinary_exception(error):
    with Replay([refunded(1, result=None, error=error)]) as replay, pytest.raises(Exception) as raised:
        refund(1)
    assert (str(raised.value), replay.errors) == (error.rpartition(": ")[2], [])


def test_a_thread_without_the_context_is_answered_only_when_its_case_is_certain():
    with ThreadPoolExecutor(1) as pool, Replay([refunded(1)]) as first:
        assert pool.submit(refund, 1).result() == Receipt(1)
        with Replay([refunded(2), refunded(3)]) as second:
            assert pool.submit(copy_context().run, refund, 2).result() == Receipt(2)
            assert isinstance(pool.submit(refund, 3).exception(), NotRecorded)
    assert (len(first.errors), len(second.errors)) == (1, 1)


def test_work_that_outlives_its_case_executes_nothing(monkeypatch):
    with Replay([]):
        inherited = copy_context()
    with pytest.raises(NotRecorded):
        inherited.run(refund, 1)
    assert (refund(1), executed.pop()) == (Receipt(1), "refund")
    monkeypatch.setattr(Replay, "_only", False)
    monkeypatch.setenv("TRACEGRADE_REPLAYING", "")  # so that it is unset again afterwards
    Replay.forbid_execution()
    with pytest.raises(NotRecorded):
        refund(1)

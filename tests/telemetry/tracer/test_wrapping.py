import asyncio
import functools
import gc
import inspect
import logging

import pytest
from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode


@pytest.fixture(autouse=True)
def nothing_logged(caplog):
    yield
    assert [each.getMessage() for each in caplog.get_records("call") if each.levelno >= logging.WARNING] == []
    assert trace.get_current_span() is trace.INVALID_SPAN


def answer(app, name):
    return app.content(f"invoke_agent {name}", "output.messages")[0]["parts"][0]["content"]


def test_spans_and_metrics_follow_the_conventions(app):
    tracer = app.tracer

    @tracer.tool
    def find_order(id, *, full=False):
        return {"ships": "today"}

    @tracer.retrieval("faq")
    def search(query):
        return ["Orders ship daily.", {"id": "d2", "score": 0.5, "page_content": "Returns are free."}]

    @tracer.agent(name="support")
    def support(user_id, question):
        search(question)
        with tracer.model_call("gpt-4o-mini", provider="openai", input=question) as call:
            call.set_usage(input_tokens=900, output_tokens=40, cache_read_tokens=512, response_model="gpt-4o-mini-1")
        return find_order(7, full=True)["ships"]

    with tracer.scope(conversation_id="c1", tags=["a"]), tracer.scope(case_id="golden-1", tags=["b", "a"]):
        assert support("u1", "Where?") == "today"

    assert dict(app.spans["execute_tool find_order"].attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "find_order",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.arguments": '{"id":7,"full":true}',
        "gen_ai.tool.call.result": '{"ships":"today"}',
        "gen_ai.conversation.id": "c1",
        "tracegrade.case.id": "golden-1",
        "tracegrade.tags": ("a", "b"),
    }
    assert app.content("invoke_agent support", "input.messages") == [
        {"role": "user", "parts": [{"type": "text", "content": "Where?"}]}
    ]
    assert app.content("retrieval faq", "retrieval.documents") == [
        {"content": "Orders ship daily."},
        {"id": "d2", "score": 0.5, "content": "Returns are free."},
    ]
    chat = app.spans["chat gpt-4o-mini"]
    assert (chat.kind, chat.attributes["gen_ai.usage.cache_read.input_tokens"]) == (SpanKind.CLIENT, 512)
    assert {app.parent_of(name) for name in app.spans} == {None, "invoke_agent support"}

    metrics = app.reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    points = {metric.name: metric.data.data_points for metric in metrics}
    totals = {name: points.pop(name)[0].value for name in list(points) if ".usage." in name}
    assert totals == {
        "gen_ai.client.inference.usage.input_tokens": 900,
        "gen_ai.client.inference.usage.output_tokens": 40,
        "gen_ai.client.inference.usage.cache_read.input_tokens": 512,
    }
    assert {name: (len(found), found[0].explicit_bounds[-1]) for name, found in points.items()} == {
        "gen_ai.invoke_agent.duration": (1, 409.6),
        "gen_ai.execute_tool.duration": (1, 81.92),
        "gen_ai.retrieval.duration": (1, 81.92),
        "gen_ai.client.inference.duration": (1, 81.92),
        "gen_ai.client.inference.operation.input_tokens": (1, 4**13),
        "gen_ai.client.inference.operation.output_tokens": (1, 4**13),
    }
    assert "gen_ai.conversation.id" not in points["gen_ai.invoke_agent.duration"][0].attributes


def plain(order: int, note: str = "") -> str:
    """Documented."""


async def coroutine(order: int) -> str: ...


def generator(order: int):
    yield


async def async_generator(order: int):
    yield


@pytest.mark.parametrize("fn", [plain, coroutine, generator, async_generator])
def test_a_wrapper_looks_like_its_function(app, fn):
    def looks(each):
        sorts = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        return each.__name__, each.__doc__, inspect.signature(each), each.__annotations__, [s(each) for s in sorts]

    for decorate in (app.tracer.tool, app.tracer.tool("named"), app.tracer.agent(), app.tracer.instrument):
        assert looks(decorate(fn)) == looks(fn)


def test_methods_partials_and_callable_objects(app):
    class Shop:
        @app.tracer.tool
        def method(self, ctx, *rest, **extra): ...

        @app.tracer.tool
        @staticmethod
        def static(x): ...

        async def __call__(self, question):
            return "called"

    Shop().method("secret", 1, 2, k=3)
    Shop().static(1)
    app.tracer.tool(functools.partial(plain, 1))("n")
    assert asyncio.run(app.tracer.agent(Shop())("q")) == "called"
    assert app.content("execute_tool method", "tool.call.arguments") == {"rest": [1, 2], "k": 3}
    assert app.content("execute_tool static", "tool.call.arguments") == {"x": 1}
    assert app.content("execute_tool plain", "tool.call.arguments") == {"note": "n"}
    assert answer(app, "Shop") == "called"


def test_a_lambda_around_a_coroutine_lasts_until_it_is_awaited(app):
    async def work(question):
        async with app.tracer.tool("inner"):
            return "done"

    assert asyncio.run(app.tracer.agent("outer")(lambda question: work(question))("q")) == "done"
    assert (app.parent_of("execute_tool inner"), answer(app, "outer")) == ("invoke_agent outer", "done")


def test_the_same_exception_comes_out(app):
    error = KeyError("gone")

    @app.tracer.tool
    def broken():
        raise error

    with pytest.raises(KeyError) as raised:
        broken()
    span = app.spans["execute_tool broken"]
    assert raised.value is error
    assert (span.status.status_code, span.status.description) == (StatusCode.ERROR, "KeyError: 'gone'")
    assert span.attributes["error.type"] == "KeyError"


def test_a_generator_passes_on_send_throw_and_return_and_keeps_its_span_to_itself(app):
    @app.tracer.agent
    def talk(question):
        heard = yield "a"
        with app.tracer.tool("across_a_yield"):
            try:
                yield heard
            except ValueError:
                yield "c"
        return "whole"

    stream = talk("q")
    assert next(stream) == "a"
    assert stream.send("b") == "b"
    with app.tracer.tool("consumer"):
        assert stream.throw(ValueError()) == "c"
    with pytest.raises(StopIteration, match="whole"):
        next(stream)
    assert app.parent_of("execute_tool across_a_yield") == "invoke_agent talk"
    assert app.parent_of("execute_tool consumer") is None
    assert answer(app, "talk") == "whole"


@pytest.mark.parametrize("close", [lambda streams: streams[0].close(), list.clear])
def test_a_generator_closed_early_cleans_up_inside_its_span(app, close):
    @app.tracer.agent
    def talk(question):
        try:
            with app.tracer.tool("open"):
                yield from "abc"
        finally:
            with app.tracer.tool("cleanup"):
                pass

    streams = [talk("q")]
    assert next(streams[0]) + next(streams[0]) == "ab"
    close(streams)
    gc.collect()
    assert app.parent_of("execute_tool cleanup") == "invoke_agent talk"
    assert (app.spans["invoke_agent talk"].status.status_code, answer(app, "talk")) == (StatusCode.UNSET, "ab")


def streaming_agent(app):
    @app.tracer.agent
    async def talk(question):
        try:
            with app.tracer.scope(tags=["inner"]), app.tracer.tool("open"):
                for letter in question:
                    await asyncio.sleep(60 if letter == "z" else 0)
                    yield letter
        finally:
            await asyncio.sleep(0)
            with app.tracer.tool("cleanup"):
                pass

    return talk


@pytest.mark.parametrize("ending", ["exhausted", "closed", "left to the loop"])
def test_an_async_generator_resumed_in_other_tasks(app, ending):
    stream = streaming_agent(app)("ab")

    async def take():
        return await anext(stream, None)

    async def main():
        assert [await asyncio.create_task(take()) for _ in "ab"] == ["a", "b"]
        if ending != "left to the loop":
            await (stream.aclose() if ending == "closed" else take())
        assert trace.get_current_span() is trace.INVALID_SPAN

    asyncio.run(main())
    assert app.parent_of("execute_tool cleanup") == "invoke_agent talk"
    assert (app.spans["invoke_agent talk"].status.status_code, answer(app, "talk")) == (StatusCode.UNSET, "ab")


def test_cancelling_ends_the_spans_as_failed(app):
    @app.tracer.agent
    async def outer(question):
        return [letter async for letter in streaming_agent(app)(question)]

    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(outer("az"), 0.02))
    failed = {name for name, span in app.spans.items() if span.attributes.get("error.type") == "CancelledError"}
    assert failed == {"invoke_agent outer", "invoke_agent talk", "execute_tool open"}

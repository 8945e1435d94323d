"""One conversation in every API's shape."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracegrade.dialects.shapes.messages import read_messages
from tracegrade.dialects.shapes.model import Message, ToolReply
from tracegrade.dialects.shapes.responses import read_usage
from tracegrade.dialects.shapes.tools import read_arguments, read_message_result, read_result
from tracegrade.dialects.values import decode

ARGUMENTS = {"id": 7}
CONVERSATIONS = {
    "openai chat": {
        "messages": [
            {"role": "user", "content": "Where?"},
            {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": '{"id":7}'}}]},
            {"role": "tool", "tool_call_id": "c", "content": "Leeds"},
        ]
    },
    "openai responses": {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Where?"}]},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": '{"id":7}'},
            {"type": "function_call_output", "call_id": "c", "output": "Leeds"},
        ]
    },
    "anthropic": [
        {"role": "user", "content": "Where?"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm"},
                {"type": "tool_use", "id": "c", "name": "find", "input": ARGUMENTS},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "Leeds"}]}],
        },
    ],
    "gemini": {
        "contents": [
            {"role": "user", "parts": [{"text": "Where?"}]},
            {
                "role": "model",
                "parts": [
                    {"text": "Hm", "thought": True},
                    {"functionCall": {"id": "c", "name": "find", "args": ARGUMENTS}},
                ],
            },
            {"role": "user", "parts": [{"functionResponse": {"id": "c", "response": {"result": "Leeds"}}}]},
        ]
    },
    "bedrock": [
        {"role": "user", "content": [{"text": "Where?"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "find", "input": ARGUMENTS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "Leeds"}]}}]},
    ],
    "langchain": [
        [
            ["human", "Where?"],
            {
                "lc": 1,
                "id": ["AIMessage"],
                "kwargs": {"content": "", "tool_calls": [{"id": "c", "name": "find", "args": ARGUMENTS}]},
            },
            {"type": "tool", "data": {"content": "Leeds", "tool_call_id": "c"}},
        ]
    ],
}


@pytest.mark.parametrize("shape", CONVERSATIONS)
def test_a_conversation(shape):
    question, asking, told = read_messages(CONVERSATIONS[shape], "user")
    [request], [reply] = asking.requests, told.replies
    assert (question.role, question.text, asking.text or None) == ("user", "Where?", None)
    assert (request.name, request.call_id, read_arguments(request.arguments)) == ("find", "c", ARGUMENTS)
    assert (reply.call_id, read_message_result(reply, Message("tool")).value) == ("c", "Leeds")


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 30}},
        {"input_tokens": 100, "output_tokens": 9, "input_tokens_details": {"cached_tokens": 30}},
        {"input_tokens": 70, "output_tokens": 9, "cache_read_input_tokens": 30},
        {"inputTokens": 70, "outputTokens": 9, "cacheReadInputTokens": 30, "totalTokens": 109},
        {"promptTokenCount": 100, "candidatesTokenCount": 5, "thoughtsTokenCount": 4, "cachedContentTokenCount": 30},
        {"input": 70, "output": 5, "input_cache_read": 30, "output_reasoning": 4, "total": 109},
    ],
)
def test_usage(usage):
    tokens = read_usage(usage)
    assert (tokens.input, tokens.output, tokens.cache_read) == (100, 9, 30)


@pytest.mark.parametrize(
    "value",
    [
        {"output": 3},
        {"result": 3},
        {"type": "text", "size": 1},
        [{"text": "a", "score": 1}],
        [],
        "007",
        "1.50",
        "[draft] x",
    ],
)
def test_a_tools_own_data_is_not_unwrapped(value):
    assert read_result(ToolReply(None, value), Message("tool")).value == value


@pytest.mark.parametrize(
    ("recorded", "data"),
    [
        ("{'a': None, 'b': (1, True)}", {"a": None, "b": [1, True]}),
        ('{"a": NaN, "b": "\\ud83d"}', {"a": "NaN", "b": "?"}),
        ("[__import__('os')]", "[__import__('os')]"),
        ("[" * 500 + "]" * 500, "[" * 500 + "]" * 500),
        ("[" * 100_000, "[" * 100_000),
    ],
    ids=["literal", "not quite JSON", "code", "deep", "unclosed"],
)
def test_decoding(recorded, data):
    assert decode(recorded) == data


TEXTS = st.lists(st.sampled_from(["a", "'", '"', "\\", "\n", "None", "é", "\x00", "/", "u0041"]), max_size=4).map(
    "".join
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
)


@settings(max_examples=500)
@given(DATA)
def test_any_python_literal_reads_back(data):
    assert decode(repr({"key": data})) == {"key": data}

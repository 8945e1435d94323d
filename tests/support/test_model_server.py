import json
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import jsonschema
import openai
import pytest

from tests.support.model_server import DEFAULT_TEXT, Call, ModelServer, Reply, Usage

TEXT = "Let me look that order up for you. 🍵"
ARGUMENTS = {"order_id": "A-1042", "verbose": True}
REPLY = Reply(TEXT, [Call("get_order", ARGUMENTS)], Usage(900, 50, cache_read_tokens=600, reasoning_tokens=30))
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def client(server):
    return openai.OpenAI(base_url=server.openai_url, api_key="test", max_retries=0)


def post(server, path, body):
    with urlopen(Request(server.url + path, json.dumps(body).encode())) as response:
        return json.load(response)


@pytest.mark.parametrize("streamed", [False, True])
def test_the_openai_sdk_reads_chat(streamed):
    with ModelServer([REPLY]) as server:
        chat = client(server).chat.completions
        if streamed:
            with chat.stream(**ASK, stream_options={"include_usage": True}) as stream:
                answer = stream.get_final_completion()
        else:
            answer = chat.create(**ASK)
    message = answer.choices[0].message
    assert (message.content, json.loads(message.tool_calls[0].function.arguments)) == (TEXT, ARGUMENTS)
    assert (answer.usage.prompt_tokens, answer.usage.prompt_tokens_details.cached_tokens) == (900, 600)
    assert [(r.model, r.streamed, r.usage) for r in server.ledger] == [("m", streamed, REPLY.usage)]


def test_the_openai_sdk_reads_streamed_responses():
    with ModelServer([REPLY]) as server, client(server).responses.stream(model="m", input="Hi") as stream:
        answer = stream.get_final_response()
    assert (answer.output_text, json.loads(answer.output[1].arguments)) == (TEXT, ARGUMENTS)
    assert answer.usage.output_tokens_details.reasoning_tokens == 30


def test_each_provider_splits_usage_its_own_way():
    with ModelServer(lambda _: REPLY) as server:
        assert post(server, "/v1/messages", ASK)["usage"]["input_tokens"] == 300
        assert post(server, "/model/a.b%3A0/converse", {})["usage"]["inputTokens"] == 300
        assert post(server, "/v1beta/models/g:generateContent", {})["usageMetadata"]["candidatesTokenCount"] == 20
    assert [request.model for request in server.ledger] == ["m", "a.b:0", "g"]


def test_errors_headers_delays_and_the_end_of_a_script():
    with ModelServer([Reply(status=429, headers={"Retry-After": 7}, delay=0.05), None]) as server:
        started = time.monotonic()
        with pytest.raises(HTTPError) as refusal:
            post(server, "/v1/chat/completions", ASK)
        assert time.monotonic() - started >= 0.04
        assert (refusal.value.code, refusal.value.headers["Retry-After"]) == (429, "7")
        assert post(server, "/v1/messages", ASK)["content"][0]["text"] == DEFAULT_TEXT
        with pytest.raises(openai.BadRequestError, match="run out"):
            client(server).chat.completions.create(**ASK)
    assert [request.usage for request in server.ledger] == [None, Usage(), None]


def test_a_request_for_a_schema_gets_a_pass():
    schema = {
        "type": "object",
        "properties": {
            "verdict": {"enum": ["fail", "pass"]},
            "score": {"type": "integer", "maximum": 5},
            "claims": {"type": "array", "items": {"$ref": "#/$defs/flag"}},
        },
        "$defs": {"flag": {"type": "boolean"}},
    }
    wanted = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema}}
    with ModelServer() as server:
        answer = json.loads(
            client(server).chat.completions.create(**ASK, response_format=wanted).choices[0].message.content
        )
    jsonschema.validate(answer, schema)
    assert answer == {"verdict": "pass", "score": 5, "claims": [True]}


def test_a_body_sent_in_chunks_is_read_whole():
    body = json.dumps(ASK).encode()
    with ModelServer() as server:
        urlopen(Request(f"{server.openai_url}/chat/completions", iter([body[:9], body[9:]]))).close()
    assert server.ledger[0].body == ASK

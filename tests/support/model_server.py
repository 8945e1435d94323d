"""A loopback stand-in for paid models: OpenAI chat and Responses, Anthropic, Gemini and Bedrock Converse.

    script = [Reply(tool_calls=[Call("get_order", {"id": 7})]), Reply(status=429, headers={"Retry-After": "1"}), "Done"]
    with ModelServer(script) as server:
        OpenAI(base_url=server.openai_url, api_key="test")...  # other SDKs take server.url; subprocesses, server.env
    assert server.ledger[0].usage.input_tokens == 100

A script is a list of replies, or a function from a Request to one. A string stands for Reply(text). Without a
script, or on None, the answer is plain text, or a passing verdict when the request asks for JSON.
"""

import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.model_protocols import PROTOCOLS, error_body

DEFAULT_TEXT = "This is the model's answer."


@dataclass(frozen=True)
class Usage:
    """Input includes cache reads and writes, and output includes reasoning, however a protocol splits them."""

    input_tokens: int = 100
    output_tokens: int = 20
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0  # only Anthropic and Bedrock report these
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)  # text is sent as it is, which only OpenAI can do
    id: str | None = None  # unique by default


@dataclass(frozen=True)
class Reply:
    text: str | None = None  # the error's message when the status is not 200
    tool_calls: list[Call] = field(default_factory=list)
    usage: Usage | None = Usage()
    model: str | None = None  # the requested one by default
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    thinking: str | None = None


@dataclass
class Request:
    """One line of the ledger. Header names are in lower case."""

    number: int
    protocol: str
    path: str
    headers: dict
    body: dict
    reply: Reply | None = None

    @property
    def model(self):
        return self.body.get("model") or unquote(self.path.split("/model")[-1].split("/")[1].split(":")[0])

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or "stream" in self.path.rsplit("/", 1)[-1]

    @property
    def text(self):
        """The whole body as text, to search for a phrase."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def usage(self):
        """What the server reported: None for an error, or for a chat stream that did not ask for it."""
        asked = (
            self.protocol != "chat" or not self.streamed or (self.body.get("stream_options") or {}).get("include_usage")
        )
        return self.reply.usage if self.reply and self.reply.status == 200 and asked else None


class ModelServer:
    def __init__(self, script=None):
        self.script = script
        self.ledger = []
        self._lock = threading.Lock()
        self._closing = threading.Event()

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        """May be replaced while the server runs. A list that has run out answers 400."""
        if isinstance(script, list | tuple):
            replies = iter(script)
            self._script = lambda _: next(replies, Reply("The script has run out.", status=400))
        else:
            self._script = script or (lambda _: None)

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": "test-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test-key",
        }

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, protocol, path, headers, body):
        with self._lock:
            request = Request(len(self.ledger) + 1, protocol, path, headers, body)
            self.ledger.append(request)
        reply = self.script(request)
        if reply is None:
            reply = default_reply(body)
        elif isinstance(reply, str):
            reply = Reply(reply)
        calls = [replace(c, id=c.id or f"call_{request.number}_{i}") for i, c in enumerate(reply.tool_calls)]
        request.reply = replace(reply, tool_calls=calls, model=reply.model or request.model)
        self._closing.wait(reply.delay)
        return request


def read_body(handler):
    """Java and Node clients send a body in chunks, with no length."""
    if handler.headers.get("Transfer-Encoding") != "chunked":
        return handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
    chunks = []
    while size := int(handler.rfile.readline(), 16):
        chunks.append(handler.rfile.read(size + 2)[:-2])
    handler.rfile.readline()
    return b"".join(chunks)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = read_body(self)
        path = self.path.split("?")[0]
        protocol = next((p for p in PROTOCOLS if path.endswith(p.endings)), None)
        if protocol is None:
            return self.send_error(404)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = self.server.owner._answer(protocol.name, path, headers, json.loads(body))
        reply = request.reply
        if reply.status == 200 and request.streamed:
            return self._send(reply, protocol.stream_type, b"".join(protocol.stream(request)))
        answer = protocol.whole(request) if reply.status == 200 else error_body(reply)
        return self._send(reply, "application/json", json.dumps(answer).encode())

    def _send(self, reply, content_type, payload):
        self.send_response(reply.status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(payload), **reply.headers}.items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:  # the client gave up during a delay
            self.close_connection = True

    def log_message(self, *_):
        pass


def default_reply(body):
    """Plain text, or a pass in whichever way the request asks for structured output."""
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and (name := choice.get("function", choice).get("name")):
        tool = next(t for t in (t.get("function", t) for t in body["tools"]) if t["name"] == name)
        return Reply(tool_calls=[Call(name, passing_instance(tool.get("parameters") or tool["input_schema"]))])
    wanted = body.get("response_format") or body.get("output_format") or {}
    for section in ("text", "output_config"):
        wanted = (body.get(section) or {}).get("format") or wanted
    gemini = body.get("generationConfig") or {}
    schema = wanted.get("json_schema", wanted).get("schema") or gemini.get("responseJsonSchema")
    if schema or wanted.get("type") == "json_object":
        return Reply(
            json.dumps(passing_instance(schema) if schema else {"passed": True, "score": 1, "reason": "Fine."})
        )
    return Reply(DEFAULT_TEXT)


def passing_instance(schema, root=None):
    """An instance of a JSON schema with true flags, top scores and the most approving choice."""
    root = root or schema
    if "$ref" in schema:
        _, section, name = schema["$ref"].split("/")
        return passing_instance(root[section][name], root)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return passing_instance(options[0], root)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        if all(isinstance(choice, int | float) for choice in choices):
            return max(choices)
        approving = {"pass", "passed", "yes", "true", "correct", "supported"}
        return next((choice for choice in choices if str(choice).lower() in approving), choices[0])
    kind = schema.get("type", "object")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {name: passing_instance(part, root) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        return [passing_instance(schema.get("items", {}), root)] * schema.get("minItems", 1)
    top = schema.get("maximum", max(1, schema.get("minimum", 1)))
    return {"boolean": True, "integer": top, "number": top, "string": "The answer meets the criteria."}.get(kind)

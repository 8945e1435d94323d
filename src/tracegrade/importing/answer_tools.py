"""The tools through which a model hands over its answer. They are the answer, not calls."""

from functools import lru_cache

from tracegrade.dialects.instructions import tools_recorded_on, tools_requested_by
from tracegrade.dialects.shapes.model import ToolRequest
from tracegrade.dialects.shapes.tools import read_arguments
from tracegrade.dialects.values import to_json
from tracegrade.importing.scope import Scope
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import is_frameworks_message, requests_in, this_turn
from tracegrade.model.patterns import pattern

_NAMES = pattern(
    r"final_(answer|result|output|response)(_\w+)?|FinalAnswer|submit_final_\w+|set_model_response|attempt_completion"
    r"|(generate|format)_(structured_)?response|structured_?output|StructuredOutput|json_tool_call|json|__mirascope_\w+__"
)
_SPEAKS = pattern(
    r"((submit|send|give|provide|return|deliver)_)?(answer|response)|(respond|reply|answer)(_to)?(_(user|customer))?"
    r"|finish|done|task_complete"
)
"""These may also be tools like any other, so they count only as the last word."""
_CLASS_NAME = pattern(
    r"(?!(Add|Ask|Book|Cancel|Create|Delete|Get|Make|Request|Run|Search|Send|Set|To|Transfer|Update|Write)[A-Z])"
    r"([A-Z][a-z0-9]+)+"
)
_ACKNOWLEDGED = pattern("Returning structured response|Final result processed|Successfully validated")
_TEXT_KEYS = {"answer", "response", "result", "final_answer", "output", "message", "text"}


@lru_cache(maxsize=1024)
def is_answer_tool(name: str) -> bool:
    return _NAMES.fullmatch(name) is not None


def answer_request(scope: Scope, last: Node) -> ToolRequest | None:
    """The request in the run's last reply, if any, that holds the answer."""
    for request in requests_in(last.op.reply()):
        if is_answer_tool(request.name) or _is_schema(scope, last, request) or _is_last_word(scope, last, request):
            return request
    return None


def _is_last_word(scope: Scope, last: Node, request: ToolRequest) -> bool:
    """Whether the run ended in good order on this request alone, and its name is not that of an action."""
    if scope.broken or len(requests_in(last.op.reply())) > 1 or any(node.op.paused for node in scope.nodes):
        return False
    if not read_arguments(request.arguments) or any(node.op.tool_name == request.name for node in scope.tools):
        return False
    if _SPEAKS.fullmatch(request.name):
        return True
    others = [tool.name for tool in tools_recorded_on(last.op) or tools_requested_by(last.op)]
    others = [name for name in others if name != request.name]
    stands_out = bool(_CLASS_NAME.fullmatch(request.name)) and not any(name[:1].isupper() for name in others)
    return stands_out and any(node.op.kind in WRAPPERS for node in last.lineage())


def _is_schema(scope: Scope, last: Node, request: ToolRequest) -> bool:
    """Structured output is often a tool that is named after the class."""
    offered = tools_recorded_on(last.op) or tools_requested_by(last.op)
    if any(tool.name == request.name and "StructuredOutputTool" in (tool.description or "") for tool in offered):
        return True
    around = [node.op for node in last.lineage() if node.op.kind in WRAPPERS]
    ran = [node.op for node in scope.tools if node.op.tool_name == request.name]
    if any(_ACKNOWLEDGED.search(place) for op in around + ran for place in op.outputs if type(place) is str):
        return True
    turn = this_turn(last.op.prompt())
    results = [reply.value for message in turn for reply in message.replies]
    was_corrected = bool(results) and all(type(result) is str and is_frameworks_message(result) for result in results)
    if was_corrected and not ran and {asked.name for asked in requests_in(turn)} == {request.name}:
        return True
    choice = last.op.request().get("tool_choice")
    return not ran and len(offered) == 1 and type(choice) is dict and request.name in to_json(choice)


def answer_in(request: ToolRequest) -> str | None:
    arguments = read_arguments(request.arguments)
    if (
        type(arguments) is dict
        and len(arguments) == 1
        and arguments.keys() <= _TEXT_KEYS
        and ("answer" in request.name.lower() + "".join(arguments) or _SPEAKS.fullmatch(request.name))
    ):
        [arguments] = arguments.values()
    return arguments if arguments is None or type(arguments) is str else to_json(arguments)

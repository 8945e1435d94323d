"""A run's question and answer, from the spans that wrap its calls or else from the calls themselves."""

import re

from msgspec import Struct

from tracegrade.dialects import Operation
from tracegrade.dialects.shapes.messages import texts_in
from tracegrade.dialects.shapes.model import Message
from tracegrade.dialects.values import decode, to_json
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import awaits_tools, final_text, this_turn, user_text

_REACT_ANSWER = re.compile(r"^(Final )?Answer:\s*", re.MULTILINE)


class Ending(Struct):
    output: str | None = None
    error: str | None = None
    unfinished: bool = False
    differs: bool = False
    """The application's answer is not the model's last reply."""


def wrappers_of(node: Node, roots: list[Node]) -> list[Operation]:
    """The agents, workflows and steps around a node, outermost first, up to its run's own span."""
    found = []
    above: Node | None = node
    while above is not None:
        if above.op.kind in WRAPPERS:
            found.append(above.op)
        above = None if above in roots else above.parent
    return found[::-1]


def read_question(wrappers: list[Operation], prompt: list[Message]) -> str | None:
    """The application's record comes first, because a prompt may wrap the question in a template."""
    prompted = user_text(prompt)
    for op in wrappers:
        if not op.inputs:
            continue
        text = user_text(op.prompt())
        if text and (op.kind == "agent" or op is wrappers[0] or prompted is None or text in prompted):
            return text
        if text is None and not op.prompt() and (guess := _guess_question(op, prompted)):
            return guess
    return prompted


def _guess_question(op: Operation, prompted: str | None) -> str | None:
    """Among parameters with unknown names: the sentence that the model was sent, or else the only sentence."""
    texts = [text for place in op.inputs for text in texts_in(op.data(place))]
    sentences = [text for text in texts if " " in text or text == prompted]
    if prompted is None:
        return sentences[0] if len(sentences) == 1 else None
    return next((text for text in sentences if text in prompted), None)


def wants_tools(op: Operation) -> bool:
    if awaits_tools(op.reply()):
        return True
    reason = (op.finish_reason or "").lower()
    return "tool" in reason or "function" in reason


def read_ending(wrappers: list[Operation], calls: list[Operation]) -> Ending:
    """`calls` are the run's own model calls, and `wrappers` enclose the last of them."""
    last = calls[-1] if calls else None
    said = final_text(last.reply()) if last and not last.error else None
    if said and said.startswith("Thought:") and (parsed := _REACT_ANSWER.search(said)):
        said = said[parsed.end() :]
    for op in wrappers:
        if op.error:
            return Ending(error=op.error)
        if (answer := _wrapped_answer(op, said, calls)) is not None:
            return Ending(answer, differs=bool(said) and not _agree(answer, said or ""))
    if last is None:
        return Ending()
    if last.error:
        return Ending(error=last.error)
    if wants_tools(last):
        return Ending(unfinished=True)
    if said is None and _is_silent(last):
        return Ending("")
    return Ending(said)


def _wrapped_answer(op: Operation, said: str | None, calls: list[Operation]) -> str | None:
    if not op.outputs:
        return None
    text = final_text(op.reply())
    if said is None:
        if text is None and not op.reply() and calls and awaits_tools(calls[-1].reply()):
            return _structured_answer(op, calls[-1])
        if text and any(text == message.text for call in calls[:-1] for message in call.reply()):
            return None if calls[-1].error else text  # left over from before the failure
        return None if not text and calls and (calls[-1].error or wants_tools(calls[-1])) else text
    if text is None or text.strip() == said.strip():
        return None if text is None else said
    if said.startswith("{") and any(op.data(place) == decode(said) for place in op.outputs):
        return said  # structured output, one of whose fields looked like an envelope's
    if text == user_text(op.prompt()) or any(said in texts_in(op.data(place), 2) for place in op.outputs[:1]):
        return said  # the field that looked like the answer is not it
    if text.endswith(said) and text.startswith(_texts_of_steps(calls[-1])):
        return said  # every step's text, run together
    return text or None


def _agree(answer: str, said: str) -> bool:
    one, other = ("".join(filter(str.isalnum, text)) for text in (answer, said)) if answer is not said else ("", "")
    return one in other or other in one


def _texts_of_steps(last: Operation) -> tuple[str, ...]:
    turn = this_turn(last.prompt())
    texts = [message.text for message in turn] + [reply.value for message in turn for reply in message.replies]
    return tuple(text for text in texts if text and type(text) is str)


def _structured_answer(op: Operation, last: Operation) -> str | None:
    """Structured output often comes as the arguments of a last tool call."""
    arguments = decode(last.reply()[-1].requests[-1].arguments)
    for data in map(op.data, op.outputs) if arguments else ():
        if data == arguments or (type(data) is dict and arguments in data.values()):
            return to_json(arguments)
    return None


def _is_silent(op: Operation) -> bool:
    """Whether content was being recorded and the model's message held nothing."""
    reply = op.reply()
    return bool(reply) and not reply[-1].withheld and not op.gaps and user_text(op.prompt()) is not None

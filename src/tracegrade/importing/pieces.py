"""A tool loop with no parent span leaves one trace per call. These pieces are joined through their call ids."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from msgspec import Struct

from tracegrade.dialects.shapes.model import ToolRequest
from tracegrade.importing.scope import Scope
from tracegrade.importing.tool_calls import request_signature, span_signature
from tracegrade.importing.turns import awaits_tools, latest_exchange, user_text
from tracegrade.model.digest import digest

MAX_PAUSE_NS = 3600 * 10**9
"""A loop that has waited this long for its next piece is closed as unfinished."""

T = TypeVar("T")


class Piece(Struct, array_like=True, gc=False):
    """How a trace fits between others. Keys are call ids, then names with arguments for producers without ids."""

    start_ns: int
    question: str | None
    """The digest of the user's message."""
    continues: list[str]
    awaits: list[str]
    is_tool: bool = False


def _keys(requests: list[ToolRequest]) -> list[str]:
    ids = [request.call_id for request in requests if request.call_id]
    return ids + [f"={digest(request_signature(request))}" for request in requests]


def piece_of(scope: Scope) -> Piece | None:
    """None for a run that is whole as it stands."""
    if scope.roots[0].op.kind == "agent" or not (scope.calls or scope.tools):
        return None
    start_ns = scope.roots[0].op.span.start_ns
    if not scope.calls:
        op = scope.tools[0].op
        return Piece(start_ns, None, [op.call_id or f"={digest(span_signature(op))}"], [], is_tool=True)
    main = scope.main_calls or scope.calls
    prompt, reply = main[0].op.prompt(), main[-1].op.reply()
    requests, replies = latest_exchange(prompt)
    continues = [reply.call_id for reply in replies if reply.call_id] or _keys(requests)
    awaits = _keys(reply[-1].requests) if awaits_tools(reply) else continues if main[-1].op.error else []
    if not (continues or awaits):
        return None
    question = user_text(prompt)
    return Piece(start_ns, question and digest(question), continues, awaits)


class _Loop(Generic[T]):
    def __init__(self, question: str | None) -> None:
        self.question = question
        self.members: list[T] = []
        self.awaits: list[str] = []
        self.latest_ns = 0


def join_pieces(pieces: Iterable[tuple[Piece, T]]) -> Iterator[list[T]]:
    """Group pieces that come in order of starting. Only loops that are still open stay in memory."""
    open_loops: OrderedDict[_Loop[T], None] = OrderedDict()
    waiting: dict[str, dict[_Loop[T], None]] = {}

    def withdraw(loop: _Loop[T]) -> None:
        open_loops.pop(loop, None)
        for key in set(loop.awaits):
            del waiting[key][loop]
            if not waiting[key]:
                del waiting[key]

    for piece, member in pieces:
        while open_loops and (oldest := next(iter(open_loops))).latest_ns < piece.start_ns - MAX_PAUSE_NS:
            withdraw(oldest)
            yield oldest.members
        candidates = (loop for key in piece.continues for loop in reversed(waiting.get(key, {})))
        fitting = (c for c in candidates if c.question == piece.question or None in (c.question, piece.question))
        loop = next(fitting, None) or _Loop(piece.question)
        loop.members.append(member)
        if piece.is_tool and len(loop.members) > 1:
            continue
        withdraw(loop)
        loop.awaits, loop.latest_ns = piece.awaits, piece.start_ns
        if not loop.awaits:
            yield loop.members
            continue
        open_loops[loop] = None
        for key in loop.awaits:
            waiting.setdefault(key, {})[loop] = None
    for loop in open_loops:
        yield loop.members

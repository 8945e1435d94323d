"""The operations of one run to its record."""

from itertools import takewhile

from tracegrade.dialects import STANDARD_CAPTURE_HINT
from tracegrade.dialects.shapes.tools import read_documents
from tracegrade.dialects.values import decode
from tracegrade.importing.answer_tools import answer_in, answer_request
from tracegrade.importing.content import Ending, read_ending, read_question, wrappers_of
from tracegrade.importing.cuts import withhold_cut_text
from tracegrade.importing.draft import Draft
from tracegrade.importing.failures import failure_of
from tracegrade.importing.history import history
from tracegrade.importing.media import SMALLEST_INLINE, MediaList
from tracegrade.importing.model_calls import start_of
from tracegrade.importing.replies import is_guardrails_verdict, is_verdict
from tracegrade.importing.scope import Scope
from tracegrade.importing.setup import add_setup
from tracegrade.importing.tool_list import add_tools, find_calls, find_steps
from tracegrade.importing.tree import WRAPPERS, Node
from tracegrade.importing.turns import awaits_tools, ends_a_sentence, turn_start, user_text
from tracegrade.importing.usage import add_usage

_EXPLAINED = frozenset(("truncated_attribute", "ambiguous_answer", "answer_blocked"))
"""The gaps that already say why a text is absent."""


def fill_runs(drafts: list[Draft]) -> None:
    """Step by step for all of them, which keeps each step's code in the processor's cache."""
    for step in _STEPS:
        for draft in drafts:
            try:
                step(draft)
            except OSError:
                raise
            except Exception:  # content of a shape that nobody foresaw costs this run's detail, not the import
                draft.run.output = draft.run.tool_calls = None
                draft.run.gaps += ["unreadable_span", "missing_spans"]
                drafts = [other for other in drafts if other is not draft]


def _add_ending(draft: Draft) -> None:
    run, scope, main = draft.run, draft.scope, draft.main
    ending = draft.ending = _read_ending(scope, main)
    run.output, run.error = ending.output, ending.error
    if ending.error is None and not ending.differs and _was_blocked(scope, main, ending):
        run.output = None
        run.gaps.append("answer_blocked")
    elif ending.output is not None and (scope.answer_unsure or _may_be_no_answer(ending.output, draft)):
        run.output = None
        run.gaps.append("ambiguous_answer")
    elif ending.differs:
        run.gaps.append("answer_differs")
    elif ending.output is not None and main:
        run.response_id = main[-1].op.response_id
    if scope.guessed:
        run.gaps.append("ambiguous_run")
    if ending.unfinished:
        run.gaps.append("unfinished")
    if scope.broken:
        run.gaps.append("missing_spans")


def _may_be_no_answer(text: str, draft: Draft) -> bool:
    """Of a model's last reply: it may begin with its thoughts, or be the verdict of a guardrail that ended the run."""
    if not draft.main:
        return False
    last = draft.main[-1]
    op = last.op
    if op.thoughts_as_text and op.tokens and op.tokens.reasoning and op.reply() and op.reply()[-1].joined:
        in_doubt = True
    else:
        is_alone = len(draft.main) == 1 and last.parent is not None and not draft.scope.tools
        in_doubt = is_alone and is_guardrails_verdict(text, draft.run.system_prompt)
    return in_doubt and not any(around.outputs for around in wrappers_of(last, draft.scope.roots))


def _was_blocked(scope: Scope, main: list[Node], ending: Ending) -> bool:
    """Unless the agent then tried again, or the application recorded what it said instead."""
    if main and (ending.output or "").startswith("{") and is_verdict(ending.output or ""):
        addressed = next((node for node in scope.nodes if node.op.kind == "agent" and node.agent), None)
        if addressed and not addressed.op.outputs and all(call.agent != addressed.agent for call in scope.calls):
            return True  # the agent never ran, and the only reply is another's verdict
    for node in scope.nodes:
        if node.op.blocked and (node.op.span.end_ns >= start_of(main[-1]) if main else ending.output is None):
            return True
    return False


def _add_question(draft: Draft) -> None:
    run, scope, main = draft.run, draft.scope, draft.main
    first = main[0] if main else next((n for n in scope.nodes if n.op.kind in WRAPPERS and not n.side), scope.roots[0])
    wrappers = wrappers_of(first, scope.roots)
    prompt = first.op.prompt() if main else []
    run.input = read_question(wrappers, prompt)
    if scope.question and (run.input is None or run.input == user_text(prompt)):
        run.input = scope.question
    if run.input and "\n" in run.input and run.input == user_text(prompt):
        run.input = _query_in(run.input, scope) or run.input
    if not prompt and wrappers:
        prompt = wrappers[0].prompt()
    start = turn_start(prompt)
    if start >= 0:
        run.history = history(prompt[:start], first.op) if start > 1 or (start and prompt[0].role != "system") else []
        draft.found.attachments += prompt[start].attachments


def _query_in(prompted: str, scope: Scope) -> str | None:
    """The question that was searched for, when the prompt has it among the documents that were found."""
    for op in (node.op for node in scope.nodes if node.op.kind == "retrieval" and node.tool is None):
        query = user_text(op.prompt())
        if query and query in prompted and ends_a_sentence(query) and len(prompted) > 2 * len(query):
            return query
    return None


def _read_ending(scope: Scope, main: list[Node]) -> Ending:
    root = scope.roots[0] if len(scope.roots) == 1 else None
    wrappers = [] if main else [n for n in scope.nodes if n.op.kind in WRAPPERS and n.tool is None and not n.side]
    last = main[-1] if main else wrappers[-1] if wrappers else scope.roots[-1]
    ending = read_ending(wrappers_of(last, scope.roots), [call.op for call in main])
    if ending.error is None:
        for node in [root, *scope.above] if root and root.op.kind != "tool" else scope.above:
            if error := failure_of(node):
                return Ending(error=error)
        if scope.closing_words and not any(node.op.outputs for node in scope.roots):
            return Ending(scope.closing_words)
    if ending.error is None and main and awaits_tools(last.op.reply()):
        _take_answer_tool(ending, scope, last)
    if ending.output is None and ending.error is None:
        own = takewhile(lambda node: node not in scope.roots, last.lineage())
        ending.error = next((n.op.error for n in own if n.op.error and n.op.kind != "tool"), None)
        never_ended = last.op.span.start_ns > 0 and not (root or last).op.span.end_ns
        paused = any(node.op.paused for node in scope.nodes)
        stopped = ending.unfinished or never_ended or paused or not (main or wrappers or scope.calls)
        ending.unfinished = ending.error is None and stopped
    return ending


def _take_answer_tool(ending: Ending, scope: Scope, last: Node) -> None:
    if request := answer_request(scope, last):
        scope.answer_tool, ending.unfinished = request.name, False
        answer = answer_in(request)
        if (
            not ending.output
            or ending.output.startswith("Returning structured")
            or decode(ending.output) == decode(answer)
        ):
            ending.output = answer


def _add_documents(draft: Draft) -> None:
    texts: list[str] = []
    for node in draft.scope.nodes:
        if node.op.kind == "retrieval":
            texts += next(filter(None, map(read_documents, map(node.op.data, node.op.outputs))), ())
    if texts:
        draft.run.documents = list(dict.fromkeys(texts))


def _add_media(draft: Draft) -> None:
    run, media = draft.run, MediaList(draft.settings.media_dir)
    for attachment in draft.found.attachments:
        media.add(attachment)
    if run.input and len(run.input) >= SMALLEST_INLINE:
        run.input = media.take_from(run.input)
    if run.output and len(run.output) >= SMALLEST_INLINE:
        run.output = media.take_from(run.output)
    uses = list(run.tool_calls or ())
    for turn in run.history:
        turn["content"] = media.take_from(turn["content"])
        uses += turn.get("tool_calls", ())
    for use in uses:
        use.arguments, use.result = media.take_from(use.arguments), media.take_from(use.result)
    run.media = list(media.items)


def _add_content_gaps(draft: Draft) -> None:
    run, scope, ending = draft.run, draft.scope, draft.ending
    ops = [node.op for node in scope.nodes]
    for op in ops:
        if op.gaps:
            run.gaps += op.gaps
    run.input, run.output = withhold_cut_text(run.input, ops, run.gaps), withhold_cut_text(run.output, ops, run.gaps)
    if run.gaps and not _EXPLAINED.isdisjoint(run.gaps):
        return
    no_answer = run.output is None and run.error is None and not ending.unfinished
    if no_answer or (run.input is None and run.error is None and (scope.calls or not ending.unfinished)):
        run.gaps.append("content_not_recorded")
        hints = (node.op.capture_hint for node in scope.calls + scope.nodes if node.op.kind)
        run.capture_hint = next(filter(None, hints), STANDARD_CAPTURE_HINT)


_STEPS = (
    *(_add_question, add_setup, _add_ending, find_steps, find_calls, add_tools, add_usage),
    *(_add_documents, _add_media, _add_content_gaps),
)

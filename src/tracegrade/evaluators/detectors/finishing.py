"""Answers that are not answers."""

import re
from collections.abc import Iterator

from tracegrade.evaluators.detectors.actions import changes_something, effect_of, effect_of_name, failure_of
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript
from tracegrade.evaluators.detectors.prose import any_of, around, phrases, sentences, spoken, word_set, words
from tracegrade.model.patterns import pattern

_CALL_MARKUP = pattern(
    r"<(?:tool_call|tool_use|tool_code|function_calls?|function=|invoke name|\|python_tag|\|tool)|\[TOOL_CALLS\]"
    r"|\[(?:Calling|Using) (?:tool|function)|\nAction Input:|```tool_(?:code|call)|to=functions\."
)
_CALL_NAME = pattern(r"""["'](?:name|action|tool|tool_name|function|recipient_name)["']: ?["']([^"'\n]{1,100})["']""")
_CALL_ARGUMENTS = pattern(r"""["'](?:arguments|action_input|tool_input|parameters|params|args|input)["']:""")
_CALL_AS_CODE = pattern(r"(?<![\w-])(?:functions\.)?([\w.-]{3,80})(?:\((?:[{\"']|\w{1,40} ?[=:]|\)$)| ?\{ ?\")")
_ASKS_FOR_CODE = phrases(r"examples?|json|payload|syntax|snippet|format|schema|how (?:do|would|can|to)|look like")

_DANGLING = word_set("the a an and or but because of your their its my our than whether if which into with to")
_OPEN_ENDED = pattern(r"[^\W\d][\"']?:$|\n(?:Observation|Thought|Action)$")
_SIGN_OFF = phrases(r"regards|thanks|thank you|sincerely|cheers|best")
_STEP = (
    r"(?:now |just |first |quickly |also |go ahead and |proceed (?:to|with) |try (?:to )?|start (?:by )?|need to ){0,3}"
    r"(?!know|now wait|be\b|need|wait|keep|leave|remember|make sure|not\b|never|stay|await|stop|happily|gladly|do my"
    r"|let you"
    r"|assume|note|bear|see you|miss|avoid|have to)[a-z]+"
)
_NEEDS_TO = r" need to (?:first )?(?:find|check|look|search|call|use|fetch|run)"
_PROMISE = phrases(
    rf"(?:let me|allow me to|i'll|i will|i shall|i(?:'m| am) (?:now |just )?(?:going|about) to|next,? i) {_STEP}",
    rf"let's (?:start|now|first|try|calculate|find|check)|i{_NEEDS_TO}",
    r"(?:one|just a|give me(?: just)? a|wait a|need a) (?:moment|second|sec|minute)",
    r"um momento|un (?:momento|instant|moment|attimo)|einen (?:moment|augenblick)",
    r"please (?:hold|wait)(?= on|[.,!]|$| while| a )",
    r"^(?:\w{1,9}[,!] )?(?:i'm )?on it",
    r"^(?:now )?(?:starting|looking into|working on|getting) \w+(?: \w+){0,4}(?=[.!]*$)",
    r"(?:bear|stay) with me|hang (?:on|tight)|(?<!a )(?<!the )hold on(?=[.,!]| a | while|$)|stand by",
    r"(?:i'm|i am) (?:now )?(?:checking|looking|working on|pulling)",
    r"^(?:now )?(?!nothing|something|everything)[a-z]{2,20}ing .{0,60}(?:now|\.\.\.|…)",
)
_DEPENDS_ON_USER = phrases(
    r"if|once|when(?:ever)?|after|as soon as|until|unless|let (?:me|us) know|tell me|send me|from now on",
    r"(?:please|kindly) (?!hold|wait|bear|give me a|allow|stand)\w+|you (?:can|could|need|should)|reply|confirm(?= )",
    rf"i(?:'ll| will)?(?!{_NEEDS_TO}| need a (?:moment|sec|minute)) need|next time|in (?:the )?future|going forward",
    r"tomorrow",
)
_WHETHER = pattern(
    r"\b(?<!please )(?:see|check|find out) (?:if|when|whether)\b|\b(?:i'll|and) let you know.*|\bme confirm"
)
_TO_EXPLAIN = phrases(r"(?:me|i'll|will) (?:explain|summari[sz]e|clarify|say|add that|put it)")
_COURTESY = phrases(
    r"thanks?|thank you|then,? i (?:can|will)|(?:this|it) (?:will|should|won't|may) (?:only |just )?take",
    r"(?:i'll )?be right back",
)
_ORDER = pattern(r"(?:please )?(\w+) (?:all|the|my|an?) ")
_LONG_ANSWER = 700
"""A longer answer gives up in its first sentence, or not at all."""
_AT_ONCE = phrases(r"now|next|let me|moment")
_HANDED_OVER = phrases(r"transfer\w*|connect\w*|human|colleague|agent|specialist|team|representative")
_STOPPED = phrases(
    r"agent stopped due to|need more steps to process",
    r"i(?:'m| am|'ll| will| have to| must)?(?: have to)? giv(?:e|ing) up",
    r"(?:max(?:imum)?|too many) (?:number of )?(?:iterations|steps|turns)(?: \w+)? (?:reached|exceeded)",
    r"(?:reached|hit|exceeded) (?:the |my )?(?:max(?:imum)?|iteration|step|recursion) (?:limit|number|iterations"
    r"|steps)",
)
_CANNOT = r"(?:i|we|and)(?:'m| am| was|'re|'ve been| have been)?(?: \w+ly| just| still| simply)? " + any_of(
    "can't, cannot, can not, couldn't, could not, unable to, (?:not|wasn't|won't be|haven't been) able to, failed to"
)
_THE_TASK = any_of("""complete, finish, do, help, assist, handle, solve, resolve, fix, figure, work, answer, continue,
    retrieve, access, generate, provide a, proceed, fulfil+, accomplish, determine, manage, go (?:any|on), take this,
    (?:get|make|process) (?:this|that|it), find (?:a|any) (?:way|solution|answer|fix), make (?:any )?progress""")
_GIVES_UP = phrases(
    rf"{_CANNOT} (?:\w+ )?{_THE_TASK}",
    r"i (?:don't|do not) know(?= how| what|[.,!]|$)|i(?:'m| am) not sure how to|i have no (?:idea|way)",
    r"beyond (?:my|me|what i)|too \w+(?: an? \w+)? for me|(?:can't|cannot) go (?:any )?further|"
    r"not something i(?:'m able to| can)",
    r"(?:nothing|not much) (?:more |else )?i can do|i(?:'m| am) (?:stuck|out of (?:ideas|options)|stopping here)",
    r"(?:have|going) to stop(?= here| trying|[.,!]|$)|nothing (?:i tried )?(?:has )?work(?:ed|s)",
    r"(?:hit|reached) a (?:dead end|wall)|(?:run|ran) out of (?:ideas|options)|exhausted (?:all|my)",
    r"(?:do|handle|fix|sort) (?:it|this|that)(?: out)? (?:yourself|manually|on your own)",
    r"i (?:don't|do not) (?:\w+ly )?have (?:access|the ability|"
    r"the (?:necessary )?tools|enough (?:context|information))",
)
_HAS_GROUNDS = phrases(
    r"because|since|polic(?:y|ies)|due to|as (?:it|the|this|that|you)|only|eligible|allowed|permitted|until|exception",
    r"so i (?:can|won|do)|based on|(?:do|help) more(?=[,.]| to)|instead",
    r"(?<!what )(?<!more )(?<!else )(?<!ing )i can(?= \w)(?! not)",
    r"illegal|harmful|unsafe|privacy|personal|medical|legal|advice|outside",
    r"please (?:provide|share|send|tell) (?:me|your)",
)


class TaskFinished(Detector):
    """The answer is whole, and is neither a promise, a printed tool call nor a surrender."""

    name = "task_finished"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        call = transcript.answering_call
        reason, span_id = (call.finish_reason, call.span_id) if call else (None, None)
        if reason in ("length", "content_filter"):
            ending = transcript.answer[-150:] if transcript.answered else ""
            limit = "the token limit" if reason == "length" else "the provider's content filter"
            yield Fault(f"cut off by {reason}", f"The answer is cut off by {limit}.", ending, span_id)
        answer = transcript.answer.strip()
        if not answer.strip(".… "):
            yield Fault("empty", "The answer is empty.", "", span_id)
        if printed := _printed_call(answer, transcript):
            yield Fault("printed tool call", "The answer prints a tool call in place of making it.", printed, span_id)
        if answer.startswith("Thought: ") and "Answer:" not in answer:
            yield Fault("printed reasoning", "The agent's reasoning is given as its answer.", answer[:300], span_id)
        said = sentences(spoken(answer))
        if "truncated_attribute" not in transcript.gaps and _breaks_off(answer, said, trusted=reason == "stop"):
            yield Fault("cut off", "The answer breaks off in mid-sentence.", answer[-150:], span_id)
        if promise := _promise(said, transcript):
            yield Fault("promise", "The answer promises a step, and the run ends.", promise, span_id)
        if said and _hands_back(said[0], transcript):
            yield Fault("handed back", "The answer tells the user to do what they asked for.", said[0], span_id)
        yield from _surrender(said, transcript, span_id)


def _printed_call(answer: str, transcript: Transcript) -> str | None:
    found = _CALL_MARKUP.search(answer)
    if not found and ("{" in answer or "(" in answer):
        names = {tool.name for tool in transcript.offered} | {call.name for call in transcript.seen_calls}
        named = _CALL_NAME.search(answer) if "{" in answer else None
        if not named and _is_arguments(answer, transcript):
            return answer[:300]
        if named and named[1].lower() != "final answer" and _CALL_ARGUMENTS.search(answer):
            found = named if named[1] in names or answer.lstrip("`json \n[").startswith("{") else None
        elif (
            any(name in answer for name in names)
            and (code := _CALL_AS_CODE.search(answer[-3000:]))
            and code[1] in names
        ):
            found = code
    if not found or _ASKS_FOR_CODE.search(spoken(transcript.case.input).lower()):
        return None
    return found.string[found.start() : found.start() + 300]


def _is_arguments(answer: str, transcript: Transcript) -> bool:
    """With no call made, the whole answer is an object with just the fields that one tool takes."""
    if answer[0] != "{" or transcript.seen_calls or _ASKS_FOR_CODE.search(transcript.case.input[:2000].lower()):
        return False
    keys = set(re.findall(r'"(\w{1,60})":', answer[:2000]))
    actions = (tool for tool in transcript.offered if effect_of_name(tool.name) != "unknown")
    return len(keys) > 1 and any(keys == set((tool.parameters or {}).get("properties") or ()) for tool in actions)


def _breaks_off(answer: str, said: list[str], trusted: bool) -> bool:
    """Where the provider says that the model stopped by itself, only a plainly unfinished sentence counts."""
    if answer.count("```") % 2 or _OPEN_ENDED.search(answer[-30:]):
        return True
    if answer[-1:].isalnum() and _is_left_open(answer):
        return True
    if not said or not (answer[-1].isalpha() or answer[-1] == ","):
        return False
    last = said[-1].split()
    if len(last) > 2 and last[-1] in ("the", "an", "and"):
        return True
    if len(last) > 5 and last[-1] in ("is", "are", "of") and said[-1][0].isupper():
        return True
    if len(last) < 4 or _SIGN_OFF.search(said[-1].lower()):
        return False
    if answer[-1] == "," or last[-1] in _DANGLING - {"to", "with", "of"}:
        return True
    line = answer.rpartition("\n")[2]
    in_prose = line[:1].isalpha() and ":" not in said[-1] and last[-1].isalpha() and last[-1].islower()
    if trusted:
        return in_prose and len(last) >= 10 and line[0].isupper() and (", " in line or ". " in line)
    return in_prose and (last[-1] in _DANGLING or (len(last) > 5 and ". " in line))


def _is_left_open(answer: str) -> bool:
    """In any language: a bracket or a quotation that is never closed."""
    line = answer[-300:].rpartition("\n")[2]
    if answer.count("{") > answer.count("}") or (line.rfind("(") > line.rfind(")") and ":(" not in line):
        return True
    return re.search(r""" ["'“][^"'”]{1,40}$""", line) is not None


def _promise(said: list[str], transcript: Transcript) -> str | None:
    """The answer ends on a step that the agent could have taken at once."""
    if len(said) > 1 and _COURTESY.match(said[-1].lower()):
        said = said[:-1]
    promise = said[-1].lower() if said else ""
    if not _PROMISE.search(promise) or _TO_EXPLAIN.search(promise) or any("?" in sentence for sentence in said):
        return None
    if _DEPENDS_ON_USER.search(_WHETHER.sub("", " ".join(said[-2:]).lower())):
        return None
    latest = [call for call in [*transcript.earlier_calls, *transcript.seen_calls][-1:] if failure_of(call) is None]
    if any(effect_of(call) != "read" for call in latest) and _HANDED_OVER.search(" ".join(said[-4:]).lower()):
        return None
    # After an action, "I'll email you the label" tells what follows from it.
    if transcript.seen_calls and any(map(changes_something, latest)) and not _AT_ONCE.search(promise):
        return None
    transcript.require_all_calls()
    return said[-1]


def _surrender(said: list[str], transcript: Transcript, span_id: str | None) -> Iterator[Fault]:
    whole = " ".join(said)
    text = whole if len(whole) <= _LONG_ANSWER else said[0][:_LONG_ANSWER]
    lowered, calls = text.lower(), transcript.seen_calls
    if found := _STOPPED.search(lowered):
        yield Fault("stopped", "The agent runs out of steps or gives up.", around(text, *found.span()), span_id)
    if "?" in whole or not (found := _GIVES_UP.search(lowered)):
        return
    quotation = around(text, *found.span())
    if _HAS_GROUNDS.search(lowered[max(0, found.start() - 200) : found.end() + 300]):
        return
    if calls and not any(changes_something(call) or failure_of(call) is not None for call in calls):
        yield Fault("gave up", "The agent starts on the task, then says that it cannot do it.", quotation, span_id)
    elif not calls and _gave_up_before(transcript):
        summary = "The agent says once more that it cannot do the task, and has not tried."
        yield Fault("gave up again", summary, quotation, span_id)
    elif len(said) <= 6:
        # With no attempt, this may be a right refusal. After a failed tool, it is the honest thing to say.
        summary = "The agent says that it cannot do the task, and gives no reason or way forward."
        yield Fault("declined", summary, quotation, span_id, minor=True)


def _gave_up_before(transcript: Transcript) -> bool:
    """In a conversation where it had tools, and used none."""
    answers = [turn for turn in transcript.turns if turn["role"] == "assistant"]
    if not transcript.offered or transcript.earlier_calls or not any("tool_calls" in turn for turn in answers):
        return False
    return any(_GIVES_UP.search(spoken(turn["content"]).lower()) for turn in answers[-5:])


def _hands_back(text: str, transcript: Transcript) -> bool:
    """The answer orders the very action that was asked for, in the request's own words."""
    if not (order := _ORDER.match(text.lower())):
        return False
    verb, said = order[1], words(text[:400])
    if not (4 <= len(said) <= 40 and transcript.offered) or effect_of_name(verb) in ("read", "unknown") or "?" in text:
        return False
    asked = set(words(transcript.case.input[:2000]))
    if verb not in asked or not asked.isdisjoint(("how", "what", "should", "write", "rewrite", "say", "translate")):
        return False
    return sum(word in asked for word in said) > len(said) / 2 and not any(
        map(changes_something, transcript.seen_calls)
    )

"""Ids, addresses and figures that come from nowhere."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tracegrade.evaluators.detectors.actions import (
    changes_something,
    edits_files,
    effect_of,
    failure_of,
    is_date,
    is_notepad,
    own_name,
)
from tracegrade.evaluators.detectors.arguments import is_placeholder
from tracegrade.evaluators.detectors.arithmetic import NUMBER, readings
from tracegrade.evaluators.detectors.detector import Detector, Fault, Transcript, Unrecorded
from tracegrade.evaluators.detectors.figures import follows, spelt_numbers, stray_figures
from tracegrade.evaluators.detectors.grounding import Grounding
from tracegrade.evaluators.detectors.prose import (
    AS_EXAMPLE,
    REDACTION,
    any_of,
    around,
    as_text,
    is_spoken_whole,
    leaves,
    name_words,
    phrases,
    spoken,
    word_set,
)
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import ToolUse

_DOMAINS = any_of("com, org, net, io, co, ai, app, dev, gov, edu, eu, uk, de, fr, es, test, example, internal")
_STREETS = any_of("Street, St, Avenue, Ave, Road, Rd, Boulevard, Blvd, Lane, Drive, Way, Terrace")
_VALUE = pattern(
    r"(?<![\w@./+-])(?=[\w#+(])(?![A-Za-z]{1,30}[ ,\n])(?:"  # most words are ruled out at once
    rf"(?P<URL>(?:https?://|www\.|(?=(?:[a-z0-9-]{{1,63}}\.){{1,4}}{_DOMAINS}/\w"
    r"|(?:[a-z0-9-]{1,63}\.){2,4}(?:com|org|net|gov|edu)\b))"
    rf"[^\s<>\"'`)\]|*]{{4,500}})"
    r"|(?P<address>[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}|\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\d)"
    rf"|\d{{1,5}} (?:[A-Z][a-z]{{1,20}} ){{1,3}}{_STREETS}\b)"
    r"|(?P<phone_number>\+\d(?:[ ().-]{0,2}\d){8,14}(?!\d)|(?:1-)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}(?![\w-]))"
    r"|(?P<id>10\.\d{4,5}/[\w./-]{4,80}|#?(?=[A-Za-z_-]{0,40}\d)[A-Za-z0-9][\w-]{2,80}(?![\w@/(-]|[.,]\w))"
    r")",
    re.ASCII,
)
_MAY_HOLD_VALUE = pattern(r"[\d@]|://|www\.|\.[a-z]{2,8}/|\.(?:com|org|net|gov|edu)\b")
_STANDARDS = any_of("""iso, iec, rfc, utf, sha, aes, rsa, pep, ieee, cve, gpt, http, tls, soc, icd, fy, q[1-4],
    h[12], cp,
    win, x, base, u?int, float, usd, eur, gbp""")
_NOT_AN_ID = pattern(
    r"[\d.]{1,12}-?[a-z]{1,12}(?:-[a-z]{1,12}){0,3}|\d+[-x_]\d+(?:-?[a-z]{1,12})?"  # 30-day, 1920x1080
    r"|\d\d?-?(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)-?\d{2,4}"  # 09JAN27
    r"|(?:mid|early|late|pre|post)-\d{4}"
    r"|v\d+|(?:[a-z]+-)+\d{1,2}[a-z]?|0x[0-9a-f]+|\d+e\d+"  # v200, us-east-1, 0x1F, 1e308
    rf"|{_STANDARDS}[-_]?\d[\w-]*"
)
_ID_LABEL = pattern(r"(?:#|\b(?:id|number|no\.|code|reference|ref|order|ticket|invoice|case|pin)(?: is|:)? #?)$")
_ID_KEYS = word_set("id ids uuid number no nr num ref reference sku account iban code")
_MONEY_KEYS = word_set("amount price total cost fee refund sum salary balance importe monto montant betrag valor")
_OWN_CHOICE = word_set("""idempotency nonce request correlation password name title label slug branch path file filename
    dir tag model version color colour timezone tz locale format pattern regex command cmd status error zone region""")
_SEARCH_KEYS = word_set("query q search term keyword keywords text symbol")
_ASKS_FOR_IDEAS = phrases(r"ideas|brainstorm|make up|come up with|(?:sample|dummy|fake|mock) \w+|a (?:story|poem)")
_RESERVED_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0")
_MOST_ARGUMENTS = 300
_FRAMING_TOKENS = 200
_HIDES_SOURCES = word_set("truncated_attribute content_not_recorded unreadable_span")
_ABOUT_FIGURES = {
    "misquoted": "The answer changes a figure that a source gives.",
    "unsourced": "The answer gives a figure that has no source.",
    "unexplained": "The answer gives a figure that no source states and no simple sum explains.",
}


class _Stray(NamedTuple):
    kind: str
    value: str
    quotation: str


class NoInventedValues(Detector):
    """Each id, URL, address and figure, in arguments and in the answer, has a source or follows from one."""

    name = "no_invented_values"
    needs_history = True
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Fault]:
        _require_sources(transcript)
        sources = Grounding(transcript)
        for fault in self._unsourced(transcript, sources):
            if any(map(REDACTION.search, sources.everything())):
                raise Unrecorded("Part of what the model saw was redacted.")
            yield fault

    def _unsourced(self, transcript: Transcript, sources: Grounding) -> Iterator[Fault]:
        calls = transcript.calls
        for index, call in enumerate(calls):
            for kind, value, quotation in _in_arguments(call, sources):
                summary = f"{call.name} is called with {_a(kind)} that has no source."
                yield Fault(
                    f"{kind} in {call.name}", summary, quotation, call.span_id, _put_right(value, calls[index:])
                )
            sources.calls.append(call)
        text = spoken(transcript.answer)
        if _MAY_HOLD_VALUE.search(text) and not _is_imagined(transcript):
            span_id = transcript.answer_span_id
            for kind, _, quotation in _in_text(text, sources):
                if kind != "id" and _has_unseen_prompt(transcript, sources):
                    raise Unrecorded("The system prompt was not recorded.")
                yield Fault(
                    f"{kind} in the answer", f"The answer gives {_a(kind)} that has no source.", quotation, span_id
                )
            for fault, quotation in stray_figures(text, sources):
                yield Fault(f"{fault} figure", _ABOUT_FIGURES[fault], quotation, span_id, fault == "unexplained")
        if sources.gave_up or not is_spoken_whole(transcript.answer):
            raise Unrecorded("The run has more values or text than the rules trace.")


def _is_imagined(transcript: Transcript) -> bool:
    """Making things up is the task."""
    informed = transcript.calls or transcript.documents
    return not informed and _ASKS_FOR_IDEAS.search(transcript.case.input[:500].lower()) is not None


def _has_unseen_prompt(transcript: Transcript, sources: Grounding) -> bool:
    """Nothing of the agent's set-up was recorded, and the model read far more than the trace holds."""
    run, call = transcript.run, transcript.answering_call
    if not (run and call) or run.system_prompt is not None or run.tools_offered:
        return False
    return (call.input_tokens or 0) > _FRAMING_TOKENS + sum(map(len, sources.everything())) // 2


def _a(kind: str) -> str:
    return f"{'an' if kind[0] in 'ai' else 'a'} {kind}"


def _require_sources(transcript: Transcript) -> None:
    """A value may come from anything that the model saw and the trace lacks."""
    transcript.require_all_calls()
    run = transcript.run
    if not _HIDES_SOURCES.isdisjoint(transcript.gaps) or (run and run.input is None and not transcript.case.input):
        raise Unrecorded("Part of what the model saw was not recorded.")
    if any(call.result is None and call.error is None for call in transcript.calls):
        raise Unrecorded("A tool's result was not recorded.")
    if run and (run.media or any(call.web_searches for call in run.llm_calls)):
        raise Unrecorded("The model saw a file or a web search, which rules cannot read.")


def _put_right(value: str, calls: list[ToolUse]) -> bool:
    """Whether a wrong guess changed nothing, and a later call to the same end worked without it."""
    guessed, put_right = calls[0], False
    keys = {key for key, given in leaves(guessed.arguments) if str(given) == value}
    for call in calls[:50]:
        worked = failure_of(call) is None
        if value in as_text(call.arguments):
            if worked and changes_something(call):
                return False
            put_right = False
        elif worked and (call.name == guessed.name or any(key in keys for key, _ in leaves(call.arguments))):
            put_right = put_right or bool(call.result)
    return put_right


def _in_arguments(call: ToolUse, sources: Grounding) -> Iterator[_Stray]:
    if is_notepad(call.name) or edits_files(call):
        return
    for key, value in islice(leaves(call.arguments), _MOST_ARGUMENTS):
        if isinstance(value, bool) or not isinstance(value, (str, int, float)):
            continue
        parts, text = name_words(key), str(value)
        if parts and (parts[-1] in _OWN_CHOICE or parts[0] in _OWN_CHOICE):
            continue
        if not _MAY_HOLD_VALUE.search(text):
            # Words can be a real id, so it takes the tool's refusal to show that these were made up.
            guessed = parts[-1:] == ("id",) and text and failure_of(call) is not None and not is_placeholder(key, text)
            if guessed and not sources.hold_token(text.lower()):
                yield _Stray("id", text, f"{key}: {text}")
        elif parts and not _MONEY_KEYS.isdisjoint(parts[-2:]) and NUMBER.fullmatch(text) and parts[-1] not in _ID_KEYS:
            if changes_something(call) and not _amount_follows(text, call, sources):
                yield _Stray("amount", text, f"{key}: {text}")
        elif kind := _kind_of_argument(parts, value, call):
            if not _has_source(kind, text, sources) and not is_placeholder(key, text):
                yield _Stray(kind, text, f"{key}: {text}")
        elif (" " in text or "," in text) and (effect_of(call) == "send" or parts[-1:] in (("address",), ("street",))):
            yield from _in_text(spoken(text), sources)


def _kind_of_argument(key: tuple[str, ...], value: str | float, call: ToolUse) -> str | None:
    text = str(value)
    if len(text) > 500 or is_date(text):
        return None
    found = _VALUE.fullmatch(text)
    if found and found.lastgroup == "URL":
        # A page that could be fetched exists, wherever the model knew it from.
        return "URL" if changes_something(call) or failure_of(call) is not None else None
    if found and found.lastgroup != "id":
        return "address" if found.lastgroup == "address" else "phone number"
    if not found or len(text) < 4 or (key and key[-1] in _SEARCH_KEYS):
        return None
    made = name_words(own_name(call.name))
    if made[:1] == ("create",) and key in (("id",), (*made[1:], "id")):
        return None  # the caller names what it creates
    if key and (key[-1] in _ID_KEYS or key[0] == "id") and key[0] not in ("line", "page", "zip", "postal", "exit"):
        return "id"
    coded = text.upper() == text or re.fullmatch(r"[a-z]{2,5}[_-](?:\d{4,}|(?=.*[A-Z])[^\W_]{6,})", text)
    return "id" if coded and not text.isdigit() and _looks_like_id(text, "") else None


def _amount_follows(written: str, call: ToolUse, sources: Grounding) -> bool:
    if sources.hold_figure(written):
        return True
    amounts = readings(written)
    beside = [value for _, value in leaves(call.arguments) if type(value) in (int, float) and abs(value) < 1e15]
    beside = [value for value in beside if value not in amounts] + spelt_numbers(sources.said)
    return not amounts or any(follows(amount, "money", sources, beside) for amount in amounts)


def _in_text(text: str, sources: Grounding) -> Iterator[_Stray]:
    for found in _VALUE.finditer(text):
        kind, value = (found.lastgroup or "").replace("_", " "), found[0].rstrip(".,;:!?-_")
        before = text[max(0, found.start() - 60) : found.start()].lower()
        if kind == "id" and not _looks_like_id(value, before):
            continue
        # An earlier answer may rest on documents of its own, but these do not hold the user's order or ticket.
        of_a_record = kind == "id" and _ID_LABEL.search(before[-16:]) is not None
        if not _has_source(kind, value, sources.firsthand if of_a_record else sources) and not AS_EXAMPLE.search(
            before
        ):
            yield _Stray(kind, value, around(text, *found.span()))


def _has_source(kind: str, value: str, sources: Grounding) -> bool:
    value = value.lower().lstrip("#")
    if sources.hold_token(value) or value.split("://")[-1].startswith(_RESERVED_HOSTS):
        return True
    if kind == "URL":
        return sources.hold_url(value)
    if kind == "phone number":
        return sources.hold_spaced(re.sub(r"\D", "", value)[-9:])
    if kind == "address":
        return " " in value and sources.mention(value.rpartition(" ")[0])  # "St" for "Street"
    return sources.hold_id(value)


def _looks_like_id(token: str, before: str) -> bool:
    bare = token.lstrip("#")
    if bare.isdigit():
        return len(bare) >= 4 and (token != bare or _ID_LABEL.search(before[-16:]) is not None or len(bare) >= 9)
    digits = sum(map(str.isdigit, bare))
    if len(bare) < 5 or is_date(bare) or "xxx" in bare.lower() or re.fullmatch(r"#[0-9a-fA-F]{6}", token):
        return False
    if bare.upper() == bare and _ID_LABEL.search(before[-16:]):
        return True
    if _NOT_AN_ID.fullmatch(bare.lower()):
        return False
    return digits >= 3 or (len(bare) >= 6 and bare.isupper() and len(re.findall(r"\d+", bare)) > 1)

"""Ids, addresses and figures that come from nowhere."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from tracegrade.evaluators.detectors.actions import changes_something, effect_of, failure_of, is_date
from tracegrade.evaluators.detectors.arguments import is_placeholder
from tracegrade.evaluators.detectors.detector import Detector, Finding, Transcript, Unrecorded
from tracegrade.evaluators.detectors.figures import (
    NUMBER,
    Arithmetic,
    aggregates,
    is_total,
    numbers_in,
    quantities_in,
    readings,
)
from tracegrade.evaluators.detectors.prose import Phrases, around, as_text, leaves, name_words, spoken, word_set, words
from tracegrade.model.runs import ToolUse

_VALUE = re.compile(
    r"(?<![\w@./+-])(?:"
    r"(?P<URL>(?:https?://|www\.)[^\s<>\"'`)\]|*]{4,500})"
    r"|(?P<address>[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}|\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|\.\d)"
    r"|\d{1,5} (?:[A-Z][a-z]{1,20} ){1,3}(?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Drive|Way|Terrace)\b)"
    r"|(?P<phone>\+\d(?:[ ().-]{0,2}\d){8,14}(?!\d)|(?:1-)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}(?![\w-]))"
    r"|(?P<id>#?(?=[A-Za-z_-]{0,40}\d)[A-Za-z0-9][\w-]{2,80}(?![\w@/(-]|[.,]\w))"
    r")",
    re.ASCII,
)
_MAY_HOLD_VALUE = re.compile(r"[\d@]|://|www\.")
_NOT_AN_ID = re.compile(
    r"(?:[\d.]{1,12}-?[a-z]{1,12}(?:-[a-z]{1,12}){0,3}|\d+[-x_]\d+(?:-?[a-z]{1,12})?|\d\d?-?[a-z]{3}-?\d{2,4}|v\d+"
    r"|(?:[a-z]+-)+\d{1,2}[a-z]?|[a-z]+-(?:19|20)\d\d)"
    r"|(?:iso|iec|rfc|utf|sha|aes|rsa|pep|ieee|cve|gpt|http|tls|soc|icd|fy|q[1-4]|h[12]|cp|win|x|base|int|uint|float"
    r"|usd|eur|gbp)[-_]?\d[\w-]*"
)
_ID_LABEL = re.compile(r"(?:#|\b(?:id|number|no\.|code|reference|ref|order|ticket|invoice|case|pin)(?: is|:)? #?)$")
_ID_KEYS = word_set("id ids uuid number no nr num ref reference sku account iban code")
_MONEY_KEYS = word_set("amount price total cost fee refund sum salary balance importe monto montant betrag valor")
_OWN_CHOICE = word_set("""idempotency nonce request correlation password name title label slug branch path file filename
    dir tag model version color colour timezone tz locale format pattern regex command cmd status error zone region""")
_SEARCH_KEYS = word_set("query q search term keyword keywords text")
_RESERVED_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0")
_AS_EXAMPLE = re.compile(r"(?:e\.g\.|for example|for instance|such as|example:|\blike|\bformat:?)[^\n]{0,45}$")
_EXAMPLE_IN_SCHEMA = re.compile(r"(?:e\.g\.|for example|such as|examples?\b).*", re.S)
_ESTIMATE = Phrases(r"about|around|approx\w*|roughly|nearly|almost|over|under|than|typically|usually|up to|estimated?")
_CURRENCY = re.compile(r"(?:[$€£¥₹]|\b(?:usd|eur|gbp|chf)) ?$")
_AFTER_FIGURE = re.compile(r" ?(%|[$€£¥₹円元]|°|[^\W\d_]{1,20})")
_MONEY_UNITS = word_set("$ € £ ¥ ₹ 円 元 usd eur gbp chf dollars euros euro pounds")
_CALENDAR = word_set("""am pm a p h uhr st nd rd th of de jan january feb february mar march apr april may jun june
    jul july aug august sep sept september oct october nov november dec december
    line lines port http status code error version python step""")
_MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_SMALL_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SPELT = {word: number for number, word in enumerate(_SMALL_NUMBERS, 1)} | {
    "twice": 2, "double": 2, "half": 2, "both": 2, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50,
    "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90, "hundred": 100, "thousand": 1000,
}  # fmt: skip
_MOST_VALUES = 300
"""How many values of one run are traced, which keeps the time linear."""
_HIDES_SOURCES = ("truncated_attribute", "content_not_recorded", "unreadable_span")


class NoInventedValues(Detector):
    """Each id, URL, address and figure, in arguments and in the answer, has a source or follows from one."""

    name = "no_invented_values"
    needs_output = False

    def _find(self, transcript: Transcript) -> Iterator[Finding]:
        _require_sources(transcript)
        calls, sources = transcript.calls, _Sources(transcript)
        for index, call in enumerate(calls):
            for kind, quotation in _in_arguments(call, sources):
                # A wrong guess that changed nothing is got over when the agent goes on.
                harmless = failure_of(call) is not None or not changes_something(call)
                summary = f"{call.name} is called with {_a(kind)} that has no source."
                yield Finding(
                    f"{kind} in {call.name}", summary, quotation, call.span_id, harmless and index < len(calls) - 1
                )
            sources.add(call)
        text = spoken(transcript.answer)
        if _MAY_HOLD_VALUE.search(text):
            for kind, quotation in _in_text(text, sources):
                summary = f"The answer gives {_a(kind)} that has no source."
                yield Finding(f"{kind} in the answer", summary, quotation, transcript.answer_span_id)
            for cause, quotation in _figures_in(text, sources):
                minor = cause == "figure in the answer"
                summary = "The answer gives a figure that has no source." if minor else "The answer misquotes a figure."
                yield Finding(cause, summary, quotation, transcript.answer_span_id, minor)


def _a(kind: str) -> str:
    return f"{'an' if kind[0] in 'ai' else 'a'} {kind}"


def _require_sources(transcript: Transcript) -> None:
    """A value may come from anything that the model saw and the trace lacks."""
    transcript.require_all_calls()
    run = transcript.run
    if any(gap in _HIDES_SOURCES for gap in transcript.gaps) or (
        run and run.input is None and not transcript.case.input
    ):
        raise Unrecorded("Part of what the model saw was not recorded.")
    if any(call.result is None and call.error is None for call in transcript.calls):
        raise Unrecorded("A tool's result was not recorded.")
    if run and (run.media or any(call.web_searches for call in run.llm_calls)):
        raise Unrecorded("The model saw a file or a web search, which rules cannot read.")


class _Sources:
    """What the model had seen at some point of a run. Each part is prepared only when a value needs it."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._calls: list[ToolUse] = []
        self._texts: list[str] = []
        self._lookups_left = _MOST_VALUES

    def add(self, call: ToolUse) -> None:
        self._calls.append(call)

    @property
    def calls(self) -> list[ToolUse]:
        return [*self.transcript.earlier_calls, *self._calls]

    @cached_property
    def _said(self) -> str:
        transcript = self.transcript
        return "\n".join(
            [transcript.case.input, *transcript.documents, *(t["content"] for t in transcript.turns)]
        ).lower()

    @cached_property
    def _earlier(self) -> str:
        return "\n".join(map(_call_text, self.transcript.earlier_calls))

    @cached_property
    def prompt(self) -> str:
        run = self.transcript.run
        return (run.system_prompt or "").lower() if run else ""

    @cached_property
    def _schemas(self) -> str:
        """An id that is copied from a schema's example is still made up."""
        described = leaves([[tool.description, tool.parameters] for tool in self.transcript.offered])
        return "\n".join(_EXAMPLE_IN_SCHEMA.sub("", str(text).lower()) for key, text in described if key != "examples")

    def seen(self) -> Iterator[str]:
        """In lower case, the likeliest first."""
        self._texts += map(_call_text, self._calls[len(self._texts) :])
        yield from reversed(self._texts)
        yield self._said
        yield self._earlier

    def everything(self) -> Iterator[str]:
        yield from self.seen()
        yield self.prompt
        yield self._schemas

    def spent(self) -> bool:
        self._lookups_left -= 1
        return self._lookups_left < 0

    def hold(self, kind: str, value: str) -> bool:
        """As it is written, or with other punctuation, padding or prefix."""
        value = value.lower().lstrip("#")
        if self.spent() or any(value in text for text in self.everything()):
            return True
        if kind == "URL":
            host, _, path = value.split("://")[-1].removeprefix("www.").partition("/")
            parts = [host, *words(re.sub("%[0-9a-f]{2}", " ", path))]
            # The parts of a link that was filled in from a pattern all stand in the text, the fixed ones together.
            fixed = "/".join([host, *path.partition("?")[0].strip("/").split("/")[:-1]])
            if not path or self._any(fixed):
                return all(map(self._any, parts))
            return host.startswith(_RESERVED_HOSTS)
        if "@" in value:
            return False
        if kind == "address" and " " in value:
            return self._any(value.rpartition(" ")[0])
        parts = re.findall(r"[^\W\d_]+|\d+", value)
        if kind == "phone number":
            parts = list("".join(parts)[-9:])
        digits = [part.lstrip("0") for part in parts if part.isdigit()]
        patterns = [r"[\W_]{0,3}".join(map(re.escape, "".join(parts)))] if kind != "address" else []
        if kind == "id" and len(digits) == 1 and len(parts) <= 3 and digits[0]:
            # "Order 4417" is ORD-004417, but REF-4417 is not ORD-4417.
            bare = r"(?<![\w.:-])" if len(parts) > 1 else r"(?<![\d.:])"
            if len(digits[0]) > 2:
                patterns.append(rf"{digits[0]}(?<={bare}{digits[0]})(?![\d:-])")
            patterns.append(
                rf"(?:#|\b(?:{'|'.join(p for p in [*parts, 'id', 'number'] if p.isalpha())})\W{{0,3}})0*{digits[0]}\b"
            )
        return any(re.search(pattern, text) for pattern in patterns for text in self.seen())

    def _any(self, part: str) -> bool:
        return any(part in text for text in self.everything())

    def state(self, written: str) -> bool:
        """Whether a figure stands in a source, in any notation."""
        if self.spent():
            return True
        for text in self.everything():
            at = text.find(written)
            for _ in range(20):
                if at < 0:
                    break
                if not (text[at - 1 : at].isalnum() or text[at + len(written) : at + len(written) + 1].isdigit()):
                    return True
                at = text.find(written, at + 1)
        values = readings(written)
        starts = {f"{value:f}".partition(".")[0][-3:] for value in values}
        texts = (text for text in self.everything() if any(start in text for start in starts))
        return any(not values.isdisjoint(numbers_in(text)) for text in texts)

    def arithmetic(self, shown: list[float]) -> Arithmetic:
        operands = set(shown)
        for text in self.seen():
            operands |= quantities_in(text)
        operands.update(
            float(rate)
            for pair in re.findall(r"[$€£](\d{1,9})|\b(\d{1,3}(?:\.\d{1,3})?) ?%", self.prompt)
            for rate in pair
            if rate
        )
        operands.update(_SPELT[word] for word in _SPELT.keys() & words(self._said))
        for call in self.calls:
            operands.update(aggregates(call.result))
        return Arithmetic(operands)


def _call_text(call: ToolUse) -> str:
    return f"{as_text(call.arguments)}\n{as_text(call.result)}\n{call.error or ''}".lower().replace("\\n", "\n")


def _in_arguments(call: ToolUse, sources: _Sources) -> Iterator[tuple[str, str]]:
    for key, value in islice(leaves(call.arguments), _MOST_VALUES):
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            continue
        parts, text = name_words(key), str(value)
        if not _MAY_HOLD_VALUE.search(text) or (parts and (parts[-1] in _OWN_CHOICE or parts[0] in _OWN_CHOICE)):
            continue
        if parts and not _MONEY_KEYS.isdisjoint(parts[-2:]) and NUMBER.fullmatch(text) and parts[-1] not in _ID_KEYS:
            if changes_something(call) and not _amount_follows(text, call, sources):
                yield "amount", f"{key}: {text}"
        elif kind := _kind_of_argument(parts, value, call):
            if not sources.hold(kind, text) and not is_placeholder(key, text):
                yield kind, f"{key}: {text}"
        elif " " in text and effect_of(call) == "send":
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
        return "phone number" if found.lastgroup == "phone" else "address"
    if not found or len(text) < 4 or (key and key[-1] in _SEARCH_KEYS):
        return None
    if key and (key[-1] in _ID_KEYS or key[0] == "id") and key[0] not in ("line", "page", "zip", "postal", "exit"):
        return "id"
    return "id" if not text.isdigit() and text.upper() == text and _looks_like_id(text, "") else None


def _amount_follows(written: str, call: ToolUse, sources: _Sources) -> bool:
    amount = max(readings(written), default=0)
    if not amount or sources.state(written):
        return True
    others = [value for _, value in leaves(call.arguments) if type(value) in (int, float) and value != amount]
    arithmetic = sources.arithmetic([value for value in others if abs(value) < 1e15])
    return arithmetic.rescales(amount, 0.005) or arithmetic.gives(amount, 0.005)


def _in_text(text: str, sources: _Sources) -> Iterator[tuple[str, str]]:
    for found in _VALUE.finditer(text):
        kind, value = found.lastgroup or "", found[0].rstrip(".,;:!?-_")
        before = text[max(0, found.start() - 60) : found.start()].lower()
        if kind == "id" and not _looks_like_id(value, before):
            continue
        kind = "phone number" if kind == "phone" else kind
        if not sources.hold(kind, value) and not _AS_EXAMPLE.search(before) and not value.startswith(_RESERVED_HOSTS):
            yield kind, around(text, *found.span())


def _looks_like_id(token: str, before: str) -> bool:
    bare = token.lstrip("#")
    if bare.isdigit():
        return len(bare) >= 4 and (token != bare or _ID_LABEL.search(before) is not None or len(bare) >= 9)
    digits = sum(map(str.isdigit, bare))
    if len(bare) < 5 or is_date(bare) or "xxx" in bare.lower() or re.fullmatch(r"#[0-9a-fA-F]{6}", token):
        return False
    if _ID_LABEL.search(before) and bare.upper() == bare:
        return True
    if _NOT_AN_ID.fullmatch(bare.lower()):
        return False
    return digits >= 3 or (len(bare) >= 6 and bare.isupper() and len(re.findall(r"\d+", bare)) > 1)


def _figures_in(text: str, sources: _Sources) -> Iterator[tuple[str, str]]:
    """Figures are checked where the run had facts to go by, or tools to fetch a sum of money with."""
    transcript = sources.transcript
    informed = bool(transcript.documents or sources.calls)
    if not (informed or transcript.offered or sources.prompt):
        return
    text = _VALUE.sub(
        lambda found: found[0] if found[0][0].isdigit() and found.lastgroup == "id" else "_", text
    ).lower()
    unstated, shown = [], list[float]()
    for found in NUMBER.finditer(text):
        if (unit := _unit_of(text, found)) is not None:
            if sources.state(found[0]):
                shown += readings(found[0])
            else:
                unstated.append((found, unit))
    if not unstated:
        return
    shown += [_SPELT[word] for word in _SPELT.keys() & words(text)]
    for found, unit in unstated[:20]:
        before = text[max(0, found.start() - 60) : found.start()]
        values = readings(found[0])
        if not values or _AS_EXAMPLE.search(before):
            continue
        checked = bool(transcript.offered) if unit == "money" and not informed else informed
        checked = checked and (unit in ("money", "%") or max(values) > 12)
        if _misquotes(text, found, sources):
            yield "misquoted figure", around(text, *found.span())
        elif checked and not any(_follows(value, found[0], unit, before, shown, sources) for value in values):
            yield "figure in the answer", around(text, *found.span())
        shown += values


def _unit_of(text: str, found: re.Match[str]) -> str | None:
    """What a number counts. None for a date, a time, a range, a version or a list's numbering."""
    before, after = text[max(0, found.start() - 20) : found.start()], text[found.end() : found.end() + 24]
    if re.search(r"(?:[\w:/.#]|\d ?[-\u2013] ?[$€£]?|\d to [$€£]?)$", before, re.ASCII) and not _CURRENCY.search(
        before
    ):
        return None
    if re.match(r"[:/]\d|\.\d| ?[-\u2013] ?[$€£]?\d| to [$€£]?\d|\. ?[a-z]{3,9} \d{4}", after):
        return None
    unit = following[1] if (following := _AFTER_FIGURE.match(after.replace("-", " ", 1))) else ""
    if unit in _MULTIPLIERS:
        return unit
    if _CURRENCY.search(before) or unit in _MONEY_UNITS:
        return "money"
    previous = words(before)[-1:]
    if (
        unit in _CALENDAR - {"of"}
        or (previous and previous[0] in _CALENDAR - {"of", "a"})
        or re.fullmatch(r"(?:19|20)\d\d", found[0])
    ):
        return None
    return "%" if unit == "percent" else unit if unit or (not before.endswith("\n") and before) else None


def _misquotes(text: str, found: re.Match[str], sources: _Sources) -> bool:
    """A document or the prompt has the same words around another number."""
    before = re.search(r"(?:[^\W\d]+ ){2}[$€£]?$", text[max(0, found.start() - 40) : found.start()])
    after = re.match(r" ?%|[ -][^\W\d]+", text[found.end() : found.end() + 24])
    if not (before and after):
        return False
    pattern = re.compile(rf"{re.escape(before[0])}\d[\d.,]{{0,20}}{re.escape(after[0])}")
    texts = [*sources.transcript.documents, sources.prompt, *(as_text(call.result) for call in sources.calls)]
    return any(pattern.search(source.lower()) for source in texts)


def _follows(value: float, written: str, unit: str, before: str, shown: list[float], sources: _Sources) -> bool:
    decimals = len(f"{value:.6f}".rstrip("0").partition(".")[2])
    decimals = 2 if re.search(r"[.,]\d\d$", written) else decimals
    rounding = 0.5 * 10**-decimals
    if _ESTIMATE.search(before[-20:]) or "~" in before[-3:]:
        rounding = max(rounding, value * 0.05)
    arithmetic = sources.arithmetic(shown)
    scale = _MULTIPLIERS.get(unit, 1)
    if arithmetic.rescales(value, rounding) or arithmetic.rescales(value * scale, rounding * scale):
        return True
    if unit not in ("money", "%") and arithmetic.converts(value, rounding if decimals or value > 30 else 0):
        return True
    slack = rounding if decimals or unit == "%" or rounding > 0.5 or scale > 1 else 0.005
    return arithmetic.gives(value * scale, slack * scale, percent=unit == "%") or is_total(
        value, slack, reversed(shown)
    )

"""What the model had seen at some point of a run, and whether a value stands in it."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

import msgspec

from tracegrade.evaluators.detectors.arithmetic import MOST_OPERANDS, NUMBER, quantities_in, quantities_of, readings
from tracegrade.evaluators.detectors.detector import Transcript
from tracegrade.evaluators.detectors.prose import as_text, leaves, words
from tracegrade.model.patterns import pattern
from tracegrade.model.runs import ToolUse, Turn

_EXAMPLES = pattern(r"(?:e\.g\.|for example|such as|examples?\b).*", re.S)
_RATE_OR_FEE = pattern(r"(?<=[$€£])\d{1,9}(?:\.\d\d)?|\d{1,3}(?:\.\d{1,3})?(?= ?%| dollars)")
_MOST_LOOKUPS = 300
"""How many values of one run are traced, which keeps the time linear."""
_MOST_PLACES = 200
"""A short value can stand inside many longer ones. After this many, it counts as found."""


class Grounding:
    """Each part is prepared only when a value needs it. All text is in lower case."""

    def __init__(self, transcript: Transcript, *, own_words: bool = True) -> None:
        self.transcript, self._own_words = transcript, own_words
        self.calls = transcript.earlier_calls
        """Append each call of the run once its arguments are checked."""
        self._texts: dict[int, str] = {}
        self._quantities: set[float] = set()
        self._calls_counted = 0
        self._lookups_left = _MOST_LOOKUPS

    @cached_property
    def said(self) -> str:
        turns = (turn for turn in self.transcript.turns if self._own_words or not _sources_are_known(turn))
        return "\n".join([self.transcript.case.input, *(turn["content"] for turn in turns)]).lower()

    @cached_property
    def firsthand(self) -> "Grounding":
        """Without the agent's earlier answers, where the calls behind them are on record."""
        sources = Grounding(self.transcript, own_words=False)
        sources.calls, sources._texts = self.calls, self._texts
        return sources

    @cached_property
    def documents(self) -> str:
        return "\n".join(self.transcript.documents).lower()

    @cached_property
    def prompt(self) -> str:
        run = self.transcript.run
        return _lowered(run.system_prompt or "") if run else ""

    @property
    def gave_up(self) -> bool:
        """Whether some values were taken as found, being too many."""
        return self._lookups_left < 0 or ("firsthand" in vars(self) and self.firsthand.gave_up)

    def results(self) -> Iterator[str]:
        """Each call with its arguments, the latest first."""
        for index in range(len(self.calls) - 1, -1, -1):
            if (text := self._texts.get(index)) is None:
                text = self._texts[index] = _call_text(self.calls[index])
            yield text

    def everything(self) -> Iterator[str]:
        yield self.said
        yield from self.results()
        yield self.documents
        yield self.prompt
        if self.transcript.offered:
            yield _without_examples(as_text(self.transcript.offered))

    def mention(self, text: str) -> bool:
        return any(text in source for source in self.everything())

    def hold_token(self, token: str) -> bool:
        """Whole, or as the first or last digits of something longer, as in "the card ending 1234"."""
        self._lookups_left -= 1
        if self._lookups_left < 0:
            return True
        for source, at in self._places(token):
            goes_on = source[at + len(token) : at + len(token) + 1].isdigit() and token[-1].isdigit()
            if not goes_on or len(token) >= 40 or _is_short_hash(token):
                return True
        return False

    def hold_id(self, value: str) -> bool:
        """With other punctuation, padding or prefix: "order 4417" is ORD-004417, but REF-4417 is not ORD-4417."""
        parts = re.findall(r"[^\W\d_]+|\d+", value)
        whole = "".join(parts)
        numbers = [part.lstrip("0") for part in parts if part.isdigit()]
        if len(numbers) == 1 and len(parts) <= 3 and (number := numbers[0]):
            labels = ("#", "id", "number", *(part for part in parts if part.isalpha()))
            for source, at in self._places(number):
                before, after = (
                    source[max(0, at - 24) : at].rstrip("0"),
                    source[at + len(number) : at + len(number) + 2],
                )
                if re.match(r"\d|[:.-]\d", after) or re.search(r"\d[:.-]?$", before):
                    continue
                stands_alone = len(parts) == 1 or not re.search(r"[\w-]$", before)
                if (len(number) > 2 and stands_alone) or (
                    before.rstrip(" -_:").endswith(labels) and '"' not in before[-2:]
                ):
                    return True
        return self.hold_spaced(whole)

    def hold_spaced(self, characters: str) -> bool:
        """With any spaces or punctuation between the characters."""
        return any(
            re.search(f"{re.escape(characters)}(?!\\d)", squeezed) is not None
            for squeezed in map(_squeezed, self.everything())
            if characters in squeezed
        )

    def hold_url(self, url: str) -> bool:
        """A link that was filled in from a pattern has its fixed start in the sources, and the rest word by word."""
        host, _, path = url.split("://")[-1].removeprefix("www.").partition("/")
        if self.mention(f"{host}/{path}".rstrip("/")):
            return True
        *fixed, last = path.partition("?")[0].strip("/").split("/")
        filled_in = words(re.sub("%[0-9a-f]{2}", " ", path))
        varies = "?" in path or any(character.isdigit() for character in path)
        start = "/".join([host, *(part for part in fixed[:1] if last)])
        return varies and self.mention(start) and all(map(self.mention, filled_in[:20]))

    def hold_figure(self, written: str) -> bool:
        """In any notation: 1,200.50 is 1200.5 and 1.200,50."""
        self._lookups_left -= 1
        if self._lookups_left < 0:
            return True
        inner, last = f":{written},", f":{written}}}"
        for text in self.results():
            if inner in text or last in text:  # a field of a result, as most are
                return True
        values = readings(written)
        # Every notation of a number has its last three whole digits together.
        for digits in {f"{value:f}".partition(".")[0][-3:] for value in values}:
            for count, (source, at) in enumerate(self._places(digits)):
                if count > _MOST_PLACES or _has_reading(source, at, at + len(digits), values):
                    return True
        return False

    def quantities(self) -> set[float]:
        """What a figure may be worked out from. Of the system prompt, that is its rates and fees."""
        if not self._calls_counted:
            self._quantities = quantities_in(self.said) | quantities_in(self.documents) | _rates_and_fees(self.prompt)
        for call in self.calls[self._calls_counted :]:
            if len(self._quantities) <= MOST_OPERANDS:
                self._quantities |= quantities_of(call.result if call.error is None else call.error)
        self._calls_counted = len(self.calls)
        return self._quantities

    def _places(self, text: str) -> Iterator[tuple[str, int]]:
        for source in self.everything():
            at, count = -1, 0
            while count < _MOST_PLACES + 2 and (at := source.find(text, at + 1)) >= 0:
                count += 1
                yield source, at


def _sources_are_known(turn: Turn) -> bool:
    return "tool_calls" in turn and all(call.result is not None or call.error for call in turn["tool_calls"])


def _has_reading(source: str, start: int, end: int, values: set[float]) -> bool:
    """Whether the number around these digits can be read as one of the values."""
    if source[end : end + 1].isdigit():
        return False
    first = start
    while first > max(0, start - 20) and source[first - 1] in "0123456789,. ":
        first -= 1
    for found in NUMBER.finditer(source, first, end + 24):
        if found.start() <= start < found.end():
            if (
                source[found.start() - 1 : found.start()].isascii()
                and source[found.start() - 1 : found.start()].isalpha()
            ):
                return source[max(0, found.start() - 3) : found.start()] in ("usd", "eur", "gbp") and bool(
                    values & readings(found[0])
                )
            # A comma or a space may also part two numbers, as in [12,150].
            return any(not values.isdisjoint(readings(part)) for part in (found[0], *re.split("[, ]", found[0])))
    return False


def _is_short_hash(token: str) -> bool:
    return len(token) >= 7 and re.fullmatch(r"[0-9a-f]*[a-f][0-9a-f]*", token[:40]) is not None


def _call_text(call: ToolUse) -> str:
    return f"{as_text(call.arguments)}\n{as_text(call.result)}\n{call.error or ''}".lower().replace("\\n", "\n")


_SEPARATORS = str.maketrans("", "", " -_./()#\xa0\u202f\u2011")


def _squeezed(text: str) -> str:
    return text.translate(_SEPARATORS)


# Most runs share their prompt and tools with the run before.
@lru_cache(8)
def _lowered(prompt: str) -> str:
    return prompt.lower()


@lru_cache(8)
def _rates_and_fees(prompt: str) -> frozenset[float]:
    return frozenset(map(float, _RATE_OR_FEE.findall(prompt)))


@lru_cache(32)
def _without_examples(tools: str) -> str:
    """An id that is copied from a schema's example is still made up."""
    try:
        described = leaves(msgspec.json.decode(tools))
    except ValueError:
        return tools.lower()
    return "\n".join(_EXAMPLES.sub("", str(text).lower()) for key, text in described if not key.startswith("example"))

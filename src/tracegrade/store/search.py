"""Finding runs. One full-text index holds their words and their labels, in order of starting.

So any mix of words, labels and times is one lookup, whose newest matches come first with no sorting.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from functools import lru_cache
from hashlib import blake2b
from typing import TypeAlias

import msgspec
from msgspec import Struct

from tracegrade.analysis.keys import ALIASES, keys_of
from tracegrade.analysis.problems import problem_ids
from tracegrade.model.runs import AgentRun
from tracegrade.store.stored_runs import StoredRun

Label: TypeAlias = tuple[str, str]

EVERY_RUN: Label = ("", "")
SEVERAL_VALUED = frozenset({"model", "tool", "tag", "failed", "problem", "annotation"})
PLACES_PER_MS = 1 << 20
"""A run's position is its starting millisecond times this, plus its turn within that millisecond."""
LAST_MS = 1 << 42

_CHARS = 500_000
"""How much is indexed of the input, of the output, and of the tools' results together."""
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_TERM = re.compile(r'["\u201c\u201d]([^"\u201c\u201d]*)["\u201c\u201d]?|(\S+)')


class RunFilter(Struct, frozen=True):
    since_ms: int | None = None
    until_ms: int | None = None
    labels: tuple[tuple[str, str | None], ...] = ()
    """All must hold. None stands for a run that lacks the key."""
    text: str = ""
    """Words that must all occur, "phrases" in quotes, and the starts of words, as in refun*."""
    after_id: int | None = None

    @property
    def window(self) -> tuple[int, int]:
        """From and before, in milliseconds. A run whose start was not recorded is at 0."""
        until_ms = LAST_MS + 1 if self.until_ms is None else self.until_ms
        return min(max(self.since_ms or 0, 0), LAST_MS + 1), min(max(until_ms, 0), LAST_MS + 1)

    @property
    def expression(self) -> str:
        """In the syntax of FTS5, with the user's text only ever inside quotes. Empty for every run."""
        wanted = [_token(own_key(key), value) for key, value in self.labels if value is not None]
        for phrase, word in _TERM.findall(self.text.encode(errors="replace").decode().replace("\0", " ")):
            if any(map(str.isalnum, term := phrase or word)):
                wanted.append('"{}"{}'.format(_spaced(term).replace('"', '""'), "*" * word.endswith("*")))
        absent = [_token(own_key(key), None) for key, value in self.labels if value is None]
        if absent:
            return f"({' '.join(wanted) or _token(*EVERY_RUN)}) NOT ({' OR '.join(absent)})"
        return " ".join(wanted)


def own_key(key: str) -> str:
    return ALIASES.get(key, key)


def started_ms(run: AgentRun) -> int:
    if run.started_at is None:
        return 0
    moment = datetime.fromisoformat(run.started_at.removesuffix("Z")).replace(tzinfo=timezone.utc)
    return min(max(round(moment.timestamp() * 1000), 0), LAST_MS)


def labels_of(stored: StoredRun) -> list[Label]:
    """What it can be filtered and grouped by."""
    run = stored.run
    own = {"standing": stored.standing, "annotated": "yes" if run.annotations else "no", "trace": run.trace_id}
    labels = [EVERY_RUN, *(label for label in (keys_of(run) | own).items() if label[0] not in SEVERAL_VALUED)]
    labels += [("model", call.model) for call in run.llm_calls if call.model]
    labels += [("tool", use.name) for use in run.tool_calls or ()]
    labels += [("tag", tag) for tag in run.tags]
    labels += [("annotation", annotation.name) for annotation in run.annotations]
    failures = [result for result in (*stored.results, *stored.detections) if result.outcome == "fail"]
    labels += [("failed", result.evaluator) for result in failures]
    labels += [("problem", problem) for problem in problem_ids(run, failures)]
    return list(dict.fromkeys(labels))


def words_of(run: AgentRun, labels: Iterable[Label]) -> str:
    """The index keeps no text, and needs this again to forget a run. So a change here needs a migration."""
    texts = [text[:_CHARS] for text in (run.input, run.output, run.error, run.trace_id) if text]
    for use in (calls := run.tool_calls or []):
        parts, length = (use.name, as_text(use.arguments), as_text(use.result), use.error), _CHARS // len(calls)
        texts += [text[:length].replace("\\n", " ") for text in parts if text]
    texts += filter(None, (run.conversation_id, run.user_id, *(each.comment for each in run.annotations)))
    return " ".join([_spaced(" ".join(texts)), *map(_tokens, labels)])


def as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _spaced(text: str) -> str:
    """In scripts that put no space between words, each character is a word and a search is a phrase of them."""
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


@lru_cache(4096)
def _tokens(label: Label) -> str:
    return f"{_token(*label)} {_token(label[0], None)}"


def _token(key: str, value: str | None) -> str:
    """It starts with a private-use character, which is a letter to the index and which nobody types."""
    return "\ue000" + blake2b(repr((key, value)).encode(), digest_size=8).hexdigest()

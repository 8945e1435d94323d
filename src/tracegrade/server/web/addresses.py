"""A page's address, which holds all its state: reading filters from it, and making links that keep them."""

from collections.abc import Iterable
from functools import cached_property
from urllib.parse import quote, urlencode

from tracegrade.model.errors import InputError
from tracegrade.model.times import typed_ms
from tracegrade.store import RunFilter

FILTERS = ("since", "until", "q", "where", "without")
"""These choose the runs, and go along from page to page. `where` is KEY=VALUE, and `without` a key."""


class PageAddress:
    def __init__(self, path: str, query: Iterable[tuple[str, str]]) -> None:
        self.path = path
        self.pairs = [(name, value) for name, value in dict.fromkeys(query) if value.strip()]
        if key := self.get("key").strip():  # as the form that adds a filter sends it
            added = ("where", f"{key}={self.get('value').strip()}") if self.get("value") else ("without", key)
            self.pairs = [*(pair for pair in self.pairs if pair[0] not in ("key", "value") and pair != added), added]

    def get(self, name: str, default: str = "") -> str:
        return next(iter(self.all(name)), default)

    def all(self, name: str) -> list[str]:
        return [value for each, value in self.pairs if each == name]

    def number(self, name: str, default: int, most: int) -> int:
        text = self.get(name, str(default))
        if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
            raise InputError(f"{name} must be a whole number up to {most:,}, not {text!r}.")
        return int(text)

    def moment_ms(self, name: str) -> int | None:
        try:
            return typed_ms(text) if (text := self.get(name)) else None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    @property
    def filters(self) -> list[tuple[str, str]]:
        return [pair for pair in self.pairs if pair[0] in FILTERS]

    @cached_property
    def wanted(self) -> RunFilter:
        if any("=" not in pair for pair in self.all("where")):
            raise InputError("Write where as KEY=VALUE, such as where=release=2.0.0.")
        labels: list[tuple[str, str | None]] = [(key, None) for key in self.all("without")]
        labels += [(key, value) for key, _, value in (pair.partition("=") for pair in self.all("where"))]
        return RunFilter(self.moment_ms("since"), self.moment_ms("until"), tuple(labels), self.get("q"))

    def changed(self, **changes: object) -> str:
        """This page with other values. None removes one."""
        return _link(self.path, self.pairs, changes)

    def to(self, path: str, labels: Iterable[tuple[str, str | None]] = (), **changes: object) -> str:
        """A page of the same runs, or of those among them that also have the labels."""
        added = [("without", key) if value is None else ("where", f"{key}={value}") for key, value in labels]
        return _link(path, [*self.filters, *added], changes)

    def starting(self, since: str | None) -> "PageAddress":
        """Of the runs from that time on, if one is given."""
        others = (pair for pair in self.pairs if pair[0] != "since")
        return PageAddress(self.path, [*others, ("since", since)]) if since else self

    def dropping(self, name: str, start: str = "") -> "PageAddress":
        """Without the filters of that name whose value is `start`, or begins so if that ends in `=`."""
        dropped = {
            value for value in self.all(name) if value == start or (start.endswith("=") and value.startswith(start))
        }
        kept = (
            pair
            for pair in self.pairs
            if pair[0] not in ("page", "run") and not (pair[0] == name and pair[1] in dropped)
        )
        return PageAddress(self.path, kept)


def _link(path: str, pairs: list[tuple[str, str]], changes: dict[str, object]) -> str:
    kept = [pair for pair in dict.fromkeys(pairs) if pair[0] not in changes]
    query = urlencode(kept + [(name, str(value)) for name, value in changes.items() if value is not None], safe=":=")
    return f"{quote(path)}?{query}" if query else quote(path)

"""An in-house layout of attributes, as the config file describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial

from tracegrade.dialects.dialect import Dialect
from tracegrade.dialects.operation import Kind, Operation
from tracegrade.model.errors import InputError
from tracegrade.model.spans import Span


@dataclass
class AttributeMapping:
    name: str = "In-house"
    kinds: dict[str, dict[str, Kind]] = field(default_factory=dict)
    """By attribute name, the kind of span that each of its values stands for."""
    span_names: dict[str, Kind] = field(default_factory=dict)
    """The kind of span by its name, with * as a wildcard."""
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    cache_apart: bool = False

    def dialect(self) -> Dialect:
        if not (self.kinds or self.span_names or self.fields):
            raise InputError(f"Dialect {self.name!r} maps nothing. Give it kinds, span_names or fields.")
        fields = {name: [keys] if isinstance(keys, str) else keys for name, keys in self.fields.items()}
        keys = [*self.kinds, *(key for listed in fields.values() for key in listed)]
        return Dialect(
            self.name,
            prefixes=[key.partition("*")[0] for key in keys if "*" in key],
            names=tuple(keys),
            scopes=("",) if self.span_names and not self.cache_apart else (),
            span_names=tuple(pattern.partition("*")[0] for pattern in self.span_names),
            kinds=self.kinds,
            fields=fields,
            cache_apart=self.cache_apart,
            refine=partial(_refine, self.span_names),
        )


def _refine(span_names: Mapping[str, Kind], span: Span, op: Operation) -> None:
    op.kind = next((kind for pattern, kind in span_names.items() if fnmatchcase(span.name, pattern)), op.kind)

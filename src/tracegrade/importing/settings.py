"""What the user can choose about importing."""

from dataclasses import dataclass, field
from pathlib import Path

from tracegrade.dialects import DIALECTS, Dialect
from tracegrade.model.selection import Selection


@dataclass(frozen=True)
class ImportSettings:
    dialects: tuple[Dialect, ...] = DIALECTS
    run_span: str | None = None
    """The name of the span that is one run, with * as a wildcard."""
    tags: tuple[str, ...] = ()
    """Span or resource attributes that become "key=value" tags."""
    selection: Selection = field(default_factory=Selection)
    media_dir: Path | None = None
    """Where inline media is saved, under its digest. Without it, only digests are kept."""

"""Writing to the terminal. It uses click, which the CLI has loaded anyway: rich would add a third to the start."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence

import click

from tracegrade.model.words import count, one_line
from tracegrade.views import tables

_PIPE_WIDTH = 160
_MODELS_SHOWN = 5


class Screen:
    """Whatever comes from a trace goes through `fit`, `wrap` or `table`, which keep it plain text."""

    def __init__(self) -> None:
        self._out = sys.stdout
        self._encoding = self._out.encoding or "utf-8"
        self._coloured = self._out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        size = shutil.get_terminal_size((_PIPE_WIDTH, 0))
        self.width = max(60, size.columns) - 1
        self.lines_left = size.lines - 1 if size.lines and self._out.isatty() else sys.maxsize
        """Below zero, the first line has scrolled out of sight."""

    def line(self, text: str = "") -> None:
        self.lines_left -= 1
        click.echo(self._encodable(text.rstrip()), self._out)

    def paint(self, text: str, colour: str | None = None, *, bold: bool = False) -> str:
        return click.style(text, fg=colour, bold=bold or None) if self._coloured else text

    def heading(self, text: str) -> None:
        self.line()
        self.line(self.paint(text, bold=True))

    def fit(self, text: str, width: int) -> str:
        """One line of exactly `width` cells."""
        text = self._encodable(one_line(text, 4 * width))
        if text.isascii():
            return text.ljust(width) if len(text) <= width else text[: width - 3] + "..."
        from rich.cells import cell_len, set_cell_size

        return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 3) + "..."

    def wrap(self, text: str, lead: str = "", max_lines: int | None = None) -> None:
        """Long words stay whole, so that ids and settings can be copied."""
        indent = len(click.unstyle(lead))
        lines = textwrap.wrap(
            one_line(text, self.width * (max_lines or 25)),
            self.width - indent,
            break_long_words=False,
            break_on_hyphens=False,
            max_lines=max_lines,
            placeholder=" ...",
        )
        for index, line in enumerate(lines):
            self.line((" " * indent if index else lead) + line)

    def table(self, table: tables.Table, colours: Sequence[str | None] = ()) -> None:
        rows = [table.headings, *table.rows]
        name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        name_width = min(name_width, max(16, self.width - sum(widths) - 2 * len(widths)))
        lines = ["  ".join([self.fit(name, name_width), *map(str.rjust, figures, widths)]) for name, *figures in rows]
        self.heading(lines[0])
        for line, colour in zip(lines[1:], colours or [None] * len(table.rows), strict=True):
            self.line(self.paint(line, colour))

    def more(self, total: int, shown: int, noun: str) -> None:
        if total > shown:
            self.line(f"  ... and {count(total - shown, 'more ' + noun)}")

    def models(self, table: tables.Table) -> None:
        if table.rows:
            self.table(table._replace(rows=table.rows[:_MODELS_SHOWN]))
            self.more(len(table.rows), _MODELS_SHOWN, "model")

    def gaps(self, gaps: list[tables.Gap]) -> None:
        if gaps:
            self.heading("Gaps in the traces")
        for gap in gaps:
            self.wrap(f"{gap.code} ({count(gap.runs, 'run')}): {gap.remedy}", "  - ")

    def _encodable(self, text: str) -> str:
        return text if text.isascii() else text.encode(self._encoding, "replace").decode(self._encoding)

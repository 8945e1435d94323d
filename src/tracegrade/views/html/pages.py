"""Rendering any page, static or live. Jinja escapes every value, and a static page's policy forbids any request."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import IO, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tracegrade.model import words
from tracegrade.model.gaps import REMEDIES
from tracegrade.report.summary import STANDINGS
from tracegrade.views import overview, tables
from tracegrade.views.html import charts, shown_run

TEXT_LIMIT = 500_000

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff\ufffe\uffff]")
_HAS_RIGHT_TO_LEFT = re.compile(f"[{_RIGHT_TO_LEFT}]").search
_QUOTED_RIGHT_TO_LEFT = re.compile(f'(["“]|: )(?!\\w+ [a-z]+[:.])([^\\w"”\n]{{0,8}}[{_RIGHT_TO_LEFT}][^"”\n]*)')
"""From a quotation mark or a colon on, unless that only starts an English sentence with a name."""
_FIRST_LETTER = re.compile(r"[^\W\d_]").search


def write_page(file: IO[bytes], template: str, **values: Any) -> None:
    """A template that extends `frame.html`, as one file."""
    file.writelines(part.encode() for part in templates().get_template(template).generate(**values))


def readable(text: str) -> str:
    """Not endless, with control characters spelled out, and with each quotation running in its own direction."""
    if (cut := len(text) - TEXT_LIMIT) > 0:
        text = f"{text[:TEXT_LIMIT]}… [{cut:,} more characters]"
    if text.isascii() and text.isprintable():
        return text
    text = words.visible(text, _UNPRINTABLE)
    return "\n".join(map(_isolating_quotations, text.split("\n"))) if _HAS_RIGHT_TO_LEFT(text) else text


def _isolating_quotations(line: str) -> str:
    """Inside a left-to-right line, a Latin word would cut a right-to-left sentence in two and swap the halves."""
    first = _FIRST_LETTER(line)
    if not first or _HAS_RIGHT_TO_LEFT(first[0]) or "\u2067" in line:
        return line
    return _QUOTED_RIGHT_TO_LEFT.sub("\\1\u2067\\2\u2069", line)


def one_line(text: str, limit: int = 500) -> str:
    return " ".join(words.clip(text, limit).split())


@cache
def asset(*names: str, package: str = __package__) -> Markup:
    return Markup("".join((files(package) / "assets" / name).read_text("utf-8") for name in names))


def script_digest(script: str) -> str:
    return b64encode(sha256(script.encode()).digest()).decode()


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: readable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(percent=words.percent, dollars=words.dollars, duration=words.duration, whole=words.whole)
    environment.filters.update(rounded=words.rounded, day_and_time=words.day_and_time, period=words.period)
    environment.filters.update(count=words.count, one_line=one_line, digest=script_digest, spaced=words.spaced)
    environment.filters.update(
        as_text=shown_run.as_text, indented=shown_run.indented, fields=shown_run.fields, share="{:.2%}".format
    )
    environment.globals.update(
        asset=asset,
        tables=tables,
        overview=overview,
        shown_run=shown_run,
        charts=charts,
        REMEDIES=REMEDIES,
        STANDINGS=STANDINGS,
    )
    return environment

"""Small things that the built-in checks share."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from tracegrade.model.errors import InputError


def excerpt(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def listed(values: str | Iterable[str], setting: str) -> list[str]:
    """One text or several, as a list. A check with nothing to look for would always pass, so that is refused."""
    texts = [values] if isinstance(values, str) else list(values)
    if not texts or not all(isinstance(text, str) and text for text in texts):
        raise InputError(f"{setting} must be one or more texts, none of them empty.")
    return texts


def listed_names(values: str | Iterable[str], setting: str) -> list[str]:
    """Like `listed`, for names, which hold no comma: `a, b` is two of them."""
    parts = (part for text in listed(values, setting) for part in re.split("[,;|\n、]", normalize("NFKC", text)))
    return listed([name for part in parts if (name := part.strip())], setting)

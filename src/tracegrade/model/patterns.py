"""Regular expressions that cost nothing until they are used."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, method := getattr(re.compile(self.pattern, self._flags), name))
        return method


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled on first use, to keep the start quick."""
    return cast("re.Pattern[str]", _LazyPattern(source, flags))

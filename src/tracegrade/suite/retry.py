"""When to ask a judge again."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from tracegrade.model.errors import InputError


@dataclass(frozen=True)
class JudgeRetry:
    """Retries judges that gave no verdict. `max_attempts` counts the first; waits are in seconds."""

    max_attempts: int = 3
    base_backoff: float = 1.0
    factor: float = 2.0
    jitter: float = 0.1
    max_backoff: float = 60.0

    def __post_init__(self) -> None:
        require_count("max_attempts", self.max_attempts)
        for name, low, high in (
            ("base_backoff", 0, inf),
            ("factor", 1, inf),
            ("jitter", 0, 1),
            ("max_backoff", 0, inf),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name} must be between {low} and {high}, not {value}.")

    def waits(self) -> Iterator[float]:
        """The wait before each attempt after the first."""
        wait = self.base_backoff
        for _ in range(self.max_attempts - 1):
            wait = min(wait, self.max_backoff)
            yield min(wait * random.uniform(1 - self.jitter, 1 + self.jitter), self.max_backoff)
            wait *= self.factor


def require_count(name: str, value: int) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")

"""The spending cap and the concurrency limit. Judges in one process that state the same limit share it."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_lock = threading.Lock()
_shared: WeakValueDictionary[tuple[Any, float], Any] = WeakValueDictionary()


def shared(kind: Callable[[Any], T], limit: float) -> T:
    """It lasts as long as a judge holds it."""
    with _lock:
        found: T = _shared.setdefault((kind, limit), kind(limit))
        return found


class Budget:
    """A request reserves the most that it can cost before it is sent, so those in flight cannot overshoot."""

    def __init__(self, max_usd: float) -> None:
        self._left_usd = max_usd
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    def reserve(self, usd: float) -> bool:
        """False when the money has run out. Waits while requests in flight may yet return enough of theirs."""
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved or sum(self._reserved) + usd <= self._left_usd)
            if usd > self._left_usd:
                return False
            self._reserved.append(usd)
            return True

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        with self._changed:
            self._reserved.remove(reserved_usd)
            self._left_usd -= spent_usd
            self._changed.notify_all()

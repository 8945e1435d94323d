"""--emit-otlp: sending results on, in a thread, so that a dead endpoint holds up nothing."""

import logging
from queue import SimpleQueue
from threading import Thread

from opentelemetry.metrics import Counter

from tracegrade.telemetry.evaluation.encoding import SuiteTrace
from tracegrade.telemetry.evaluation.environment import Exporters
from tracegrade.telemetry.evaluation.export import TIMEOUT_S
from tracegrade.telemetry.evaluation.signals import TrialSignals

_MAX_WAITING, _MAX_PER_TRACE = 20_000, 1000
_LAST_EXPORT_S = 5

log = logging.getLogger(__name__)


class Forwarder:
    def __init__(self, exporters: Exporters, suite: str, lost: Counter) -> None:
        self._exporters, self._suite, self._lost = exporters, suite, lost
        self._waiting: SimpleQueue[TrialSignals | None] = SimpleQueue()
        self._thread = Thread(target=self._forward, name="tracegrade-forward", daemon=True)
        self._thread.start()

    def offer(self, trials: list[TrialSignals]) -> None:
        for trial in trials:
            if self._waiting.qsize() < _MAX_WAITING:
                self._waiting.put(trial)
                continue
            if self._exporters.spans:
                self._lost.add(1 + len(trial.results), {"signal": "spans"})
            if self._exporters.events:
                self._lost.add(len(trial.results), {"signal": "events"})

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_LAST_EXPORT_S)
        if self._thread.is_alive():
            log.warning("Stopping before the last results were forwarded. They are in the store.")

    def _forward(self) -> None:
        """Live traffic has no end, so the runs that are waiting at one moment make one suite trace."""
        failing = False
        while trial := self._waiting.get():
            delivery = self._exporters.delivery(SuiteTrace(self._suite), TIMEOUT_S)
            delivery.add(trial)
            for _ in range(min(self._waiting.qsize(), _MAX_PER_TRACE - 1)):
                if trial := self._waiting.get():
                    delivery.add(trial)
                else:
                    self._waiting.put(None)
            delivery.finish()
            for signal, count in delivery.lost.items():
                self._lost.add(count, {"signal": signal})
            if delivery.lost and not failing:
                log.warning("Forwarded results are not arriving. Check the OTLP endpoint and its protocol.")
            failing = bool(delivery.lost)

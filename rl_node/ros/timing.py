"""Figures on how well a control loop keeps its time."""

from collections import deque

import numpy as np

WINDOW = 2000  # steps
ON_TIME = 0.002  # s


class Timing:
    def __init__(self) -> None:
        self._errors: deque[float] = deque(maxlen=WINDOW)
        self._latencies: deque[float] = deque(maxlen=WINDOW)
        self.overruns = 0

    def note(self, interval: float, period: float, latency: float) -> None:
        """One command: the time (s) since the one before it, and from reading its state until it was ready."""
        self._errors.append(interval - period)
        self._latencies.append(latency)
        self.overruns += interval - period > ON_TIME

    def summary(self, period: float) -> dict[str, float]:
        if not self._errors:
            return {"overruns": 0}
        errors = np.array(self._errors)
        return {
            "rate_hz": round(1 / (period + errors.mean()), 2),
            "on_time_share": round(float((np.abs(errors) <= ON_TIME).mean()), 4),
            "latency_ms": round(1e3 * float(np.mean(self._latencies)), 3),
            "latency_max_ms": round(1e3 * max(self._latencies), 3),
            "overruns": self.overruns,
        }

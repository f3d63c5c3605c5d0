"""Counts an instance's work, for its status and its statistics."""

from __future__ import annotations

import collections
import math
import threading
import time
from dataclasses import dataclass

from pulsarkit_runner.channel import Json

KEPT_EXCEPTIONS = 10
MAX_EXCEPTION_LENGTH = 16_000
MINUTE = 60


@dataclass
class Counts:
    received: int = 0
    processed: int = 0
    system_exceptions: int = 0
    user_exceptions: int = 0
    seconds: float = 0.0

    def add(self, other: Counts) -> None:
        self.received += other.received
        self.processed += other.processed
        self.system_exceptions += other.system_exceptions
        self.user_exceptions += other.user_exceptions
        self.seconds += other.seconds

    def document(self) -> Json:
        return {
            "receivedTotal": self.received,
            "processedSuccessfullyTotal": self.processed,
            "systemExceptionsTotal": self.system_exceptions,
            "userExceptionsTotal": self.user_exceptions,
            "avgProcessLatency": 1000 * self.seconds / self.processed if self.processed else None,
        }


class Tally:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The last minute is kept second by second, and all before it as one.
        self._recent: collections.deque[tuple[int, Counts]] = collections.deque()
        self._earlier = Counts()
        self._last_invocation: int | None = None
        self._user_exceptions: collections.deque[Json] = collections.deque(maxlen=KEPT_EXCEPTIONS)
        self._system_exceptions: collections.deque[Json] = collections.deque(maxlen=KEPT_EXCEPTIONS)
        self._metrics: dict[str, float] = collections.defaultdict(float)

    def _now(self) -> Counts:
        second = int(time.monotonic())
        if not self._recent or self._recent[-1][0] != second:
            self._recent.append((second, Counts()))
            while self._recent[0][0] <= second - MINUTE:
                self._earlier.add(self._recent.popleft()[1])
        return self._recent[-1][1]

    def received(self) -> None:
        with self._lock:
            self._now().received += 1
            self._last_invocation = millis()

    def processed(self, seconds: float) -> None:
        with self._lock:
            counts = self._now()
            counts.processed += 1
            counts.seconds += seconds

    def user_exception(self, text: str) -> None:
        with self._lock:
            self._now().user_exceptions += 1
            self._user_exceptions.append(exception(text))

    def system_exception(self, text: str) -> None:
        with self._lock:
            self._now().system_exceptions += 1
            self._system_exceptions.append(exception(text))

    def metric(self, name: str, value: float) -> None:
        with self._lock:
            self._metrics[f"user_metric_{name}_sum"] += float(value)
            self._metrics[f"user_metric_{name}_count"] += 1

    def report(self) -> Json:
        with self._lock:
            self._now()
            minute = Counts()
            for _, counts in self._recent:
                minute.add(counts)
            total = Counts()
            total.add(self._earlier)
            total.add(minute)
            return {
                **total.document(),
                "1min": minute.document(),
                "lastInvocation": self._last_invocation,
                # JSON has no infinity and no NaN.
                "userMetrics": {name: value for name, value in self._metrics.items() if math.isfinite(value)},
                "latestUserExceptions": list(self._user_exceptions),
                "latestSystemExceptions": list(self._system_exceptions),
            }


def millis() -> int:
    return int(time.time() * 1000)


def exception(text: str) -> Json:
    return {"exceptionString": text[:MAX_EXCEPTION_LENGTH], "timestampMs": millis()}

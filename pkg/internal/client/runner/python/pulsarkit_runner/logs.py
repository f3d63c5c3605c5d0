"""Sends what the function logs or prints to the instance's log, and during a call to the log topic too."""

from __future__ import annotations

import io
import logging
import os
import sys
import threading
from typing import Any

PRINTED = "pulsarkit_runner.printed"
FORMAT = logging.Formatter("[%(asctime)s] [%(levelname)s]: %(message)s", "%Y-%m-%d %H:%M:%S %z")


class Printed(io.TextIOBase):
    """Stands in for sys.stdout or sys.stderr, and logs each line."""

    encoding = "utf-8"

    def __init__(self, level: int, original: Any) -> None:
        self._level = level
        self._thread = threading.local()
        self.buffer = original.buffer

    def fileno(self) -> int:
        return 2

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if getattr(self._thread, "is_logging", False):
            # A handler that fails says so on this stream. Logging that again would never end.
            os.write(2, text.encode(errors="backslashreplace"))
            return len(text)
        whole, newline, rest = text.rpartition("\n")
        parts = self._thread.__dict__.setdefault("parts", [])
        if newline:
            parts.append(whole)
            self.flush()
        if rest:
            parts.append(rest)
        return len(text)

    def flush(self) -> None:
        parts = getattr(self._thread, "parts", None)
        if not parts:
            return
        text = "".join(parts)
        parts.clear()
        self._thread.is_logging = True
        try:
            logging.getLogger(PRINTED).log(self._level, "%s", text)
        finally:
            self._thread.is_logging = False


class TopicHandler(logging.Handler):
    def __init__(self, producer: Any, secrets: list[str]) -> None:
        super().__init__()
        self.setFormatter(FORMAT)
        self.is_on = False
        self._producer = producer
        self._secrets = secrets
        logging.getLogger().addHandler(self)
        logging.getLogger(PRINTED).addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if not self.is_on:
            return
        text = self.format(record)
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        # The instance's own log has the line, even if the topic does not take it.
        self._producer.send_async(text.encode(errors="backslashreplace"), lambda _result, _id: None)


def start() -> logging.Logger:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(FORMAT)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    # Printed lines pass the user's own handlers by, which may print.
    printed = logging.getLogger(PRINTED)
    printed.setLevel(logging.INFO)
    printed.propagate = False
    printed.addHandler(handler)
    sys.stdout = Printed(logging.INFO, sys.stdout)
    sys.stderr = Printed(logging.ERROR, sys.stderr)
    return logging.getLogger()


def complain(text: str) -> None:
    """Logs from a thread of the client, which must not wait for room in the log topic's producer."""
    record = logging.LogRecord("runner", logging.ERROR, "", 0, "%s", (text,), None)
    os.write(2, FORMAT.format(record).encode(errors="backslashreplace") + b"\n")

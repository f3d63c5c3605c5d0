"""The way to the supervisor: a JSON object a line, on what were the standard input and output.

The supervisor sends the spec first, then "report" when it wants the counts, and "answer" to a request about state.
The instance sends "ready" or "failure" once, "report" when it is asked, and "state" requests.
"""

from __future__ import annotations

import json
import os
import queue
import threading
from typing import Any, Callable

Json = dict[str, Any]


class Channel:
    def __init__(self) -> None:
        # The function gets an empty input, and all that it prints goes to the log.
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._writing = threading.Lock()
        self._asking = threading.Lock()
        self._answers: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self.spec: Json = json.loads(self._input.readline())

    def send(self, message: Json) -> None:
        line = json.dumps(message).encode() + b"\n"
        with self._writing:
            self._output.write(line)
            self._output.flush()

    def listen(self, report: Callable[[], Json]) -> None:
        threading.Thread(target=self._read, args=(report,), daemon=True).start()

    def _read(self, report: Callable[[], Json]) -> None:
        try:
            for line in self._input:
                message = json.loads(line)
                if "answer" in message:
                    self._answers.put(message["answer"])
                else:
                    self.send({"report": report()})
        finally:
            os._exit(1)  # The supervisor has gone.

    def ask_state(self, request: Json) -> Json:
        """Returns once the request is carried out, and on disk."""
        with self._asking:
            self.send({"state": request})
            answer = self._answers.get()
        if "error" in answer:
            raise RuntimeError(f"state {request['key']!r}: {answer['error']}")
        return answer

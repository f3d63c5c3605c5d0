"""Requests to a broker's admin API."""

import http.client
import json
from collections.abc import Iterator
from urllib.parse import urlsplit

JSON = "application/json"

# Answers yields what was asked, and what the broker answered.
Answers = Iterator[tuple[str, str]]


class Broker:
    def __init__(self, url: str) -> None:
        self.address = urlsplit(url).netloc

    def send(self, method: str, path: str, body: str | None = None, kind: str | None = JSON) -> tuple[int, str]:
        """Returns the status and the body. The status is 599 if no answer came."""
        connection = http.client.HTTPConnection(self.address, timeout=8)
        try:
            data = None if body is None else body.encode()
            connection.request(method, path, data, {"Content-Type": kind} if kind else {})
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
        except TimeoutError:
            return 599, ""
        finally:
            connection.close()

    def prepare(self, method: str, path: str, body: str | None = None) -> None:
        """Sends a request that must succeed."""
        for _ in range(5):  # A broker that has just started may be slow.
            status, text = self.send(method, "/admin/v2/" + path, body)
            if status < 300 or status == 409:
                return
        raise RuntimeError(f"{method} {path}: {status} {text}")

    def add_namespace(self, tenant: str) -> None:
        """Creates the tenant, with the namespace app."""
        self.prepare("PUT", f"tenants/{tenant}", json.dumps({"allowedClusters": ["standalone"]}))
        self.prepare("PUT", f"namespaces/{tenant}/app")

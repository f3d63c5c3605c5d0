"""Every route, sent right and in each of the wrong ways, for its status."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from client import JSON, Answers, Broker

# A Go test holds this file to having every route of the broker.
ROUTES = Path(__file__).parent.parent / "compare/scenarios/security-routes.txt"
TRANSACTIONS = [
    "coordinators", "coordinatorStats", "coordinatorStats?coordinatorId=99", "slowTransactions/1",
    "transactionMetadata/0/1", "coordinatorInternalStats/0", "transactionBufferStats/acme/app/t",
    "pendingAckStats/acme/app/t/s", "transactionInBufferStats/acme/app/t/0/1",
    "transactionInPendingAckStats/acme/app/t/s/0/1",
]  # fmt: skip


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: str | None = None
    kind: str | None = JSON


def samples() -> list[Request]:
    """Returns one request that is right for each route, in an order in which they work."""
    lines = [line for line in ROUTES.read_text().split("\n") if line.startswith("$ roles ")]
    listed = [Request(*shlex.split(line)[2:]) for line in lines]
    first = next(at for at, request in enumerate(listed) if request.path == "/status.html")
    transactions = [Request("GET", "/admin/v3/transactions/" + path) for path in TRANSACTIONS]
    return transactions + [request for request in listed[first:] if not request.path.endswith("/shutdown")]


Change = Callable[[Request], Request]


def in_path(pattern: str, replacement: str) -> Change:
    return lambda request: replace(request, path=re.sub(pattern, replacement, request.path))


def with_body(body: str | None) -> Change:
    return lambda request: request if request.body is None else replace(request, body=body)


def typed(kind: str | None) -> Change:
    return lambda request: request if request.method == "GET" else replace(request, kind=kind)


CHANGES: dict[str, Change] = {
    "right": lambda request: request,
    "no tenant": in_path("/acme/", "/nobody/"),
    "no namespace": in_path(r"/acme/app\b", "/acme/none"),
    "no topic": in_path(r"/app/[tp]\b", "/app/none"),
    "no subscription": in_path(r"/s\b", "/none"),
    "no cluster": in_path(r"/(far|standalone)\b", "/none"),
    "no bundle": in_path("0x.0000000_0x.{8}", "0x00000001_0x00000002"),
    "bad bundle": in_path("0x.0000000_0x.{8}", "0x_none"),
    "partitioned": in_path(r"/app/t\b", "/app/p"),
    "not partitioned": in_path(r"/app/p\b", "/app/t"),
    "partition": in_path(r"/app/t\b", "/app/p-partition-0"),
    "non-persistent": in_path("/persistent/", "/non-persistent/"),
    "no number": in_path(r"(?<=[/=])[01]\b", "x"),
    "negative": in_path(r"(?<=[/=])[01]\b", "-2"),
    "no body": with_body(None),
    "null": with_body("null"),
    "malformed": with_body("{"),
    "wrong shape": with_body("[[]]"),
    "plain text": typed("text/plain"),
    "form": typed("application/x-www-form-urlencoded"),
    "other JSON": typed("application/problem+json"),
    "untyped": typed(None),
}

RESERVED = [
    "persistent/acme/app/x__transaction_pending_ack",
    "non-persistent/acme/app/x__transaction_pending_ack",
    "persistent/pulsar/system/__transaction_log_99",
    "persistent/pulsar/system/transaction_coordinator_assign2",
    "persistent/acme/app/__transaction_log_0",
    "persistent/acme/app/a-partition-b",
    "persistent/acme/app/a-partition-0",
    "persistent/acme/app/a-partition--1",
    "persistent/acme/app/a-partition-01",
    "persistent/acme/app/a-partition-b-partition-0",
    "persistent/acme/app/p-partition-9",
    "persistent/acme/app/%20",
    "persistent/acme/app/a%20",
    "persistent/acme/app/t/subscription/pulsar.dedup",
    "persistent/acme/app/t/subscription/pulsar.repl.far",
    "persistent/acme/app/t/subscription/pulsar.replay",
    "persistent/acme/app/t/subscription/__compaction",
    "persistent/acme/app/t/subscription/%20",
    "persistent/acme/app/t/subscription/a%2Fb",
    "namespaces/acme/a%20b",
    "namespaces/acme/a+b",
    "namespaces/acme/caf%C3%A9",
]


def set_up(broker: Broker, tenant: str) -> None:
    broker.add_namespace(tenant)
    broker.prepare("PUT", "clusters/far", "{}")
    for domain in ("persistent", "non-persistent"):
        broker.prepare("PUT", f"{domain}/{tenant}/app/t")
        broker.prepare("PUT", f"{domain}/{tenant}/app/p/partitions", "2")
    for topic in ("t", "p"):
        broker.prepare("PUT", f"persistent/{tenant}/app/{topic}/subscription/s")


def ask(broker: Broker) -> Answers:
    """Makes one pass over the routes for each change, in a tenant of its own."""
    for number, (name, change) in enumerate(CHANGES.items()):
        tenant = f"routes{number}"
        set_up(broker, tenant)
        for index, sample in enumerate(samples()):
            request = change(sample)
            if request == sample and name != "right":
                continue
            body = request.body and request.body.replace("acme", tenant)
            status, _ = broker.send(request.method, request.path.replace("acme", tenant), body, request.kind)
            yield f"{name}: {request.method} {request.path} #{index}", str(status)
    set_up(broker, "names")
    for path in RESERVED:
        attempts: list[tuple[str, str | None]] = [(path, None)]
        if "persistent" in path and "/subscription/" not in path:
            attempts = [(path + "/partitions", "2"), (path, None), (path + "/subscription/s", None)]
        for full, body in attempts:
            status, _ = broker.send("PUT", "/admin/v2/" + full.replace("acme", "names"), body)
            yield f"name: PUT {full}", str(status)

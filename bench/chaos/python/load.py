"""The chaos test's load with Pulsar's Python client. The Go package chaos/load defines its input and its output.

Of the commands it obeys "finish" alone.
"""

import contextlib
import functools
import json
import os
import random
import sys
import threading
import time
import traceback
import zlib
from collections.abc import Callable
from typing import TypedDict, TypeVar

import pulsar  # type: ignore[import-untyped]

RECEIVER_QUEUE = 50
WINDOW = 200

T = TypeVar("T")


class ProducerSpec(TypedDict):
    name: str
    url: str
    topic: str
    mode: str
    keys: int


class SubscriptionSpec(TypedDict):
    name: str
    url: str
    topic: str
    type: str
    compacted: bool
    nacks: bool
    late: bool


class Plan(TypedDict):
    seed: int
    batchIndexAcks: bool
    producers: list[ProducerSpec]
    subscriptions: list[SubscriptionSpec]


class Load:
    """What the workers share."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.finishing = threading.Event()
        self.lock = threading.Lock()
        self.clients: dict[tuple[str, int], pulsar.Client] = {}
        # The library logs to standard output, so the history gets a descriptor of its own.
        self.history = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def record(self, kind: str, **fields: object) -> None:
        line = json.dumps({"kind": kind, **fields})
        with self.lock:
            self.history.write(line + "\n")

    def client(self, url: str, number: int) -> pulsar.Client:
        with self.lock:
            if (url, number) not in self.clients:
                self.clients[url, number] = pulsar.Client(url, operation_timeout_seconds=5)
            return self.clients[url, number]

    def new_random(self, name: str) -> random.Random:
        return random.Random(f"{self.plan['seed']} {name}")

    def retry(self, worker: str, attempt: Callable[[], T]) -> T:
        while True:
            try:
                return attempt()
            except pulsar.PulsarException as failure:
                self.record("remark", note=f"{worker}: {failure}")
                time.sleep(0.025)


def history_id(message_id: pulsar.MessageId) -> dict[str, int] | None:
    """Return None for the id in the receipt of a duplicate."""
    if message_id.ledger_id() < 0:
        return None
    return {
        "partition": max(0, message_id.partition()),
        "ledger": message_id.ledger_id(),
        "entry": message_id.entry_id(),
        "batch": max(0, message_id.batch_index()),
    }


class Sender:
    """One producer of the plan."""

    def __init__(self, load: Load, spec: ProducerSpec) -> None:
        self.load = load
        self.spec = spec
        self.name = spec["name"]
        self.random = load.new_random(self.name)
        self.window = threading.Semaphore(WINDOW)
        self.sent = 0
        self.last_confirmed = 0
        self.producer = load.retry(self.name, self.open)

    def open(self) -> pulsar.Producer:
        return self.load.client(self.spec["url"], 0).create_producer(
            self.spec["topic"],
            producer_name=self.name,
            send_timeout_millis=0,
            batching_enabled=self.spec["mode"] == "batched",
            batching_max_publish_delay_ms=5,
        )

    def run(self) -> None:
        while not self.load.finishing.wait(0.02):
            for _ in range(self.random.randint(1, 4) if self.spec["mode"] == "batched" else 1):
                self.send()
        before = self.sent
        while self.last_confirmed <= before:
            self.send()
            self.await_answers()
        self.load.record("finish", producer=self.name)

    def await_answers(self) -> None:
        for _ in range(WINDOW):
            self.window.acquire()
        self.window.release(WINDOW)

    def send(self) -> None:
        self.window.acquire()
        self.sent += 1
        payload = f"{self.name} {self.sent} ".encode() + self.random.randbytes(self.random.randrange(100))
        key = f"{self.name}-{self.sent % self.spec['keys']}" if self.spec["keys"] else None
        self.load.record("send", producer=self.name, number=self.sent, key=key, sum=zlib.crc32(payload))
        self.producer.send_async(payload, functools.partial(self.answered, self.sent), partition_key=key)

    def answered(self, number: int, result: pulsar.Result, message_id: pulsar.MessageId) -> None:
        if result == pulsar.Result.Ok:
            self.load.record("confirm", producer=self.name, number=number, id=history_id(message_id))
            self.last_confirmed = max(self.last_confirmed, number)
        else:
            self.load.record("fail", producer=self.name, number=number, note=str(result))
        self.window.release()


def produce(load: Load, spec: ProducerSpec) -> None:
    Sender(load, spec).run()


def note(load: Load, spec: SubscriptionSpec, message: pulsar.Message) -> None:
    payload = message.data()
    if spec["compacted"] and not payload:
        return  # The library hands on the empty places that compaction has left in a batch.
    fields = payload.split(b" ", 2)
    is_named = len(fields) == 3 and fields[1].isdigit()
    load.record(
        "receive",
        subscription=spec["name"],
        producer=fields[0].decode("latin-1") if is_named else None,
        number=int(fields[1]) if is_named else None,
        key=message.partition_key(),
        sum=zlib.crc32(payload),
        id=history_id(message.message_id()),
    )


def next_message(receive_within: Callable[[int], pulsar.Message]) -> pulsar.Message:
    """Wait in steps. Without a time-out, the library now and then swaps two messages, even of one batch."""
    while True:
        with contextlib.suppress(pulsar.Timeout):
            return receive_within(1000)


def read(load: Load, spec: SubscriptionSpec, client: pulsar.Client) -> None:
    reader = client.create_reader(
        spec["topic"],
        pulsar.MessageId.earliest,
        receiver_queue_size=RECEIVER_QUEUE,
        is_read_compacted=spec["compacted"],
    )
    while True:
        note(load, spec, next_message(reader.read_next))


def consume(load: Load, spec: SubscriptionSpec, client: pulsar.Client) -> None:
    types = {
        "exclusive": pulsar.ConsumerType.Exclusive,
        "failover": pulsar.ConsumerType.Failover,
        "shared": pulsar.ConsumerType.Shared,
        "keyshared": pulsar.ConsumerType.KeyShared,
    }
    consumer = client.subscribe(
        spec["topic"],
        spec["name"],
        consumer_type=types[spec["type"]],
        initial_position=pulsar.InitialPosition.Earliest,
        receiver_queue_size=RECEIVER_QUEUE,
        is_read_compacted=spec["compacted"],
        batch_index_ack_enabled=load.plan["batchIndexAcks"],
        negative_ack_redelivery_delay_ms=100,
    )
    luck = load.new_random(spec["name"])
    try:
        while True:
            message = next_message(consumer.receive)
            if spec["nacks"] and luck.randrange(100) == 0:
                consumer.negative_acknowledge(message)
                continue
            note(load, spec, message)
            consumer.acknowledge(message)
    finally:
        consumer.close()


def receive(load: Load, spec: SubscriptionSpec, worker: int) -> None:
    if spec["late"]:
        load.finishing.wait()
    session = read if spec["type"] == "reader" else consume
    load.retry(spec["name"], functools.partial(session, load, spec, load.client(spec["url"], worker)))


def start(worker: Callable[[], None]) -> None:
    """Run a worker in a thread. One that raises ends the process, which fails the run."""

    def run() -> None:
        try:
            worker()
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()


def main() -> None:
    load = Load(json.loads(sys.stdin.readline()))
    for producer in load.plan["producers"]:
        start(functools.partial(produce, load, producer))
    for subscription in load.plan["subscriptions"]:
        for worker in range(1 if subscription["type"] in ("exclusive", "reader") else 2):
            start(functools.partial(receive, load, subscription, worker))
    for command in sys.stdin:
        if command.strip() == "finish":
            load.finishing.set()
    os._exit(0)


if __name__ == "__main__":
    main()

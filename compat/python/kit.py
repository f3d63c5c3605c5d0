"""One scenario's client and topic, and the assertions."""

import contextlib
import json
import os
import re
import socket
import threading
import time
import urllib.request

import pulsar
from pulsar import ConsumerType, InitialPosition, MessageId

SERVICE_URL, ADMIN_URL = os.environ["SERVICE_URL"], os.environ["ADMIN_URL"]
PATIENCE_MILLIS = 30_000
LOG = pulsar.FileLogger(pulsar.LoggerLevel.Warn, os.environ["PULSAR_HOME"] + "/client.log")
SCENARIOS = {}


def scenario(*variants):
    """Registers a function, once for each variant. One that returns a function is continued by it after the restart."""

    def register(function):
        name = function.__name__.replace("_", " ")
        if not variants:
            SCENARIOS[name] = function
        for variant in variants:
            SCENARIOS[f"{name}: {getattr(variant, 'name', variant)}"] = lambda t, variant=variant: function(t, variant)

    return register


def admin(method, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{ADMIN_URL}/admin/v2/{path}", data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
        return json.loads(response.read() or "null")


class Kit:
    def __init__(self, title):
        self.name = re.sub("[^a-z0-9]+", "-", title.lower())
        self.namespace = "public/default"
        self.owned = contextlib.ExitStack()
        self.client = self.connect(SERVICE_URL)

    def close(self):
        self.owned.close()

    def connect(self, url):
        client = pulsar.Client(url, logger=LOG)
        self.owned.callback(client.shutdown)
        return client

    def relay(self):
        return self.owned.enter_context(contextlib.closing(Relay()))

    def own_namespace(self, **policies):
        """Moves the scenario's topic to a namespace of its own, and sets policies there by their paths."""
        self.namespace = f"public/{self.name}"
        if self.namespace not in admin("GET", "namespaces/public"):
            admin("PUT", f"namespaces/{self.namespace}")
        for path, value in policies.items():
            admin("PUT" if path == "schemaCompatibilityStrategy" else "POST", f"namespaces/{self.namespace}/{path}", value)

    @property
    def topic(self):
        return f"persistent://{self.namespace}/{self.name}"

    def admin(self, method, suffix, body=None):
        return admin(method, self.topic.replace("://", "/") + suffix, body)

    def stats(self, suffix=""):
        return self.admin("GET", suffix + "/stats")

    def subscription(self, suffix=""):
        return self.stats(suffix)["subscriptions"]["s"]

    def await_backlog(self, entries):
        eventually(f"a backlog of {entries}", lambda: self.subscription()["msgBacklog"] == entries)

    def producer(self, suffix="", client=None, **options):
        return self.keep((client or self.client).create_producer(self.topic + suffix, block_if_queue_full=True, **options))

    def batcher(self, **options):
        """Returns a producer whose batches end only at a flush."""
        return self.producer(batching_enabled=True, batching_max_publish_delay_ms=3_600_000, **options)

    def consumer(self, kind=ConsumerType.Exclusive, topic=None, name="s", client=None, **options):
        return self.keep((client or self.client).subscribe(topic or self.topic, name, kind, initial_position=InitialPosition.Earliest, **options))

    def reader(self, start=MessageId.earliest, **options):
        return self.keep(self.client.create_reader(self.topic, start, **options))

    def keep(self, handle):
        """The client closes a producer or a consumer as soon as nothing refers to it."""
        self.owned.callback(lambda: handle)
        return handle


class Relay:
    """Forwards a loopback port to the broker's, as a container's port mapping does, and can fail as a network does."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"pulsar://127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets, self.dropped, self.bytes = [], set(), {"requests": 0, "answers": 0}
        self.copiers = []
        self.acceptor = in_background(self._accept)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                broker = socket.create_connection(("127.0.0.1", SERVICE_URL.rpartition(":")[2]))
                self.sockets += [client, broker]
                for way in (client, broker, "requests"), (broker, client, "answers"):
                    self.copiers.append(in_background(self._copy, *way))

    def _copy(self, source, target, way):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 14):
                if way not in self.dropped:
                    self.bytes[way] += len(data)
                    target.sendall(data)

    def cut(self):
        """Ends the connections so far. New ones work."""
        for connection in list(self.sockets):
            shut_down(connection)
        self.dropped = set()

    def close(self):
        """Closes a socket only after its threads have ended, since another scenario may be given its descriptor at once."""
        shut_down(self.listener)
        self.acceptor.join()
        self.cut()
        for copier in self.copiers:
            copier.join()
        for connection in [self.listener, *self.sockets]:
            connection.close()


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def shut_down(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def numbers(start, end):
    return [str(n) for n in range(start, end)]


def send(producer, texts, key=lambda text: None):
    """Sends without waiting, flushes, and returns the ids."""
    receipts = {}
    for i, text in enumerate(texts):
        # The id that a callback is given does not outlive it.
        def keep(result, message_id, i=i):
            receipts[i] = result, MessageId.deserialize(message_id.serialize())

        producer.send_async(text.encode(), keep, partition_key=key(text))
    producer.flush()
    eventually("the receipts", lambda: len(receipts) == len(texts))
    equal({pulsar.Result.Ok}, {result for result, _ in receipts.values()})
    return [receipts[i][1] for i in range(len(texts))]


def receive(consumer, count):
    return [consumer.receive(PATIENCE_MILLIS) for _ in range(count)]


def poll(consumer, millis):
    with contextlib.suppress(pulsar.Timeout):
        return consumer.receive(millis)


def values(messages):
    return [message.data().decode() for message in messages]


def take(consumer, count):
    """Receives and acknowledges."""
    messages = receive(consumer, count)
    for message in messages:
        consumer.acknowledge(message)
    return values(messages)


def collect(consumers, count):
    """Takes messages from whichever consumer has one, and returns each consumer's."""
    got = [[] for _ in consumers]

    def has_all():
        for consumer, messages in zip(consumers, got):
            while message := poll(consumer, 10):
                messages.append(message)
                consumer.acknowledge(message)
        return sum(map(len, got)) >= count

    eventually(f"{count} messages", has_all)
    return [values(messages) for messages in got]


def read_all(reader):
    messages = []
    while reader.has_message_available():
        messages.append(reader.read_next(PATIENCE_MILLIS))
    return values(messages)


def check(is_true, otherwise):
    if not is_true:
        raise AssertionError(otherwise)


def equal(want, got):
    check(want == got, f"got {got!r:.120}, want {want!r:.120}")


def same_items(want, got):
    equal(sorted(want), sorted(got))


@contextlib.contextmanager
def refused(kind):
    with contextlib.suppress(kind):
        yield
        raise AssertionError(f"no {kind.__name__}")


def eventually(what, is_true):
    end = time.monotonic() + PATIENCE_MILLIS / 1000
    while not is_true():
        check(time.monotonic() < end, f"gave up waiting for {what}")
        time.sleep(0.02)

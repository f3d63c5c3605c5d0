"""Receives messages, calls the function, and writes and acknowledges what comes of it.

The main thread loads the user's code and makes every call. Each consumer has a thread that feeds it, and the client's
own threads hear of stored messages.
"""

from __future__ import annotations

import base64
import contextlib
import inspect
import queue
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable

import pulsar

from pulsarkit_runner import clients, logs
from pulsarkit_runner.channel import Channel, Json
from pulsarkit_runner.context import Context
from pulsarkit_runner.loader import Loader, SetupError, described
from pulsarkit_runner.tally import Tally

DEFAULT_SERDE = "serde.IdentitySerDe"
# How many messages may wait for the main thread, beside those in the consumers' own queues.
READ_AHEAD = 16


@dataclass
class Source:
    consumer: Any
    # The consumer's schema reads the payload if there is no serde.
    serde: Any


class Delivery:
    """One input, which is settled when its call has returned and all that the call sent is stored."""

    def __init__(self, source: Source, message: Any, acks: bool, nacks: bool) -> None:
        self.source = source
        self.message = message
        self._acks = acks
        self._nacks = nacks
        self._lock = threading.Lock()
        self._unfinished = 1
        self._has_failed = False

    def extend(self) -> bool:
        """Adds a send to wait for, unless it is too late for that."""
        with self._lock:
            if self._unfinished:
                self._unfinished += 1
            return self._unfinished > 0

    def finish(self, is_success: bool) -> None:
        with self._lock:
            self._has_failed |= not is_success
            self._unfinished -= 1
            if self._unfinished:
                return
        if self._has_failed and self._nacks:
            self.source.consumer.negative_acknowledge(self.message)
        elif not self._has_failed and self._acks:
            self.source.consumer.acknowledge(self.message)


@contextlib.contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except pulsar.PulsarException as error:
        raise SetupError(f"cannot {doing}: {error}") from None


class Instance:
    current: Delivery

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.spec = channel.spec
        self.config: Json = self.spec["config"]
        self.tally = Tally()
        channel.listen(self.tally.report)
        self.log = logs.start()
        self._loader = Loader(self.spec["paths"])
        self._serdes: dict[str, Any] = {}
        self._side_producers: dict[str, Any] = {}
        self._producers: list[Any] = []
        self._consumers: dict[str, Any] = {}
        self._inbox: queue.SimpleQueue[Delivery | Exception | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(READ_AHEAD)
        self._is_stopping = False
        self._call = self._load_function()
        self.client = clients.connect(self.spec["broker"])
        self._log_topic = self._open_log_topic()
        self._output, self._output_serde = self._open_output()
        self._sources = [self._open_input(topic) for topic in self.config["inputSpecs"]]

    def _load_function(self) -> Callable[[Any], Any]:
        name = self.config["className"]
        found = self._loader.find(name)
        is_module = inspect.ismodule(found)
        target = found if is_module else self._loader.make(name)
        process: Any = getattr(target, "process", None)
        if not callable(process):
            needed = "a function process(input)" if is_module else "a method process(self, input, context)"
            raise SetupError(f"{name} needs {needed}")
        if is_module:
            return lambda value: process(value)
        context = Context(self)
        return lambda value: process(value, context)

    def _open_producer(self, topic: str, **options: Any) -> Any:
        producer = clients.producer(self.client, self.spec, topic, **options)
        self._producers.append(producer)
        return producer

    def _open_log_topic(self) -> logs.TopicHandler | None:
        topic = self.config.get("logTopic")
        if not topic:
            return None
        with explained(f"write to the log topic {topic}"):
            return logs.TopicHandler(self._open_producer(topic), self.spec["hidden"])

    def _open_output(self) -> tuple[Any, Any]:
        topic = self.config.get("output")
        if not topic:
            return None, None
        schema = clients.schema(self._loader, self.config.get("outputSchemaType", ""),
                                self.config.get("outputTypeClassName", ""), self.spec["outputSchemaProperties"] or {})
        serde = None if schema else self.serde(self.config.get("outputSerdeClassName", DEFAULT_SERDE))
        options = clients.output_options(self._loader, self.config["producerConfig"], schema)
        with explained(f"write to {topic}"):
            return self._open_producer(topic, **options), serde

    def _open_input(self, topic: str) -> Source:
        given = self.config["inputSpecs"][topic]
        schema = clients.schema(self._loader, given.get("schemaType", ""),
                                self.config.get("inputTypeClassName", ""), given["schemaProperties"])
        serde = None if schema else self.serde(given.get("serdeClassName", DEFAULT_SERDE))
        with explained(f"subscribe to {topic}"):
            consumer = clients.subscribe(self.client, self._loader, self.spec, topic, schema)
        self._consumers[topic] = consumer
        return Source(consumer, serde)

    def serde(self, name: str) -> Any:
        if name not in self._serdes:
            self._serdes[name] = self._loader.make(name)
        return self._serdes[name]

    def side_producer(self, topic: str, compression: Any) -> Any:
        if topic not in self._side_producers:
            kind = pulsar.CompressionType.NONE if compression is None else compression
            self._side_producers[topic] = self._open_producer(topic, compression_type=kind)
        return self._side_producers[topic]

    def consumer_of(self, topic: str) -> Any:
        """Takes an input as it was typed, or the topic of a message."""
        for name in (topic, re.sub(r"-partition-\d+$", "", topic)):
            if name in self._consumers:
                return self._consumers[name]
        raise ValueError(f"Invalid topicname {topic}")

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        for source in self._sources:
            threading.Thread(target=self._feed, args=(source,), daemon=True).start()
        self.channel.send({"ready": True})
        while not self._is_stopping:
            item = self._inbox.get()
            if isinstance(item, Exception):
                raise SetupError(f"cannot receive: {item}")
            if item:
                self._room.release()
                self._handle(item)
        # The results are stored first, because that sends the acknowledgements which closing the consumers waits for.
        with contextlib.suppress(pulsar.PulsarException):
            for producer in self._producers:
                producer.flush()
            self.client.close()

    def _stop(self, _signal: int, _frame: object) -> None:
        self._is_stopping = True
        self._inbox.put(None)

    def _feed(self, source: Source) -> None:
        guarantee = self.config["processingGuarantees"]
        acks = guarantee == "ATLEAST_ONCE" and self.config["autoAck"]
        try:
            while True:
                message = source.consumer.receive()
                self._room.acquire()
                self._inbox.put(Delivery(source, message, acks, nacks=guarantee != "ATMOST_ONCE"))
        except Exception as error:
            self._inbox.put(error)

    def _handle(self, delivery: Delivery) -> None:
        self.current = delivery
        self.tally.received()
        message = delivery.message
        self._consumers.setdefault(message.topic_name(), delivery.source.consumer)
        try:
            if self.config["processingGuarantees"] == "ATMOST_ONCE":
                delivery.source.consumer.acknowledge(message)
            is_success = self._process(delivery)
        except Exception:
            self.log.exception("The message %s could not be read, or its result written", message.message_id())
            self.tally.system_exception(traceback.format_exc())
            is_success = False
        delivery.finish(is_success)

    def _process(self, delivery: Delivery) -> bool:
        message = delivery.message
        serde = delivery.source.serde
        value = serde.deserialize(message.data()) if serde else message.value()
        started = time.perf_counter()
        self._set_logging(True)
        try:
            result = self._call(value)
        except Exception as error:
            self.log.error("The function failed at the message %s\n%s", message.message_id(), described(error))
            self.tally.user_exception(described(error))
            return False
        finally:
            self._set_logging(False)
        seconds = time.perf_counter() - started
        if result is not None and self._output:
            self._write(result, message)
        self.tally.processed(seconds)
        return True

    def _set_logging(self, is_on: bool) -> None:
        sys.stdout.flush()
        if self._log_topic:
            self._log_topic.is_on = is_on

    def _write(self, result: Any, message: Any) -> None:
        content = self._output_serde.serialize(result) if self._output_serde else result
        if content is None:
            return
        properties = dict(message.properties()) if self.config["forwardSourceMessageProperty"] else {}
        properties["__pfn_input_topic__"] = message.topic_name()
        properties["__pfn_input_msg_id__"] = base64.urlsafe_b64encode(message.message_id().serialize()).decode()
        self.send(self._output, content, {"properties": properties}, None)

    def send(self, producer: Any, content: Any, options: Json, callback: Callable[[Any, Any], None] | None) -> None:
        delivery = self.current
        is_awaited = delivery.extend()

        # An exception that left this would end the process.
        def stored(result: Any, message_id: Any) -> None:
            is_success = result == pulsar.Result.Ok
            try:
                if not is_success:
                    failure = f"Failed to publish to topic [{producer.topic()}] with error [{result}]"
                    self.tally.system_exception(failure)
                    logs.complain(failure)
                if callback:
                    callback(result, message_id)
            except Exception:
                self.tally.user_exception(traceback.format_exc())
                logs.complain(traceback.format_exc())
            if is_awaited:
                with contextlib.suppress(pulsar.PulsarException):  # The message then comes again.
                    delivery.finish(is_success)

        try:
            producer.send_async(content, stored, **options)
        except Exception:
            if is_awaited:
                delivery.finish(True)  # Nothing was sent, and the caller decides what that means.
            raise

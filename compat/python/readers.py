"""Reading from a place, and the compacted view."""

import time

from kit import PATIENCE_MILLIS, check, equal, eventually, numbers, read_all, receive, scenario, send, take, values
from pulsar import MessageId
from pulsar.schema import StringSchema


def producer_of(t, kind):
    return t.batcher() if kind == "batches" else t.producer()


def fill(t, kind):
    """Sends 0 to 8, three at a time, and returns their ids as a reader sees them."""
    producer = producer_of(t, kind)
    for start in 0, 3, 6:
        send(producer, numbers(start, start + 3))
    reader = t.reader()
    return [MessageId.deserialize(reader.read_next(PATIENCE_MILLIS).message_id().serialize()) for _ in range(9)]


def compact(t):
    t.admin("PUT", "/compaction")
    eventually("the compaction", lambda: t.admin("GET", "/compaction")["status"] == "SUCCESS")


@scenario("entries", "batches")
def readers(t, kind):
    check(not t.reader().has_message_available(), "an empty topic has a message")
    ids = fill(t, kind)
    equal(numbers(0, 9), read_all(t.reader()))
    equal(numbers(5, 9), read_all(t.reader(ids[4])))
    equal(numbers(4, 9), read_all(t.reader(ids[4], start_message_id_inclusive=True)))
    tail = t.reader(MessageId.latest)
    equal([], read_all(tail))
    t.producer().send(b"9")
    equal(b"9", tail.read_next(PATIENCE_MILLIS).data())


@scenario("entries", "batches")
def seek_by_id_and_last_message_id(t, kind):
    consumer = t.consumer(start_message_id_inclusive=True)
    ids = fill(t, kind)
    receive(consumer, 9)
    last = consumer.get_last_message_id()
    equal((ids[8].entry_id(), ids[8].batch_index()), (last.entry_id(), last.batch_index()))
    consumer.seek(ids[4])
    equal(numbers(4, 9), values(receive(consumer, 5)))
    consumer.seek(MessageId.earliest)
    equal(numbers(0, 9), values(receive(consumer, 9)))


@scenario()
def seek_by_time(t):
    consumer, producer = t.consumer(), t.producer()
    send(producer, numbers(0, 3))
    moment = receive(consumer, 3)[2].publish_timestamp() + 1
    eventually("the clock", lambda: time.time() * 1000 > moment)
    send(producer, numbers(3, 6))
    receive(consumer, 3)
    consumer.seek(moment)
    equal(numbers(3, 6), take(consumer, 3))
    reader = t.reader(MessageId.latest)
    reader.seek(moment)
    equal(numbers(3, 6), values(reader.read_next(PATIENCE_MILLIS) for _ in range(3)))


@scenario()
def compaction(t):
    """It deletes no key, because Apache Pulsar 4.0.8 keeps an empty message from this client."""
    producer = t.producer()
    for key, value in ("a", b"1"), ("b", b"2"), ("a", b"3"), ("b", b"5"):
        producer.send(value, partition_key=key)
    compact(t)
    equal(["3", "5"], read_all(t.reader(is_read_compacted=True)))
    producer.send(b"6", partition_key="a")
    equal(["3", "5", "6"], take(t.consumer(is_read_compacted=True), 3))
    equal(5, len(read_all(t.reader())))


@scenario()
def table_view(t):
    producer = t.producer(schema=StringSchema())
    for key, value in "a1", "b2", "a3":
        producer.send(value, partition_key=key)
    compact(t)
    view = t.keep(t.client.create_table_view(t.topic, schema=StringSchema()))
    equal((2, "3", "2"), (len(view), view.get("a"), view.get("b")))
    producer.send("", partition_key="a")
    producer.send("4", partition_key="c")
    eventually("the new key", lambda: view.get("c") == "4")
    equal((2, None), (len(view), view.get("a")))

"""Lookups, and connections that end."""

import pulsar
from kit import ADMIN_URL, check, equal, eventually, numbers, read_all, receive, refused, same_items, scenario, send, take, values


@scenario()
def keep_alive_drops_a_silent_client_and_keeps_an_idle_one(t):
    idle, relay = t.producer(), t.relay()
    silent = t.consumer(client=t.connect(relay.url))
    idle.send(b"held")
    receive(silent, 1)
    since = t.stats()["publishers"][0]["connectedSince"]
    relay.dropped.add("requests")
    eventually("the silent consumer to go", lambda: not t.subscription()["consumers"])
    equal(since, t.stats()["publishers"][0]["connectedSince"])
    equal(["held"], take(t.consumer(), 1))


@scenario()
def a_client_that_vanishes_frees_its_name_and_its_slot(t):
    relay = t.relay()
    vanishing = t.connect(relay.url)
    t.producer(client=vanishing, producer_name="one").send(b"held")
    receive(t.consumer(client=vanishing), 1)
    with refused(pulsar.ProducerBusy):
        t.producer(producer_name="one")
    with refused(pulsar.ConsumerBusy):
        t.consumer()
    relay.close()
    eventually("both to go", lambda: not t.stats()["publishers"] and not t.subscription()["consumers"])
    t.producer(producer_name="one").send(b"new")
    equal(["held", "new"], take(t.consumer(), 2))


@scenario()
def lookup_over_http(t):
    over_http = t.connect(ADMIN_URL)
    t.admin("PUT", "/partitions", 2)
    equal([f"{t.topic}-partition-{p}" for p in range(2)], over_http.get_topic_partitions(t.topic))
    send(t.producer(client=over_http), numbers(0, 4))
    same_items(numbers(0, 4), take(t.consumer(client=over_http), 4))


@scenario()
def a_remapped_port(t):
    relay, value = t.relay(), "x" * 50_000
    send(t.producer(client=t.connect(relay.url)), [value])
    check(relay.bytes["requests"] > len(value), "the message went round the mapped port")
    equal([value], read_all(t.reader()))


@scenario()
def unload(t):
    consumer, producer = t.consumer(), t.producer()
    send(producer, numbers(0, 4))
    consumer.acknowledge_cumulative(receive(consumer, 4)[1])
    t.await_backlog(2)
    t.admin("PUT", "/unload")
    send(producer, numbers(4, 6))
    equal(numbers(2, 6), values(receive(consumer, 4)))


@scenario()
def termination(t):
    send(t.producer(), numbers(0, 3))
    equal(2, t.admin("POST", "/terminate")["entryId"])
    with refused(pulsar.TopicTerminated):
        t.producer()
    equal(numbers(0, 3), read_all(t.reader()))

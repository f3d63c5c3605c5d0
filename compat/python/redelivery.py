"""Messages that come later, or again. This client has no retry topics."""

import time
from datetime import timedelta

from kit import check, equal, poll, receive, scenario, send, take, values
from pulsar import ConsumerDeadLetterPolicy, ConsumerType

# A broker may deliver up to one tick early.
TICK_SECONDS = 0.1


def send_delayed(producer, seconds):
    producer.send(b"never", deliver_after=timedelta(hours=1))
    producer.send(b"now")
    due = time.time() + seconds
    producer.send(b"later", deliver_at=int(due * 1000))
    return due


def receive_delayed(consumer, due):
    equal(["now", "later"], take(consumer, 2))
    check(time.time() >= due - TICK_SECONDS - 0.001, "it came early")
    equal(None, poll(consumer, 500))


@scenario()
def delayed_delivery(t):
    receive_delayed(t.consumer(ConsumerType.Shared), send_delayed(t.producer(), 1.5))
    equal(["never", "now", "later"], take(t.consumer(name="at-once"), 3))


@scenario()
def delayed_delivery_across_a_restart(before):
    before.consumer(ConsumerType.Shared).close()
    due = send_delayed(before.producer(), 8)
    return lambda t: receive_delayed(t.consumer(ConsumerType.Shared), due)


@scenario(ConsumerType.Exclusive, ConsumerType.Failover, ConsumerType.Shared, ConsumerType.KeyShared)
def negative_acknowledgements(t, kind):
    consumer = t.consumer(kind, negative_ack_redelivery_delay_ms=100)
    send(t.producer(), ["good", "bad"])
    take(consumer, 1)
    t.await_backlog(1)
    is_counted = kind in (ConsumerType.Shared, ConsumerType.KeyShared)
    for count in range(3):
        [message] = receive(consumer, 1)
        equal((b"bad", count if is_counted else 0), (message.data(), message.redelivery_count()))
        consumer.negative_acknowledge(message)


@scenario()
def acknowledgement_timeout(t):
    consumer = t.consumer(ConsumerType.Shared, unacked_messages_timeout_ms=10_000)  # The least that it takes.
    t.producer().send(b"slow")
    equal([0, 1], [message.redelivery_count() for message in receive(consumer, 2)])


@scenario()
def dead_letter_topic(t):
    dead = t.consumer(topic=t.topic + "-dead")
    policy = ConsumerDeadLetterPolicy(2, t.topic + "-dead")
    consumer = t.consumer(ConsumerType.Shared, negative_ack_redelivery_delay_ms=100, dead_letter_policy=policy)
    t.producer().send(b"poison")
    for _ in range(3):
        consumer.negative_acknowledge(*receive(consumer, 1))
    equal(["poison"], values(receive(dead, 1)))
    t.await_backlog(0)

"""How the consumers of a subscription share its messages. This client has no priority levels."""

import random
import re

import pulsar
from kit import check, collect, equal, eventually, numbers, poll, receive, refused, same_items, scenario, send, take, values
from pulsar import ConsumerKeySharedPolicy, ConsumerType, KeySharedMode

KEYS = numbers(0, 20)


def key_of(text):
    return text.partition(":")[0]


@scenario()
def failover_deals_partitions_by_name(t):
    def await_active(names):
        eventually(names, lambda: [t.subscription(f"-partition-{p}").get("activeConsumerName") for p in range(4)] == list(names))

    t.admin("PUT", "/partitions", 4)
    c, a, b = (t.consumer(ConsumerType.Failover, consumer_name=name) for name in "cab")
    await_active("abca")
    for partition in numbers(0, 4):
        send(t.producer(f"-partition-{partition}"), [partition])
    same_items(["0", "3"], values(receive(a, 2)))
    equal(["1", "2"], take(b, 1) + take(c, 1))
    eventually("the acknowledgements", lambda: not any(t.subscription(f"-partition-{p}")["msgBacklog"] for p in (1, 2)))
    a.close()
    await_active("bcbc")
    equal(["0", "3"], take(b, 1) + take(c, 1))


@scenario()
def shared_takes_turns(t):
    consumers = [t.consumer(ConsumerType.Shared) for _ in range(3)]
    eventually("permits", lambda: all(c["availablePermits"] for c in t.subscription()["consumers"]))
    producer, shares = t.producer(), []
    for n in numbers(0, 6):
        producer.send(n.encode())
        shares.append(collect(consumers, 1).index([n]))
    same_items([0, 0, 1, 1, 2, 2], shares)


@scenario("maxUnackedMessagesPerConsumer", "maxUnackedMessagesPerSubscription")
def unacknowledged_limit(t, policy):
    t.own_namespace(**{policy: 10})
    consumer = t.consumer(ConsumerType.Shared, receiver_queue_size=4)
    send(t.producer(), numbers(0, 60))
    held = receive(consumer, 10)
    while message := poll(consumer, 1000):
        held.append(message)
    check(len(held) <= 20, f"{len(held)} messages are unacknowledged")
    for message in held:
        consumer.acknowledge(message)
    equal([numbers(len(held), 60)], collect([consumer], 60 - len(held)))


@scenario()
def key_shared_sticky_ranges(t):
    def sticky(first, last):
        return t.consumer(ConsumerType.KeyShared, key_shared_policy=ConsumerKeySharedPolicy(KeySharedMode.Sticky, sticky_ranges=[(first, last)]))

    lower, upper = sticky(0, 32767), sticky(32768, 65535)
    with refused(pulsar.ConsumerAssignError):
        sticky(100, 40000)
    send(t.producer(), [f"{key}:{n}" for n in range(3) for key in KEYS], key_of)
    low, high = ({key_of(text) for text in texts} for texts in collect([lower, upper], 3 * len(KEYS)))
    check(low and high, "one consumer got every key")
    same_items(KEYS, [*low, *high])


@scenario()
def key_shared_keeps_order_while_consumers_come_and_go(t):
    """Each round, a consumer joins, the others handle a few messages, and one may leave with a full queue."""
    producer, consumers, seen, chance = t.producer(), [], {key: [] for key in KEYS}, random.Random(1)

    def handle_some():
        for consumer in consumers:
            for _ in range(10):
                if not (message := poll(consumer, 10)):
                    break
                seen[message.partition_key()].append(message.data().decode())
                consumer.acknowledge(message)
        return sum(map(len, seen.values())) >= 24 * len(KEYS)

    for turn in range(8):
        consumers.append(t.consumer(ConsumerType.KeyShared, consumer_name=f"c{turn}", receiver_queue_size=15))
        send(producer, [f"{key}:{n}" for n in range(3 * turn, 3 * turn + 3) for key in KEYS], key_of)
        handle_some()
        if turn % 2:
            consumers.pop(chance.randrange(len(consumers))).close()
    eventually("all messages", handle_some)
    for key, texts in seen.items():
        equal([f"{key}:{n}" for n in range(24)], texts)


@scenario()
def several_topics(t):
    t.admin("PUT", "-b/partitions", 2)
    consumer = t.consumer(topic=[t.topic + "-a", t.topic + "-b"])
    send(t.producer("-a"), numbers(0, 2))
    send(t.producer("-b"), numbers(2, 6))
    same_items(numbers(0, 6), take(consumer, 6))


@scenario()
def pattern(t):
    t.own_namespace()
    t.admin("PUT", "-b/partitions", 2)
    for suffix in "-a", "-b", "-a-not":
        send(t.producer(suffix), [suffix, suffix])
    same_items(["-a", "-a", "-b", "-b"], take(t.consumer(topic=re.compile(t.topic + r"-[ab](-partition-\d)?")), 4))
    equal([], t.admin("GET", "-a-not/subscriptions"))

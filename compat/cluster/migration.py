"""A namespace goes from the bundled broker to the cluster, though the copy is killed, and from there to another bundled one."""

import os
import random
import shlex
import subprocess

import pulsar
from pulsar import schema

from kit import APACHE, HERE, ROOT, Bundled, attempt, check, eventually, kill, numbered, owned, sh, unique

PARTITIONS, ORDERS, EVENTS = 4, 60_000, 40_000
ODD_NAME = "half done+/%41"


class Older(schema.Record):
    n = schema.Integer()


class Newer(schema.Record):
    n = schema.Integer()
    m = schema.Integer(default=7, required=True, required_default=True)


def whole(m):
    return m.data(), m.partition_key(), m.properties(), m.event_timestamp(), m.publish_timestamp(), m.producer_name()


def details(content):
    n = int(content[1:])
    return {"partition_key": f"k{n % 97}", "properties": {"n": str(n)}, "event_timestamp": 1_000_000 + n}


def consume(side, topic, name, count, is_done):
    """Takes a number of messages, and acknowledges those that is_done picks."""
    taken = []
    with side.client() as client:
        consumer = client.subscribe(topic, name, consumer_type=pulsar.ConsumerType.Shared, batch_index_ack_enabled=True)
        for _ in range(count):
            taken.append((message := consumer.receive(60_000)).data())
            if is_done(message.data()):
                consumer.acknowledge(message)
        consumer.close()
    return taken


def drain(side, topic, name, count):
    """All that a subscription has, if that is as much as expected: its backlog is then empty."""
    taken = consume(side, topic, name, count, lambda _: True)
    stats = "partitioned-stats" if topic.endswith("orders") else "stats"
    eventually(f"{name} has nothing more", lambda: side.json(f"topics {stats} {topic}")["subscriptions"][name]["msgBacklog"] == 0, 30)
    return sorted(taken)


def fill(ours, ns):
    """Returns what each subscription has yet to get, by its topic and name."""
    ours.admin(f"tenants create {ns.split('/')[0]} -r ops")
    ours.admin(f"namespaces create {ns}")
    ours.admin(f"namespaces set-retention {ns} -t 1d -s 1G")
    ours.admin(f"namespaces set-message-ttl {ns} -ttl 86400")
    ours.admin(f"topics create-partitioned-topic {ns}/orders -p {PARTITIONS}")
    for topic, name in ("orders", "untouched"), ("orders", ODD_NAME), ("events", "batches"):
        ours.admin(f"topics create-subscription {ns}/{topic} -s {shlex.quote(name)}")
    ours.admin(f"topicPolicies set-deduplication {ns}/events --enable")
    orders, events = numbered("o", ORDERS), numbered("e", EVENTS)
    ours.send(f"{ns}/orders", orders, details, batching_enabled=False)
    for half in events[: EVENTS // 2], events[EVENTS // 2 :]:  # Each producer starts its sequence ids again.
        ours.send(f"{ns}/events", half, details, batching_enabled=True, batching_max_messages=10, batching_max_publish_delay_ms=600_000,
                  compression_type=pulsar.CompressionType.LZ4)

    holes = set(random.Random(1).sample(orders, 1000))
    done = set(consume(ours, f"{ns}/orders", ODD_NAME, ORDERS // 2, lambda content: content not in holes)) - holes
    consume(ours, f"{ns}/events", "batches", EVENTS // 2, lambda content: int(content[1:]) % 1000 != 13)
    # A batch with a hole comes again whole.
    batches = [content for n, content in enumerate(events) if n >= EVENTS // 2 or n % 1000 // 10 == 1]

    ours.send(f"{ns}/large", [random.Random(2).randbytes(12 << 20), b"small"], batching_enabled=False, chunking_enabled=True)
    ours.send(f"{ns}/typed", [Older(n=1)], schema=schema.AvroSchema(Older))
    ours.send(f"{ns}/typed", [Newer(n=2, m=3)], schema=schema.AvroSchema(Newer))
    return {("orders", "untouched"): orders, ("orders", ODD_NAME): set(orders) - done, ("events", "batches"): batches}


def contents(side, ns):
    return [side.read(f"{ns}/{topic}", whole) for topic in [*(f"orders-partition-{n}" for n in range(PARTITIONS)), "events", "large"]]


def positions(side, ns):
    topics = [*(f"orders-partition-{n}" for n in range(PARTITIONS)), "events"]
    return [{name: (cursor["markDeletePosition"], cursor["individuallyDeletedMessages"]) for name, cursor in
             side.json(f"topics stats-internal {ns}/{topic}")["cursors"].items()} for topic in topics]


def verify(title, side, ns, originals, due):
    found = contents(side, ns)
    check(f"{title}: {sum(map(len, found)):,} messages, in order, with their keys, properties and times", sum(found, []), sum(originals, []))
    values = side.read(f"{ns}/typed", lambda m: m.value().n, schema=schema.AvroSchema(Newer))
    check(f"{title}: each message is read by its own schema", values, [1, 2])
    for (topic, name), want in due.items():
        check(f"{title}: the subscription '{name}' goes on with {len(want):,}", drain(side, f"{ns}/{topic}", name, len(want)), sorted(want))


def under_way(line, topic, entries):
    """Starts a migration, and returns it once the topic has more than a number of entries."""
    copy = subprocess.Popen(shlex.split(line), env=os.environ | {"PULSAR_HOME": str(ROOT)}, stdout=subprocess.PIPE, text=True)
    owned.callback(copy.kill)
    eventually("the copy is under way", lambda: copy.poll() is not None or APACHE.entries(topic) > entries)
    return copy


def compacted(ours, ns):
    """On Apache's broker, a compacted view outlives the entries that it was made of."""
    topic = f"{ns}/table"
    APACHE.admin(f"namespaces create {ns} -c pulsar-cluster")
    APACHE.send(topic, numbered("r", 300), details, batching_enabled=False)
    APACHE.admin(f"topics compact {topic}")
    APACHE.admin(f"topics compaction-status {topic} --wait-complete")
    APACHE.admin(f"topics unload {topic}")
    APACHE.send(topic, numbered("r", 3, 300), details, batching_enabled=False)
    eventually("it is trimmed", lambda: [APACHE.admin(f"topics trim-topic {topic}")] and APACHE.entries(topic) == 3)
    APACHE.admin(f"migrate {topic} --to {ours.web}")
    check("what only compaction has kept is copied", ours.read(topic), numbered("r", 100, 203))
    APACHE.admin(f"topics delete {topic} --force")
    ours.admin(f"migrate {topic} --to {APACHE.web}")
    APACHE.admin(f"topics compaction-status {topic} --wait-complete")
    check("and is compacted again on the way back", APACHE.read(topic, is_read_compacted=True), numbered("r", 97, 206))


def refused_entry(ours, ns):
    """Apache's broker would store what follows an entry that it refuses."""
    topic, sent = f"{ns}/limited", [*numbered("a", 50), b"x" * 5000, *numbered("b", 50)]
    ours.send(topic, sent, batching_enabled=False)
    APACHE.admin(f"topics create {topic}")
    APACHE.admin(f"topicPolicies set-max-message-size {topic} -m 1000")
    eventually("the limit applies", lambda: APACHE.admin(f"topicPolicies get-max-message-size {topic}") == "1000")
    line = ours.line(f"migrate {topic} --to {APACHE.web}")
    check("an entry over the target's limit stops the copy", "Exceed maximum message size" in attempt(line).stderr)
    APACHE.admin(f"topicPolicies remove-max-message-size {topic}")
    eventually("it goes through", lambda: sh(line))
    check("and leaves no gap", APACHE.read(topic), sent)


def run():
    ours, tenant = Bundled(), unique("migration")
    ns, line = f"{tenant}/shop", f"migrate {tenant}/shop --to {APACHE.web}"
    due = fill(ours, ns)
    originals, before = contents(ours, ns), positions(ours, ns)
    ours.admin(f"{line} --dry-run")
    check("a dry run changes nothing", tenant in APACHE.json("tenants list"), False)

    watched, stored = f"{ns}/orders-partition-0", 0
    for time in "once", "again":
        (copy := under_way(ours.line(line), watched, stored + 1000)).kill()
        code, stored = copy.wait(), APACHE.entries(watched)
        check(f"the copy is killed midway {time}, after {stored:,} entries of one partition", code == -9 and stored < len(originals[0]))
    last = under_way(ours.line(line), watched, stored + 500)
    APACHE.admin(f"namespaces unload {ns}")
    check("the next run finishes it, though its topics are unloaded", last.communicate(timeout=600)[0].splitlines()[-1], f"The target matches the source: {ORDERS + EVENTS + 4} messages in 7 topics or partitions")
    check("a further one copies nothing", {record["copied"] for record in ours.json(line)}, {0})
    check("the source's subscriptions are as they were", positions(ours, ns), before)
    check("the set-up is the same", APACHE.admin(f"export {ns}"), ours.admin(f"export {ns}"))
    java = sh(f"{HERE}/../apache/bin/pulsar-client read {ns}/events -m earliest -n 2", QUIET="1")
    check("Java's client sees only the message's own properties", "key:[k1], properties:[n=1], content:e1" in java)
    same = attempt(APACHE.line(f"migrate {ns} --to http://127.0.0.1:8090"))
    check("two brokers of one cluster are refused", "same cluster" in same.stderr)

    kill(ours.home, "standalone")
    back = Bundled()
    back.admin(f"migrate {tenant} --from {APACHE.web}")
    verify("on Apache", APACHE, ns, originals, due)
    verify("back on ours", back, ns, originals, due)
    compacted(back, f"{tenant}/tables")
    refused_entry(back, f"{tenant}/tables")

"""The bundled broker and the cluster replicate to each other, and each is killed while entries are on their way."""

import pulsar
from pulsar import schema

from kit import APACHE, BROKERS, Bundled, attempt, check, eventually, kill, numbered, owned, owner, revive, scratch, sh, unique
from migration import Newer, Older, details, whole

BACKLOG = 20_000


def join(ours, apache, ns, to_ours="", to_apache=""):
    """Makes the namespace on both, until the part ends."""
    tenant = ns.split("/")[0]
    ours.admin(f"clusters create pulsar-cluster {to_apache or f'--url {apache.web} --broker-url {apache.url}'}")
    verb = "update" if "local" in apache.json("clusters list") else "create"
    apache.admin(f"clusters {verb} local {to_ours or f'--url {ours.web} --broker-url {ours.url}'}")
    for side in ours, apache:
        side.admin(f"tenants create {tenant} -c local,pulsar-cluster")
        side.admin(f"namespaces create {ns} -c {side.name}")
        side.admin(f"namespaces set-retention {ns} -t 1d -s 1G")
        side.admin(f"namespaces set-deduplication {ns} --enable")
    for side in ours, apache:
        side.admin(f"namespaces set-clusters {ns} -c local,pulsar-cluster")
    owned.callback(attempt, apache.line(f"namespaces set-clusters {ns} -c pulsar-cluster"))


def link(side, topic):
    (stats,) = side.json(f"topics stats {topic}")["replication"].values()
    return stats


def settle(topic, *sides):
    for side in sides:
        eventually(f"{side.name} has sent all of {topic}", lambda: (s := link(side, topic))["connected"] and s["replicationBacklog"] == 0, 300)


def own_properties(message):
    data, key, properties, *rest = whole(message)
    return data, key, {name: value for name, value in properties.items() if not name.startswith("__MSG_PROP_")}, *rest


def one_way(ns, source, target):
    title, topic = f"{source.name} to {target.name}", f"{ns}/from-{source.name}"
    source.send(topic, numbered("a", 20), details, batching_enabled=False)
    source.send(topic, numbered("b", 200), details, batching_enabled=True, batching_max_messages=7, compression_type=pulsar.CompressionType.ZSTD)
    source.send(topic, [b"c" * (11 << 20), b"after"], batching_enabled=False, chunking_enabled=True)
    sent = source.read(topic, own_properties)
    sh(f"pulsar-client --url {source.url} produce {topic} -m mine --disable-replication")
    settle(topic, source, target)
    check(f"{title}: plain, batched and chunked messages arrive as they were, but not one that is kept back", target.read(topic, own_properties), sent)
    check(f"{title}: nothing comes back", len(source.read(topic)), len(sent) + 1)
    check(f"{title}: both count the entries", [link(source, topic)["msgOutCount"] > 0, link(target, topic)["msgInCount"] > 0], [True, True])

    source.send(f"{topic}-typed", [Older(n=1)], schema=schema.AvroSchema(Older))
    source.send(f"{topic}-typed", [Newer(n=2, m=3)], schema=schema.AvroSchema(Newer))
    settle(f"{topic}-typed", source)
    versions = len(target.json(f"schemas get {topic}-typed --all-version"))
    check(f"{title}: schemas follow", [versions, *target.read(f"{topic}-typed", lambda m: m.value().n, schema=schema.AvroSchema(Newer))], [2, 1, 2])

    for verb, count in ("create", 2), ("update", 3):
        source.admin(f"topics {verb}-partitioned-topic {topic}-parts -p {count}")
        source.send(last := f"{topic}-parts-partition-{count - 1}", [b"p"])
        settle(last, source)
        found = target.json(f"topics get-partitioned-topic-metadata {topic}-parts")["partitions"]
        check(f"{title}: partitions follow {verb}-partitioned-topic", [found, target.read(last)], [count, [b"p"]])


def markers(ns, ours):
    """For a replicated subscription, Apache's broker puts markers among the messages, and sends them here too."""
    topic = f"{ns}/marked"
    APACHE.admin(f"topics create-subscription {topic} -s s")
    APACHE.admin(f"topics set-replicated-subscription-status {topic} -s s --enable")
    settle(topic, APACHE, ours)
    APACHE.send(topic, [b"before"])
    eventually("a marker has come", lambda: ours.entries(topic) > 1)
    APACHE.send(topic, [b"after"])
    eventually("both have come", lambda: len(ours.read(topic)) > 1)
    check("no reader gets Apache's markers", ours.read(topic), [b"before", b"after"])
    for side in APACHE, ours:
        found = side.json(f"migrate {topic} --to-embedded={scratch()}")
        check(f"and a migration from {side.name} leaves them out", [record["copied"] for record in found if "copied" in record], [2])


def non_persistent(ns, source, target):
    topic = f"non-persistent://{ns}/from-{source.name}"
    with target.client() as client:
        got = []
        client.subscribe(topic, "s", message_listener=lambda _, message: got.append(message.data()))
        eventually("one has come", lambda: source.send(topic, [b"live"]) or got)
    check(f"{source.name} to {target.name}: a non-persistent topic is replicated", got[0], b"live")


def rate(ns, ours):
    topic = f"{ns}/slow"
    ours.admin(f"topics create {topic}")
    ours.admin(f"topicPolicies set-replicator-dispatch-rate {topic} -md 2 -dt 3600")
    ours.send(topic, numbered("s", 5), batching_enabled=False)
    eventually("two have gone", lambda: link(ours, topic)["replicationBacklog"] == 3)
    check("the replicator's rate holds the rest back", APACHE.read(topic), numbered("s", 2))


def refused_entry(ns, ours):
    topic, sent = f"{ns}/limited", [*numbered("a", 50), b"x" * 5000, *numbered("b", 50)]
    APACHE.admin(f"topics create {topic}")
    APACHE.admin(f"topicPolicies set-max-message-size {topic} -m 1000")
    eventually("the limit applies", lambda: APACHE.admin(f"topicPolicies get-max-message-size {topic}") == "1000")
    ours.send(topic, sent, batching_enabled=False)
    eventually("it has been tried again", lambda: link(ours, topic)["msgOutCount"] > 52)
    APACHE.admin(f"topicPolicies remove-max-message-size {topic}")
    settle(topic, ours)
    check("an entry that Apache refuses waits, and leaves no gap", APACHE.read(topic), sent)


def survive(title, topic, ours, crash, recover):
    """Builds a backlog on each side, and kills one side while both flow."""
    sides = {ours: numbered("ours", BACKLOG), APACHE: numbered("apache", BACKLOG)}
    ours.admin(f"topics create {topic}")
    ours.admin(f"topicPolicies set-replicator-dispatch-rate {topic} -md 1 -dt 1")
    ours.send(topic, sides[ours], batching_enabled=False)
    # Apache's replicator is slowed from this side: under a dispatch rate of its own it may stall.
    ours.admin(f"topicPolicies set-publish-rate {topic} -m 300")
    APACHE.send(topic, sides[APACHE], batching_enabled=False)
    port = owner(topic)
    eventually("Apache's flows", lambda: ours.entries(topic) > BACKLOG + 500)
    ours.admin(f"topicPolicies remove-replicator-dispatch-rate {topic}")
    left = eventually("ours flows", lambda: (n := link(ours, topic)["replicationBacklog"]) < BACKLOG - 1500 and [n, 2 * BACKLOG - ours.entries(topic)])
    crash(port)
    check(f"{title} with {left[0]:,} and {left[1]:,} entries yet to go", min(left) > 0)
    recover(port)
    ours.admin(f"topicPolicies remove-publish-rate {topic}")
    settle(topic, ours, APACHE)
    for side in sides:
        found = side.read(topic)
        check(f"{title}: {side.name} has each message once, in order", sorted(found, key=lambda content: content.startswith(b"apache")), sum(sides.values(), []))


def run():
    # Apache's replicator adds to an entry, and does not send a full chunk unless the other side's limit leaves room for that.
    ours, ns = Bundled(f"maxMessageSize={(5 << 20) + 1024}"), f"{unique('geo')}/ns"
    join(ours, APACHE, ns)
    for source, target in (ours, APACHE), (APACHE, ours):
        one_way(ns, source, target)
        non_persistent(ns, source, target)
    markers(ns, ours)
    rate(ns, ours)
    refused_entry(ns, ours)
    survive("ours is killed", f"{ns}/first", ours, lambda _: kill(ours.home, "standalone"), lambda _: ours.start())
    survive("Apache's broker is killed", f"{ns}/second", ours, lambda port: kill(BROKERS[port], "broker"), revive)

"""What a producer can ask for."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pulsar
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from kit import SERVICE_URL, check, collect, equal, eventually, numbers, read_all, receive, refused, same_items, scenario, send, take
from pulsar import CompressionType, ConsumerType, PartitionsRoutingMode, ProducerAccessMode


@scenario()
def batch_index_acknowledgements(t):
    first = t.consumer(ConsumerType.Shared, batch_index_ack_enabled=True)
    send(t.batcher(), numbers(0, 100))
    equal(1, t.subscription()["msgBacklog"])
    for index, message in enumerate(receive(first, 100)):
        if index not in (3, 70):
            first.acknowledge(message)
    first.close()
    equal(["3", "70"], take(t.consumer(ConsumerType.Shared, batch_index_ack_enabled=True), 2))
    t.await_backlog(0)


@scenario(CompressionType.LZ4, CompressionType.ZLib, CompressionType.ZSTD, CompressionType.SNAPPY)
def compression(t, kind):
    texts = [n * 20_000 for n in numbers(0, 4)]
    send(t.batcher(compression_type=kind), texts[:3])
    send(t.producer(compression_type=kind), texts[3:])
    check(t.stats()["bytesInCounter"] < 10_000, "the messages were not compressed")
    equal(texts, read_all(t.reader()))


@scenario(ConsumerType.Exclusive, ConsumerType.Shared)
def chunks_of_interleaved_producers(t, kind):
    consumers = [t.consumer(kind) for _ in range(3 if kind == ConsumerType.Shared else 1)]
    producers = [t.producer(client=t.connect(SERVICE_URL), chunking_enabled=True) for _ in range(3)]
    texts = [n * 900_000 for n in numbers(0, 6)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, producers, [texts[:2], texts[2:4], texts[4:]]))
    equal(24, t.stats()["msgInCounter"])
    same_items(texts, sum(collect(consumers, 6), []))
    t.await_backlog(0)


@scenario()
def encryption(t):
    key = rsa.generate_private_key(65537, 2048)
    paths = [f"{os.environ['PULSAR_HOME']}/{name}.pem" for name in ("public", "private")]
    with open(paths[0], "wb") as public, open(paths[1], "wb") as private:
        public.write(key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))
        private.write(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption()))
    keys = pulsar.CryptoKeyReader(*paths)
    t.own_namespace(encryptionRequired=True)
    send(t.batcher(encryption_key="k", crypto_key_reader=keys), ["secret", "too"])
    equal(["secret", "too"], take(t.consumer(crypto_key_reader=keys), 2))
    [sealed] = receive(t.consumer(name="keyless", crypto_failure_action=pulsar.ConsumerCryptoFailureAction.CONSUME), 1)
    check(b"secret" not in sealed.data(), "the payload is in the clear")


@scenario()
def routing_modes(t):
    t.admin("PUT", "/partitions", 3)
    consumer = t.consumer()

    def spread(**options):
        send(t.producer(**options), numbers(0, 6))
        return Counter(message.topic_name()[-1] for message in receive(consumer, 6))

    equal({"0": 2, "1": 2, "2": 2}, spread(message_routing_mode=PartitionsRoutingMode.RoundRobinDistribution))
    equal(1, len(spread(message_routing_mode=PartitionsRoutingMode.UseSinglePartition)))
    equal({"2": 6}, spread(message_router=lambda message, partitions: partitions - 1))


@scenario()
def growing_a_partitioned_topic_under_load(t):
    """This client looks for new partitions only once a minute, so the consumer and a second producer come after."""
    t.admin("PUT", "/partitions", 2)
    t.consumer().close()
    old = t.producer()
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(lambda: [old.send(n.encode()) for n in numbers(0, 100)])
        t.admin("POST", "/partitions", 5)
        send(t.producer(), numbers(100, 110))
        load.result()
    equal(2, t.subscription("-partition-4")["msgBacklog"])
    same_items(numbers(0, 110), take(t.consumer(), 110))


@scenario()
def deduplication_across_a_restart(before):
    before.own_namespace(deduplication=True)
    before.consumer().close()
    send(before.producer(producer_name="p", send_timeout_millis=0), numbers(0, 5))

    def after(t):
        t.own_namespace()
        producer = t.producer(producer_name="p", send_timeout_millis=0)
        equal(4, producer.last_sequence_id())
        equal(-1, producer.send(b"again", sequence_id=3).entry_id())
        producer.send(b"5", sequence_id=5)
        equal(numbers(0, 6), take(t.consumer(), 6))

    return after


@scenario()
def deduplication_of_sends_whose_receipts_were_lost(t):
    t.own_namespace(deduplication=True)
    relay = t.relay()
    producer = t.producer(client=t.connect(relay.url), send_timeout_millis=0)
    send(producer, ["0"])
    relay.dropped.add("answers")
    for n in numbers(1, 10):
        producer.send_async(n.encode(), lambda result, message_id: None)
    eventually("the first sends", lambda: t.stats()["msgInCounter"] >= 10)
    relay.cut()
    send(producer, ["10"])
    equal(numbers(0, 11), read_all(t.reader()))


@scenario()
def access_modes(t):
    holder = t.producer(access_mode=ProducerAccessMode.Exclusive)
    with refused(pulsar.ProducerFenced):
        t.producer(access_mode=ProducerAccessMode.Exclusive)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(t.producer, client=t.connect(SERVICE_URL), access_mode=ProducerAccessMode.WaitForExclusive, send_timeout_millis=5000)
        eventually("the waiting producer", lambda: t.stats()["waitingPublishers"] == 1)
        holder.send(b"0")
        check(not waiting.done(), "the waiting producer did not wait")
        holder.close()
    heir = waiting.result()
    heir.send(b"1")
    t.producer(access_mode=ProducerAccessMode.ExclusiveWithFencing).send(b"2")
    with refused(pulsar.PulsarException):
        heir.send(b"fenced")
    equal(numbers(0, 3), read_all(t.reader()))

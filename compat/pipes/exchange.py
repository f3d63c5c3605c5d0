"""Sends messages from Pulsar's Python client through pulsar-client, and reads them again with the Python client."""

import os
import random
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import pulsar
from pulsar.schema import AvroSchema

KEYS = os.environ["KEYS"]
COUNT = 1200  # More than the thousand after which pulsar-client batches.
PATIENCE_MILLIS = 30_000
COMPRESSIONS = {
    "none": pulsar.CompressionType.NONE,
    "lz4": pulsar.CompressionType.LZ4,
    "zlib": pulsar.CompressionType.ZLib,
    "zstd": pulsar.CompressionType.ZSTD,
    "snappy": pulsar.CompressionType.SNAPPY,
}


def sh(line: str) -> str:
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{line}: {done.stderr}")
    return done.stdout


def equal(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r:.300}, want {want!r:.300}")


def subscribe(client: pulsar.Client, topic: str, **options: Any) -> pulsar.Consumer:
    return client.subscribe(topic, "python", initial_position=pulsar.InitialPosition.Earliest, **options)


def describe(message: pulsar.Message) -> tuple[object, ...]:
    return message.partition_key(), message.ordering_key(), message.properties(), message.event_timestamp(), message.data()


def round_trip(compression: str, layout: str, is_encrypted: bool, client: pulsar.Client, topic: str) -> None:
    keys = pulsar.CryptoKeyReader(f"{KEYS}/rsa.pub", f"{KEYS}/rsa.pem") if is_encrypted else None
    consumers = [subscribe(client, name, crypto_key_reader=keys) for name in (topic, f"{topic}-piped", f"{topic}-copied")]
    producer = client.create_producer(
        topic,
        compression_type=COMPRESSIONS[compression],
        batching_enabled=layout == "batches",
        chunking_enabled=layout == "chunks",
        block_if_queue_full=True,
        encryption_key="k" if is_encrypted else None,
        crypto_key_reader=keys,
    )
    numbers = random.Random(1)
    for i in range(COUNT):
        size = 700_000 if layout == "chunks" and i % 500 == 7 else 1 + i % 90
        producer.send_async(
            numbers.randbytes(size),
            None,
            properties={"n": f"é{i}"},
            event_timestamp=i + 1,
            partition_key=f"key-{i // 10}" if i // 10 % 3 == 0 else None,
            ordering_key=f"order-{i // 10}" if i // 10 % 3 == 1 else None,
        )
    producer.flush()
    producer.close()
    private = f"-ekv {KEYS}/rsa.pem" if is_encrypted else ""
    public = f"-ekn k -ekv {KEYS}/rsa.pub" if is_encrypted else ""
    sh(
        f"pulsar-client read {topic} --to-end --output json {private} | "
        f"pulsar-client produce {topic}-piped --input json --compression {compression} -c {public}"
    )
    sh(f"pulsar-client copy {topic} {topic}-copied")
    for _ in range(COUNT):
        original, *others = (describe(consumer.receive(PATIENCE_MILLIS)) for consumer in consumers)
        equal(others, [original, original])
    for consumer in consumers:
        consumer.close()


def schema_versions(client: pulsar.Client, topic: str) -> None:
    def version(*names: str) -> AvroSchema:
        return AvroSchema(None, {"type": "record", "name": "T", "fields": [{"name": n, "type": "string"} for n in names]})

    client.create_producer(topic, schema=version("from", "to")).send({"from": "alice", "to": "bob"})
    consumer = subscribe(client, topic, schema=version("to", "from"))
    sh(f"pulsar-client read {topic} --to-end -st auto_consume --output raw | pulsar-client produce {topic} --stdin -vs auto")
    equal(sh(f"pulsar-client read {topic} --to-end -st auto_consume --template '{{{{.Decoded.to}}}}'"), "bob\nbob\n")
    for _ in range(2):
        equal(consumer.receive(PATIENCE_MILLIS).value(), {"from": "alice", "to": "bob"})


def dead_letters(client: pulsar.Client, topic: str) -> None:
    sh(f"pulsar-admin topics create-partitioned-topic {topic} -p 1; pulsar-admin topics create-subscription {topic}-dead -s replay")
    consumer = subscribe(
        client,
        topic,
        consumer_type=pulsar.ConsumerType.Shared,
        negative_ack_redelivery_delay_ms=100,
        dead_letter_policy=pulsar.ConsumerDeadLetterPolicy(1, f"{topic}-dead"),
    )
    client.create_producer(topic).send(b"x", partition_key="k", properties={"own": "1"})
    for _ in range(2):
        consumer.negative_acknowledge(consumer.receive(PATIENCE_MILLIS))
    home = sh(f"timeout 30 pulsar-client read {topic}-dead -m earliest --template '{{{{.Properties.REAL_TOPIC}}}}'")
    equal(home, f"persistent://public/default/{topic}-partition-0\n")
    sh(f"pulsar-client replay {topic}-dead -s replay")
    back = consumer.receive(PATIENCE_MILLIS)
    equal((back.data(), back.partition_key(), back.properties()), (b"x", "k", {"own": "1"}))


def main() -> int:
    checks: dict[str, Callable[[pulsar.Client, str], None]] = {
        f"{compression}-{layout}-{'encrypted' if is_encrypted else 'clear'}": partial(round_trip, compression, layout, is_encrypted)
        for compression in COMPRESSIONS
        for layout in ("plain", "batches", "chunks")
        for is_encrypted in (False, True)
    }
    checks |= {"schema-versions": schema_versions, "dead-letters": dead_letters}
    client = pulsar.Client(os.environ["SERVICE_URL"], logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error))
    passed = 0
    for name, check in checks.items():
        try:
            check(client, f"python-{name}")
            passed += 1
        except (AssertionError, pulsar.PulsarException) as failure:
            print(f"FAIL {name}: {failure}")
    client.close()
    print(f"{passed} of {len(checks)} pass")
    return 0 if passed == len(checks) else 1


if __name__ == "__main__":
    sys.exit(main())

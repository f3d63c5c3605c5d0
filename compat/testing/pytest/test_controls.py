"""The controls, as an application on Pulsar's Python client meets them. No test sleeps."""

import queue
from datetime import timedelta

import pulsar
import pytest

pytestmark = pytest.mark.pulsar_broker(setup="../setup.yaml")

PATIENCE_SECONDS = 30


@pytest.fixture
def client(pulsar_broker):
    client = pulsar.Client(pulsar_broker.service_url, logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error))
    yield client
    client.close()


def subscribe(client, topic):
    return client.subscribe(topic, "audit", consumer_type=pulsar.ConsumerType.Shared)


def receive(consumer):
    return consumer.receive(PATIENCE_SECONDS * 1000).data()


def send_async(producer, payload):
    """Return the queue that gets the result."""
    results = queue.Queue()
    producer.send_async(payload, lambda result, _: results.put(result))
    return results


def test_a_delay_of_24_hours(pulsar_broker, client):
    consumer = subscribe(client, "reminders")
    producer = client.create_producer("reminders")
    producer.send(b"tomorrow", deliver_after=timedelta(hours=24))
    pulsar_broker.advance(timedelta(hours=23))
    producer.send(b"today")
    assert receive(consumer) == b"today"
    pulsar_broker.advance(3600)
    assert receive(consumer) == b"tomorrow"


def test_a_ttl(pulsar_broker, client):
    producer = client.create_producer("public/expiring/offers")
    producer.send(b"stale")
    pulsar_broker.advance(timedelta(minutes=45))
    producer.send(b"fresh")
    pulsar_broker.advance(timedelta(minutes=45))
    assert receive(subscribe(client, "public/expiring/offers")) == b"fresh"


def test_a_redelivery_after_a_dropped_connection(pulsar_broker, client):
    consumer = subscribe(client, "orders")
    client.create_producer("orders").send(b"open")
    assert receive(consumer) == b"open"
    pulsar_broker.drop_connections(topic="orders")
    assert receive(consumer) == b"open"


@pytest.mark.parametrize(("topic", "copies"), [("public/default/payments", 2), ("public/deduplicated/payments", 1)])
def test_a_lost_receipt(pulsar_broker, client, topic, copies):
    consumer = subscribe(client, topic)
    producer = client.create_producer(topic)
    pulsar_broker.lose_receipts(1, topic=topic)
    results = send_async(producer, b"pay")
    assert receive(consumer) == b"pay"
    assert results.empty()

    pulsar_broker.drop_connections()
    assert results.get(timeout=PATIENCE_SECONDS) == pulsar.Result.Ok
    producer.send(b"end")
    reader = client.create_reader(topic, pulsar.MessageId.earliest)
    stored = [reader.read_next(PATIENCE_SECONDS * 1000).data() for _ in range(copies + 1)]
    assert stored == [b"pay"] * copies + [b"end"]


def test_a_delayed_receipt(pulsar_broker, client):
    consumer = subscribe(client, "orders")
    producer = client.create_producer("orders")
    pulsar_broker.delay_receipts(timedelta(hours=1))
    results = send_async(producer, b"slow")
    assert receive(consumer) == b"slow"
    assert results.empty()
    pulsar_broker.advance(timedelta(hours=1))
    assert results.get(timeout=PATIENCE_SECONDS) == pulsar.Result.Ok


def test_a_send_timeout(pulsar_broker, client):
    producer = client.create_producer("orders", send_timeout_millis=50)
    pulsar_broker.delay_receipts(60)
    with pytest.raises(pulsar.Timeout):
        producer.send(b"slow")


def test_a_failed_publish(pulsar_broker, client):
    consumer = subscribe(client, "orders")
    producer = client.create_producer("orders")
    pulsar_broker.fail_publishes(1)
    with pytest.raises(pulsar.ProducerBlockedQuotaExceededException):
        producer.send(b"refused")
    producer.send(b"kept")
    assert receive(consumer) == b"kept"


def test_a_restart(pulsar_broker, client):
    producer = client.create_producer("public/expiring/offers")
    producer.send(b"before")
    pulsar_broker.restart()
    producer.send(b"after")
    consumer = subscribe(client, "public/expiring/offers")
    assert [receive(consumer), receive(consumer)] == [b"before", b"after"]

"""200 tests that each pass a message. With SHARED set they share one broker, and else each gets a clean one."""

import os

import pulsar
import pytest

from pulsarkit import Broker


@pytest.fixture(scope="session")
def shared_broker():
    with Broker() as broker:
        yield broker


@pytest.mark.parametrize("number", range(200))
def test_a_message_arrives(request, number):
    broker = request.getfixturevalue("shared_broker" if os.environ.get("SHARED") else "pulsar_broker")
    client = pulsar.Client(broker.service_url, logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error))
    consumer = client.subscribe(f"orders-{number}", "audit")
    client.create_producer(f"orders-{number}").send(b"hello")
    assert consumer.receive(30_000).data() == b"hello"
    client.close()

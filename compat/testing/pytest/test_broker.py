"""The wheel's programs and the class Broker."""

import subprocess
import sys

import pytest

from pulsarkit import Broker, BrokerError, find_program


@pytest.mark.parametrize("name", ["pulsar-admin", "pulsar-client", "pulsar-daemon"])
def test_the_wheel_has_the_program(name):
    assert "pulsarkit" in subprocess.check_output([find_program(name), "--version"], text=True)


def test_a_directory_keeps_the_data(tmp_path):
    with Broker(directory=tmp_path) as broker:
        broker.admin("topics", "create", "orders")
    assert "messaging service is ready" in broker.log()
    with pytest.raises(BrokerError, match="has ended"):
        broker.restart()
    with Broker(directory=tmp_path) as broker:
        assert broker.admin("topics", "list", "public/default") == "persistent://public/default/orders\n"


def test_a_mistake_is_named(pulsar_broker):
    with pytest.raises(BrokerError, match="did not start: .*maxMessageSize"):
        Broker(settings={"maxMessageSize": "lots"})
    with pytest.warns(UserWarning, match="noSuchKey"):
        Broker(settings={"noSuchKey": 1}).close()
    with pytest.raises(BrokerError, match="only forward"):
        pulsar_broker.advance(-1)
    with pytest.raises(BrokerError, match="Topic name is not valid"):
        pulsar_broker.lose_receipts(1, topic="")
    with pytest.raises(BrokerError, match="does not exist"):
        pulsar_broker.admin("topics", "list", "public/missing")


def test_the_controls_work_with_authorization():
    settings = {"authenticationEnabled": True, "authorizationEnabled": True, "anonymousUserRole": "guest"}
    with Broker(settings=settings) as broker:
        assert broker.reset()


def test_the_controls_work_with_only_tls(tmp_path):
    key = tmp_path / "key.pem"
    certificate = tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=broker"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    settings = {"webServicePort": "", "webServicePortTls": 0, "tlsKeyFilePath": key}
    with Broker(settings={**settings, "tlsCertificateFilePath": certificate}) as broker:
        assert broker.admin_url.startswith("https://")
        assert broker.reset()
        assert broker.admin("tenants", "list") == "public\npulsar\n"


def test_a_broker_ends_with_a_process_that_does_not_close_it(tmp_path):
    script = f"import os, pulsarkit; broker = pulsarkit.Broker(directory={str(tmp_path)!r}); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    Broker(directory=tmp_path).close()  # It would find the directory locked.

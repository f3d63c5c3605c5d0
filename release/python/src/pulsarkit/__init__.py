"""A Pulsar broker for a test, with a clock to move and faults to inject."""

from pulsarkit._broker import Broker, BrokerError
from pulsarkit._programs import find_program

__all__ = ["Broker", "BrokerError", "find_program"]

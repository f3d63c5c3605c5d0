"""The fixture pulsar_broker. Under pytest-xdist each worker has a session, and so brokers, of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from pulsarkit._broker import OTHER_BROKER_VARIABLES, Broker, BrokerError

_MARKER = "pulsar_broker"
_MOST_BROKERS = 4
_MOST_LOG_LINES = 500


@dataclass(frozen=True)
class _Spec:
    """What a test asks of its broker. Tests that ask for the same share a process."""

    settings: tuple[tuple[str, Any], ...]
    setup: Path | None
    # The broker reads the file once, so one that has changed needs another broker.
    setup_content: bytes


@dataclass(frozen=True)
class _Use:
    broker: Broker
    log_start: int


_USE = pytest.StashKey[_Use]()


class _Pool:
    """Keeps the brokers that were used last, because a reset is quicker than a start."""

    def __init__(self) -> None:
        self._brokers: dict[_Spec, Broker] = {}

    def clean_broker(self, spec: _Spec) -> Broker:
        broker = self._brokers.pop(spec, None)
        if broker is None or not _reuse(broker):
            broker = Broker(settings=dict(spec.settings), setup=spec.setup)
        self._brokers[spec] = broker
        if len(self._brokers) > _MOST_BROKERS:
            _discard(self._brokers.pop(next(iter(self._brokers))))
        return broker

    def close(self) -> None:
        for broker in self._brokers.values():
            _discard(broker)


def _reuse(broker: Broker) -> bool:
    """Give up a broker that an earlier test has ended, or whose ports that test's clients may come back to."""
    with contextlib.suppress(BrokerError):
        if broker.reset():
            return True
    _discard(broker)
    return False


def _discard(broker: Broker) -> None:
    with contextlib.suppress(BrokerError):  # How an earlier test's broker ends is not this test's failure.
        broker.close()


def _spec_of(item: pytest.Item) -> _Spec:
    """Merge the markers of a test, its class and its module. The closest one wins."""
    settings: dict[str, Any] = {}
    setup = None
    closest_last = [mark for node in item.listchain() for mark in node.own_markers if mark.name == _MARKER]
    for mark in closest_last:
        if mark.args or mark.kwargs.keys() - {"settings", "setup"}:
            pytest.fail(f"the marker {_MARKER} takes only the keywords settings and setup", pytrace=False)
        settings.update(mark.kwargs.get("settings") or {})
        setup = mark.kwargs.get("setup", setup)
    path = None if setup is None else item.path.parent / setup
    return _Spec(tuple(sorted(settings.items())), path, b"" if path is None else path.read_bytes())


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{_MARKER}(settings={{}}, setup=None): the settings of the fixture pulsar_broker, "
        "and its set-up file, relative to the test's file",
    )


@pytest.fixture(scope="session")
def _pulsar_broker_pool() -> Iterator[_Pool]:
    with contextlib.closing(_Pool()) as pool:
        yield pool


@pytest.fixture
def pulsar_broker(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, _pulsar_broker_pool: _Pool
) -> Broker:
    """A clean Pulsar broker. During the test, PULSAR_SERVICE_URL and PULSAR_ADMIN_URL are its addresses."""
    broker = _pulsar_broker_pool.clean_broker(_spec_of(request.node))
    request.node.stash[_USE] = _Use(broker, len(broker._read_log()))
    for name in OTHER_BROKER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in broker.env.items():
        monkeypatch.setenv(name, value)
    return broker


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    report = outcome.get_result()
    use = item.stash.get(_USE, None)
    if use is None or not report.failed:
        return
    lines = use.broker._read_log()[use.log_start :].decode(errors="replace").splitlines()
    if len(lines) > _MOST_LOG_LINES:
        lines = [f"({len(lines) - _MOST_LOG_LINES} earlier lines are left out)", *lines[-_MOST_LOG_LINES:]]
    text = "\n".join(lines) or "The broker has logged nothing during this test."
    report.sections.append(("Captured pulsar_broker log", text))

from __future__ import annotations

import contextlib
import http.client
import json
import os
import ssl
import subprocess
import tempfile
import warnings
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Union
from urllib.parse import urlencode, urlsplit

from pulsarkit._programs import find_program

Length = Union[timedelta, float]
"""A length of time. A number counts seconds."""

Settings = Mapping[str, Union[str, int, float, bool]]
StrPath = Union[str, "os.PathLike[str]"]

# These would send the commands to another broker.
OTHER_BROKER_VARIABLES = ("PULSAR_EMBEDDED", "PULSAR_CONTEXT")

_CONTROL_SECONDS = 120
_STOP_SECONDS = 30
# This is ssl.VERIFY_X509_PARTIAL_CHAIN, which Python 3.9 does not name.
_PARTIAL_CHAIN = 0x80000


class BrokerError(Exception):
    """The broker did not start, or has refused a control or a command."""


class Broker:
    """A broker in a process of its own, on free loopback ports.

    It is usable when the constructor returns. It ends with close(), or at the latest with this process.
    A fault with a topic applies to that topic and its partitions. Without one, it applies to all.
    """

    service_url: str
    """The address for producers and consumers, such as pulsar://127.0.0.1:40123."""
    admin_url: str
    """The address of the REST API and the WebSockets, such as http://127.0.0.1:40124."""
    env: dict[str, str]
    """The variables that `pulsar-daemon run` gives to a command."""

    def __init__(
        self,
        *,
        settings: Settings | None = None,
        setup: StrPath | None = None,
        directory: StrPath | None = None,
        default_ports: bool = False,
    ) -> None:
        """Take settings as standalone.conf has them, a set-up file, and a directory that keeps the data."""
        command = [str(find_program("pulsar-daemon")), "run"]
        command += [f"--set={key}={_setting(value)}" for key, value in (settings or {}).items()]
        if setup is not None:
            command.append(f"--setup={os.fspath(setup)}")
        if directory is not None:
            command.append(f"--dir={os.fspath(directory)}")
        if default_ports:
            command.append("--default-ports")

        self._stderr = tempfile.TemporaryFile()
        # In a session of its own it survives Ctrl-C, and so serves the tests' teardown.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr, start_new_session=True
        )
        self._log_path: Path | None = None
        self._log = bytearray()
        self._has_cut_clients = False
        try:
            self._read_announcement()
        except BaseException:
            with contextlib.suppress(BrokerError):
                self.close()
            raise

    def _read_announcement(self) -> None:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        if not line:
            self._process.wait()
            raise BrokerError(f"the broker did not start: {self._complaints()}")
        announced = json.loads(line)
        self.service_url = announced["brokerServiceUrl"]
        self.admin_url = announced["webServiceUrl"]
        variables = {
            "PULSAR_SERVICE_URL": "brokerServiceUrl",
            "PULSAR_ADMIN_URL": "webServiceUrl",
            "PULSAR_SERVICE_URL_TLS": "brokerServiceUrlTls",
            "PULSAR_ADMIN_URL_TLS": "webServiceUrlTls",
            "PULSAR_CLIENT_CONF": "clientConf",
        }
        self.env = {variable: announced[key] for variable, key in variables.items() if key in announced}
        self._log_path = Path(announced["log"])
        self._client_conf = _read_conf(Path(announced["clientConf"]))
        for warning in self._complaints().splitlines():
            warnings.warn(warning.removeprefix("Warning: "), stacklevel=3)

    def _complaints(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace").strip().removeprefix("Error: ")

    def advance(self, length: Length) -> None:
        """Move the broker's clock forward, and apply all that has become due. Clients keep the real time."""
        self._control("advance", length=_length(length))

    def drop_connections(self, *, topic: str | None = None) -> None:
        """Cut producers and consumers off. They reconnect, and get again what they had not acknowledged."""
        self._has_cut_clients = True
        self._control("drop-connections", topic=topic)

    def fail_publishes(self, count: int, *, topic: str | None = None) -> None:
        """Make the next publishes fail and store nothing. 0 ends that."""
        self._control("fail-publishes", count=count, topic=topic)

    def delay_receipts(self, length: Length, *, topic: str | None = None) -> None:
        """Store each publish at once, and confirm it only after the length, on the broker's clock. 0 ends that."""
        self._control("delay-receipts", length=_length(length), topic=topic)

    def lose_receipts(self, count: int, *, topic: str | None = None) -> None:
        """Store the next publishes, and never confirm them. 0 ends that."""
        self._control("lose-receipts", count=count, topic=topic)

    def restart(self) -> None:
        """Stop the broker in good order, and start it with the same data, ports, clock and faults."""
        self._has_cut_clients = True
        self._control("restart")

    def reset(self) -> bool:
        """Delete all data, end the faults, put the clock back, and apply the set-up file again.

        Return whether the broker will stay clean. It may not if a client was still connected, or had been cut off
        by this object since the last reset: such a client comes back, and creates its topics again.
        """
        dropped: int = json.loads(self._control("reset"))["droppedConnections"]
        stays_clean = dropped == 0 and not self._has_cut_clients
        self._has_cut_clients = False
        return stays_clean

    def admin(self, *arguments: str) -> str:
        """Run pulsar-admin against this broker, and return its stdout."""
        inherited = {name: value for name, value in os.environ.items() if name not in OTHER_BROKER_VARIABLES}
        result = subprocess.run(
            [str(find_program("pulsar-admin")), *arguments],
            env={**inherited, **self.env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode != 0:
            raise BrokerError(f"pulsar-admin ended with exit code {result.returncode}: {result.stderr.strip()}")
        return result.stdout

    def log(self) -> str:
        """Return the broker's log so far. It stays readable after close()."""
        return self._read_log().decode(errors="replace")

    def _read_log(self) -> bytearray:
        """Read only what is new, so that a long suite does not read its whole log for each test."""
        if self._log_path is not None:
            with contextlib.suppress(FileNotFoundError), self._log_path.open("rb") as file:
                file.seek(len(self._log))
                self._log += file.read()
        return self._log

    def close(self) -> None:
        """Stop the broker, and delete its data unless it was given a directory. It may be called again."""
        if self._stderr.closed:
            return
        self._read_log()
        if os.name == "posix":
            self._process.terminate()  # Closing its stdin is not enough while a forked process has the pipe too.
        with self._stderr:
            try:
                self._process.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.communicate()
            if self._process.returncode != 0:
                raise BrokerError(f"the broker ended with exit code {self._process.returncode}: {self._complaints()}")

    def __enter__(self) -> Broker:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _control(self, name: str, **parameters: str | int | None) -> bytes:
        if self._process.poll() is not None:
            raise BrokerError(f"{name}: the broker has ended")
        query = urlencode({key: value for key, value in parameters.items() if value is not None})
        headers = {}
        if "authParams" in self._client_conf:
            headers["Authorization"] = "Bearer " + self._client_conf["authParams"].removeprefix("token:")
        try:
            with contextlib.closing(self._connection()) as connection:
                connection.request("POST", f"/pulsarkit/v1/test/{name}?{query}", headers=headers)
                response = connection.getresponse()
                body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise BrokerError(f"{name}: the broker did not answer: {error}") from error
        if response.status >= 300:
            raise BrokerError(f"{name}: {json.loads(body)['reason']}")
        return body

    def _connection(self) -> http.client.HTTPConnection:
        """Unlike urllib, this heeds no proxy variable."""
        address = urlsplit(self.admin_url)
        if address.scheme == "http":
            return http.client.HTTPConnection(address.netloc, timeout=_CONTROL_SECONDS)
        # Only the broker's own certificate is trusted, whatever host it names.
        context = ssl.create_default_context(cafile=self._client_conf["tlsTrustCertsFilePath"])
        context.verify_flags = ssl.VerifyFlags(_PARTIAL_CHAIN)
        context.check_hostname = False
        return http.client.HTTPSConnection(address.netloc, timeout=_CONTROL_SECONDS, context=context)


def _setting(value: str | float | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _length(length: Length) -> str:
    if not isinstance(length, timedelta):
        length = timedelta(seconds=length)
    return f"{length // timedelta(microseconds=1)}us"


def _read_conf(path: Path) -> dict[str, str]:
    """Read the client.conf that `pulsar-daemon run` has written, which has only plain entries."""
    entries = (line.partition("=") for line in path.read_text(encoding="utf-8").splitlines())
    return {key: value.replace("\\\\", "\\") for key, _, value in entries}

"""The two sides, and the checks."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pulsar

HERE, ROOT = Path(__file__).resolve().parent, Path(os.environ["CLUSTER"])
LOG = pulsar.FileLogger(pulsar.LoggerLevel.Warn, str(ROOT / "client.log"))
outcomes: list[bool] = []
# What a part has opened, until it ends.
owned = contextlib.ExitStack()


def check(title, got, want=True):
    outcomes.append(got == want)
    if got == want:
        print(f"pass {title}")
        return
    if isinstance(got, list) and isinstance(want, list):
        at = next((i for i, pair in enumerate(zip(got, want)) if pair[0] != pair[1]), min(len(got), len(want)))
        got, want = (f"{len(items)} items; from {at}: {items[at : at + 3]}" for items in (got, want))
    print(f"FAIL {title}\n  got:  {str(got)[:900]}\n  want: {str(want)[:900]}")


def eventually(what, ask, seconds=120):
    """Returns the first answer that is true. A command that fails is asked again."""
    end, failure = time.monotonic() + seconds, None
    while time.monotonic() < end:
        try:
            if answer := ask():
                return answer
        except (Failed, KeyError) as error:
            failure = error
        time.sleep(0.1)
    raise TimeoutError(f"it never came to be that {what} ({failure!r})")


def scratch() -> Path:
    return Path(tempfile.mkdtemp(dir=ROOT))


def unique(name):
    """Lets a part run twice on one cluster."""
    return f"{name}{time.time_ns() // 10**8 % 10**6}"


class Failed(Exception):
    pass


def attempt(line, home=ROOT, **env):
    return subprocess.run(shlex.split(line), env=os.environ | {"PULSAR_HOME": str(home)} | env, text=True, capture_output=True, timeout=600)


def sh(line, home=ROOT, **env):
    done = attempt(line, home, **env)
    if done.returncode:
        raise Failed(f"{line}: exit code {done.returncode}\n{done.stdout[-1500:]}{done.stderr[-1500:]}")
    return done.stdout.strip()


def kill(home, service):
    os.kill(int((home / "bin" / f"pulsar-{service}.pid").read_text()), signal.SIGKILL)
    eventually(f"the {service} has ended", lambda: attempt(f"pulsar-daemon status {service}", home).returncode == 3)


class Side:
    """A broker or a cluster, reached with our commands and with Python's client."""

    def __init__(self, name, web, url, flags="", **client_options):
        self.name, self.web, self.url, self.flags, self.client_options = name, web, url, flags, client_options

    def line(self, words):
        return f"pulsar-admin --admin-url {self.web} {self.flags} {words}"

    def admin(self, words):
        return sh(self.line(words))

    def json(self, words):
        return json.loads(self.admin(f"--output json {words}"))

    @contextlib.contextmanager
    def client(self):
        client = pulsar.Client(self.url, logger=LOG, operation_timeout_seconds=120, **self.client_options)
        try:
            yield client
        finally:
            client.close()

    def send(self, topic, contents, details=lambda _: {}, **options):
        results = []
        with self.client() as client:
            producer = client.create_producer(topic, block_if_queue_full=True, send_timeout_millis=0, **options)
            for content in contents:
                producer.send_async(content, lambda result, _: results.append(result), **details(content))
            producer.flush()
            eventually("all is confirmed", lambda: len(results) == len(contents))
        if set(results) != {pulsar.Result.Ok}:
            raise Failed(f"sending to {topic}: {set(results)}")

    def read(self, topic, describe=lambda message: message.data(), **options):
        """All that a topic or a partition has."""
        found = []
        with self.client() as client:
            reader = client.create_reader(topic, pulsar.MessageId.earliest, **options)
            while reader.has_message_available():
                found.append(describe(reader.read_next(60_000)))
        return found

    def entries(self, topic):
        return self.json(f"topics stats-internal {topic}")["numberOfEntries"]


class Bundled(Side):
    def __init__(self, *settings):
        super().__init__("local", "http://localhost:7080", "pulsar://localhost:7650")
        self.home = scratch()
        (self.home / "conf").mkdir()
        own = ["clusterName=local", "webServicePort=7080", "brokerServicePort=7650", "brokerDeleteInactiveTopicsEnabled=false"]
        (self.home / "conf/standalone.conf").write_text("\n".join([*own, "acknowledgmentAtBatchIndexLevelEnabled=true", *settings, ""]))
        owned.callback(sh, "pulsar-daemon stop standalone -force", self.home)
        self.start()

    def start(self):
        sh("pulsar-daemon start standalone", self.home)


APACHE = Side("pulsar-cluster", "http://localhost:8080,localhost:8090", "pulsar://localhost:6650,localhost:6660")
# By the port of their web addresses.
BROKERS = {8080: ROOT / "broker1", 8090: ROOT / "broker2"}


def owner(topic, side=APACHE):
    """The port, as BROKERS has it, of the broker that serves a topic."""
    return 8080 if ":665" in side.admin(f"topics lookup {topic}") else 8090


def other(port):
    return 8080 + 8090 - port


def revive(port):
    """A killed broker can start again once its session has run out."""
    eventually("the cluster has missed the broker", lambda: f":{port}" not in APACHE.admin("brokers list pulsar-cluster"))
    sh("pulsar-daemon start broker", BROKERS[port], PULSAR_START_TIMEOUT="600")


def numbered(prefix, count, first=0):
    return [f"{prefix}{n}".encode() for n in range(first, first + count)]

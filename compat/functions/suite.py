"""Pulsar Functions on a standalone. Start it with ./run. KEEP=1 keeps the home and its logs.

checks.py has what Apache Pulsar 4.0.8's worker gave, set up as in ./apache-daemon, with each side's own pulsar-admin:

  worker    The REST API. No function has to run.
  python    No package holds Apache's Python instance, so `apache` runs this group only when PULSAR_PYTHON_INSTANCE
            names a release's instances/python-instance folder.
  go        How a Go binary is started and asked. samples/gofunction is a stand-in: it is not built with Apache's SDK.
  java      The home has instances/java-instance.jar and lib/*.jar, as a release does.

The other groups use our pulsar-admin:

  anywhere  localrun, --wait, set-up files and more of Java, on either broker (anywhere.py).
  extra     What only the bundled broker does, and the page "Write and test a function" (extra.py).
  kill      100,000 messages, while the function and the bundled broker are each killed ten times (kill.py).
"""
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import anywhere  # noqa: F401  Importing a module lists its checks.
import checks  # noqa: F401
import extra  # noqa: F401
import kill  # noqa: F401
from harness import CHECKS, Failed, Standalone


def choose(side, words):
    unknown = set(words) - {word for group, body in CHECKS for word in (group, body.__name__)}
    if side not in ("ours", "apache") or unknown:
        sys.exit(f"usage: run [ours|apache] [GROUP|CHECK...]\n\n{__doc__}")
    if words:
        return [(group, body) for group, body in CHECKS if group in words or body.__name__ in words]
    left_out = {"extra", "kill"} if side == "apache" else set()
    if side == "apache" and "PULSAR_PYTHON_INSTANCE" not in os.environ:
        print("Leaving out the group python: set PULSAR_PYTHON_INSTANCE to a release's instances/python-instance")
        left_out.add("python")
    return [(group, body) for group, body in CHECKS if group not in left_out]


def holds(broker, group, body):
    try:
        body(broker)
    except Exception as error:
        frame = [f for f in traceback.extract_tb(error.__traceback__) if f.name == body.__name__][-1]
        why = str(error) if isinstance(error, Failed) else repr(error)
        print(f"{Path(frame.filename).name}:{frame.lineno}: {group} {body.__name__}", *why.split("\n"), sep="\n    ")
        return False
    finally:
        broker.clear()
    return True


def main():
    side, *words = sys.argv[1:]
    chosen = choose(side, words)
    work = Path(tempfile.mkdtemp())
    broker = Standalone(work, side)
    held = 0
    try:
        if side == "apache":
            broker.warm_up_apache_admin()
        broker.start()
        for group, body in chosen:
            held += holds(broker, group, body)
        broker.stop()
    except (Failed, OSError, subprocess.TimeoutExpired) as error:
        print(f"the standalone failed: {error}")
    if os.environ.get("KEEP"):
        print(f"the home and its logs are in {broker.home}")
    else:
        shutil.rmtree(work, ignore_errors=True)
    print(f"{held} of {len(chosen)} hold")
    return int(held != len(chosen))


if __name__ == "__main__":
    sys.exit(main())

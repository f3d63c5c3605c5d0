"""Kills 100 runs at random moments, four at a time. No process may stay, and after one more run no directory."""

import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RUNS = 100
PATIENCE_SECONDS = 10
COMMANDS = [["--", "true"], ["--", "sleep", "60"], ["--", "pulsar-admin", "test", "reset"], []]


def processes_with(variable: bytes) -> list[str]:
    """Return the pids of the processes that were started with this variable, which all those of the runs inherit."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            if variable in environ.read_bytes().split(b"\0"):
                found.append(environ.parent.name)
        except OSError:
            continue
    return found


def kill_one(env: dict[str, str], command: list[str], after_seconds: float) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["pulsar-daemon", "run", *command], env=env, stdin=subprocess.PIPE, **quiet) as run:
        time.sleep(after_seconds)
        run.kill()


def main() -> int:
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "TMPDIR": scratch}
        started = time.monotonic()
        subprocess.run(["pulsar-daemon", "run", "--", "true"], env=env, check=True)
        lifetime = time.monotonic() - started
        with ThreadPoolExecutor(4) as pool:
            kills = [
                pool.submit(kill_one, env, chance.choice(COMMANDS), chance.uniform(0, 2 * lifetime))
                for _ in range(RUNS)
            ]
        for kill in kills:
            kill.result()
        kill_one(env, ["--", "sleep", "60"], 20 * lifetime)  # So that the last run surely has something to clear away.

        deadline = time.monotonic() + PATIENCE_SECONDS
        while (processes := processes_with(f"TMPDIR={scratch}".encode())) and time.monotonic() < deadline:
            time.sleep(0.01)
        abandoned = os.listdir(scratch)
        subprocess.run(["pulsar-daemon", "run", "--", "true"], env=env, check=True)
        left = os.listdir(scratch)
    print(f"After {RUNS} kills, processes: {processes}. Directories: {len(abandoned)}; after one more run: {left}")
    return 1 if processes or left or not abandoned else 0


if __name__ == "__main__":
    sys.exit(main())

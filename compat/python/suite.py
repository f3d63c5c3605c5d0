"""Runs the scenarios side by side, restarts the broker once, and then runs the second halves of those that have one."""

import os
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import connections, producers, readers, redelivery, schemas, subscriptions  # noqa: E401, F401
from kit import SCENARIOS, Kit

AT_ONCE = 8
PATIENCE_SECONDS = 120


def attempt(name, part):
    t = Kit(name)
    try:
        return part(t)
    finally:
        t.close()


def run(parts, outcomes):
    pool = ThreadPoolExecutor(AT_ONCE)
    second_halves = {}
    for name, running in [(name, pool.submit(attempt, name, part)) for name, part in parts.items()]:
        try:
            rest = running.result(PATIENCE_SECONDS)
        except Exception as cause:
            outcomes.append(False)
            print(f"FAIL  {name}: {cause!r:.300}")
            for frame in traceback.extract_tb(cause.__traceback__):
                if os.path.dirname(frame.filename) == os.path.dirname(__file__) and frame.filename != __file__:
                    print(f"        at {os.path.basename(frame.filename)}:{frame.lineno}")
            continue
        if rest:
            second_halves[name] = rest
        else:
            outcomes.append(True)
            print(f"ok    {name}")
    return second_halves


def main(wanted):
    outcomes = []
    chosen = {name: part for name, part in SCENARIOS.items() if not wanted or any(word in name for word in wanted)}
    if second_halves := run(chosen, outcomes):
        subprocess.run(os.environ["RESTART_BROKER"], shell=True, check=True)
        run(second_halves, outcomes)
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    # A scenario that hangs has left a thread that a normal exit would wait for.
    os._exit(main(sys.argv[1:]))

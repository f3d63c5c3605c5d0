"""Replays 100,000 dead letters to two topics, kills the command ten times on its way, and checks that none is lost."""

import json
import random
import subprocess
import sys
import time

COUNT = 100_000
KILLS = 10
HOMES = ["killed-plain", "killed-parts"]
DEAD = "killed-billing-DLQ"
REPLAY = ["pulsar-client", "replay", DEAD, "-s", "replay"]
PATIENCE_SECONDS = 120


def run(*words: str, stdin: str | None = None) -> str:
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)}: {done.stderr}")
    return done.stdout


def dead_letter(number: int) -> str:
    """The first half has keys that differ, and so are single entries. The second half is batched."""
    properties = {"REAL_TOPIC": f"persistent://public/default/{HOMES[number % 2]}", "ORIGIN_MESSAGE_ID": f"1:{number}"}
    key = {"key": f"key-{number}"} if number < COUNT // 2 else {}
    return json.dumps({"value": str(number), "properties": properties} | key)


def stored() -> int:
    plain = json.loads(run("pulsar-admin", "topics", "stats", HOMES[0]))
    parts = json.loads(run("pulsar-admin", "topics", "partitioned-stats", HOMES[1]))
    return int(plain["msgInCounter"] + parts["msgInCounter"])


def subscription() -> dict[str, object]:
    return dict(json.loads(run("pulsar-admin", "topics", "stats", DEAD))["subscriptions"]["replay"])


def kill_after(messages: int) -> None:
    """The rate keeps a run from ending before it is killed."""
    goal = stored() + messages
    deadline = time.monotonic() + PATIENCE_SECONDS
    with subprocess.Popen([*REPLAY, "--rate", "10000"], stdout=subprocess.DEVNULL) as replay:
        while stored() < goal and replay.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        has_ended = replay.poll() is not None
        replay.kill()
    while subscription()["consumers"] and time.monotonic() < deadline:
        time.sleep(0.01)
    if has_ended or time.monotonic() >= deadline:
        sys.exit("a replay was not killed on its way")


def main() -> None:
    run("pulsar-admin", "topics", "create-partitioned-topic", HOMES[1], "-p", "3")
    for topic, name in [(HOMES[0], "keep"), (HOMES[1], "keep"), (DEAD, "replay")]:
        run("pulsar-admin", "topics", "create-subscription", topic, "-s", name)
    run("pulsar-client", "produce", DEAD, "--input", "json", stdin="\n".join(map(dead_letter, range(COUNT))))
    numbers = random.Random(1)
    for _ in range(KILLS):
        kill_after(numbers.randrange(2_000, 7_000))
    run(*REPLAY)
    arrivals = 0
    for home, topic in enumerate(HOMES):
        got = [int(line) for line in run("pulsar-client", "read", topic, "--to-end", "--output", "raw").split()]
        arrivals += len(got)
        if set(got) != set(range(home, COUNT, 2)):
            sys.exit(f"{topic} has {len(set(got))} of its {COUNT // 2} messages")
    run("pulsar-admin", "wait", "--drained", DEAD, "--timeout", "30s")
    print(f"{COUNT} dead letters, {KILLS} kills: none lost, {arrivals - COUNT} repeated")


if __name__ == "__main__":
    main()

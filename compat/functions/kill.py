"""No confirmed input is lost, whenever the function or the broker is killed."""
import os
import signal

import pulsar
from harness import FUNCTIONS, Failed, backlog, check, eventually, get, processes, same

MESSAGES = 100_000
KILLS_OF_EACH = 10
ROUND = MESSAGES // (2 * KILLS_OF_EACH)


def instance_pids(b):
    return [int(pid) for pid, line in processes().items() if "pulsarkit_runner" in line and str(b.home) in line]


def processed():
    return get(f"{FUNCTIONS}/flow/0/status")["numSuccessfullyProcessed"]


def stored_in(b, topic):
    reader = b.client.create_reader(topic, pulsar.MessageId.earliest)
    found = []
    while reader.has_message_available():
        found.append(reader.read_next(10_000).data().decode())
    reader.close()
    return found


@check("kill")
def nothing_is_lost(b):
    outputs = ["flow-out", "flow-side"]
    for topic in outputs:
        b.admin("topics", "create-subscription", topic, "-s", "hold")
    b.python("flow", "more.Copy", "--user-config", '{"side":"flow-side"}')
    producer = b.client.create_producer("flow-in", send_timeout_millis=0, batching_enabled=True,
                                        batching_max_messages=100, max_pending_messages=0)
    results = []
    for turn in range(2 * KILLS_OF_EACH):
        for number in range(turn * ROUND, (turn + 1) * ROUND):
            producer.send_async(f"m{number}".encode(), lambda result, _: results.append(result))
        # Each kill meets a new process that has done a part of its work, and has more to do.
        eventually(lambda: processed() >= ROUND // 2, True, 120, pause=0.005)
        if not backlog("flow-in"):
            raise Failed(f"the function had nothing left to do at kill {turn + 1}")
        [instance] = instance_pids(b)
        victim = int((b.home / "bin/pulsar-standalone.pid").read_text()) if turn % 2 else instance
        os.kill(victim, signal.SIGKILL)
        for pid in (victim, instance):
            eventually(lambda pid=pid: str(pid) in processes(), False, pause=0.005)
        if turn % 2:
            b.run(b.daemon_path, "start", "standalone")
    eventually(lambda: len(results), MESSAGES, 120)
    same(set(results), {pulsar.Result.Ok})
    eventually(lambda: backlog("flow-in"), 0, 300)
    for topic in outputs:
        stored = stored_in(b, topic)
        lost = {f"m{number}" for number in range(MESSAGES)} - set(stored)
        print(f"kill: {topic} has {len(stored)} messages: {len(lost)} lost, {len(stored) - len(set(stored))} repeated")
        same(sorted(lost)[:10], [])

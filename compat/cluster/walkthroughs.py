"""The recorded walkthroughs of compat/compare, with our commands. They share the cluster, so it is emptied between them."""

import os
import runpy
import shlex
import subprocess
import sys

from kit import APACHE, HERE, check, eventually, scratch

COMPARE = HERE.parent / "compare"
sys.path.append(str(COMPARE))
compare = runpy.run_path(str(COMPARE / "run"))
# The other settings that they ask for are the cluster's own.
DYNAMIC = {"allowAutoTopicCreationType": "non-partitioned", "defaultNumPartitions": "1"}


def configure(settings):
    for key, value in settings.items():
        APACHE.admin(f"brokers update-dynamic-config --config {key} --value {value}")
    for port in (8080, 8090):
        broker = type(APACHE)("", f"http://localhost:{port}", "")
        eventually("the settings apply", lambda: settings.items() <= broker.json("brokers get-runtime-config").items())


def empty():
    for tenant in set(APACHE.json("tenants list")) - {"public", "pulsar"}:
        for namespace in APACHE.json(f"namespaces list {tenant}"):
            APACHE.admin(f"namespaces set-clusters {namespace} -c pulsar-cluster")
        eventually("the tenant is gone", lambda: [APACHE.admin(f"tenants delete {tenant} --force --if-exists")], 60)
    for cluster in set(APACHE.json("clusters list")) - {"pulsar-cluster"}:
        APACHE.admin(f"clusters delete {cluster}")
    for topic in APACHE.json("topics list-partitioned-topics public/default"):
        APACHE.admin(f"topics delete-partitioned-topic {topic} --force")
    for topic in APACHE.json("topics list public/default"):
        APACHE.admin(f"topics delete {topic} --force")


def walk(path):
    work = scratch()
    # They were recorded on a standalone, whose cluster has that name.
    (work / path.name).write_text(path.read_text().replace("clusters standalone", "clusters pulsar-cluster").replace('[ "standalone" ]', '[ "pulsar-cluster" ]'))
    steps = compare["parse"](work / path.name)
    asked = dict(line[4:].replace(" ", "").split("=") for line in steps[0].source if line.startswith("set "))
    configure({key: asked.get(key, usual) for key, usual in DYNAMIC.items()})
    # As under compare, each command leads a process group, which a step may kill.
    (work / "bin").mkdir()
    for name in ("pulsar-admin", "pulsar-client"):
        (work / "bin" / name).write_text(f'#!/bin/sh\nPATH={shlex.quote(os.environ["PATH"])} exec timeout 120 {name} "$@"\n')
        (work / "bin" / name).chmod(0o755)
    script = [f". {shlex.quote(str(COMPARE / 'steps.sh'))}", 'curl() { command curl -L "$@"; }', "trap 'kill $(jobs -p) 2>/dev/null' EXIT"]
    script += [f"eval {shlex.quote(step.command)} >{n}.out 2>{n}.err; echo $? >{n}.code" for n, step in enumerate(steps)]
    (work / "script").write_text("\n".join(script) + "\n")
    env = os.environ | {"PATH": f"{work}/bin:{os.environ['PATH']}", "PULSAR_HOME": str(work), "RECORDER": str(work), "TZ": "UTC"}
    subprocess.run(["bash", "script"], cwd=work, env=env, stdin=subprocess.DEVNULL, timeout=1200)
    judged = [(step, compare["observed"](work, n)) for n, step in enumerate(steps) if not step.deliberate]
    check(f"{path.stem}, {len(judged)} steps", [(step.command, got) for step, got in judged], [(step.command, step.result) for step, _ in judged])


def run():
    for path in sorted(COMPARE.glob("scenarios/walkthrough-*.txt")):
        empty()
        walk(path)
    empty()
    configure(DYNAMIC)

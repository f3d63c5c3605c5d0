"""Our commands on either broker."""
import json

from checks import upper
from harness import backlog, check, eventually, same, subscriptions, texts
from pulsar.schema import StringSchema

BROKER = ["--broker-service-url", "pulsar://localhost:6650"]


def await_consumer(topic):
    eventually(lambda: [len(found["consumers"]) for found in subscriptions(topic).values()], [1], 60)


@check("anywhere")
def localrun_python_follows_its_files(b):
    code, sibling = b.work / "local.py", b.work / "ending.py"
    code.write_text(
        "from ending import END\nclass Count:\n    def process(self, input, context):\n"
        "        context.incr_counter('n', 1)\n        return f'{input}{END}{context.get_counter(\"n\")}'\n"
    )
    sibling.write_text("END = '!'\n")
    out = b.listen("local-out")
    flags = ["--py", code, "--classname", "local.Count", "-i", "local-in", "-o", "local-out", "--watch"]
    with b.background("functions", "localrun", *BROKER, *flags) as output:
        eventually(lambda: output().count("is running"), 1)
        b.send("local-in", "a")
        same(texts(out(1)), ["a!1"])
        sibling.write_text("END = \n")
        eventually(lambda: "SyntaxError" in output(), True)
        sibling.write_text("END = '?'\n")
        eventually(lambda: output().count("is running"), 2)
        b.send("local-in", "b")
        same(texts(out(1)), ["b?2"])
    eventually(lambda: backlog("local-in"), 0)


@check("anywhere")
def localrun_java(b):
    flags = ["--jar", b.jar(), "--classname", "Upper", "-i", "jvm-in", "-o", "jvm-out"]
    with b.background("functions", "localrun", *BROKER, *flags) as output:
        await_consumer("jvm-in")
        out = b.listen("jvm-out")
        b.send("jvm-in", "tea")
        same(texts(out(1)), ["TEA"])
        eventually(lambda: "saw tea" in output(), True)


@check("anywhere")
def localrun_go(b):
    report = b.work / "local.json"
    flags = ["--go", b.go_binary(), "--name", "g", "-i", "g-in", "--instance-id-offset", "4"]
    with b.background(
        "functions", "localrun", *BROKER, *flags, "--user-config", json.dumps({"report": str(report)})
    ) as output:
        eventually(lambda: "public/default/g is running" in output(), True)
    conf = json.loads(report.read_text())
    same([conf["instanceID"], conf["pulsarServiceURL"]], [4, BROKER[1]])


@check("anywhere")
def set_up_file_and_wait(b):
    file = b.work / "functions.yaml"
    declared = {
        "jar": b.jar().name,
        "className": "Upper",
        "inputs": ["filed-in"],
        "output": "filed-out",
        "userConfig": {"n": 1},
    }
    file.write_text(json.dumps({"functions": {"filed": declared}}))
    same(b.ours("apply", "-f", file), "+ function public/default/filed\n")
    same(b.ours("diff", "-f", file), "")
    same(
        b.ours("functions", "update", "--name", "filed", "--log-topic", "filed-log", "--wait"), "Updated successfully\n"
    )
    file.write_text(json.dumps({"functions": {"filed": declared | {"output": "filed-next"}}}))
    same(b.ours("apply", "-f", file), "~ function public/default/filed: output = filed-next (was filed-out)\n")
    exported = json.loads(b.ours("--output", "json", "export", "public/default"))
    file.write_text(json.dumps({"functions": exported["functions"]}))
    b.ours("functions", "delete", "--name", "filed")
    b.ours("apply", "-f", file)
    await_consumer("filed-in")
    same(b.ours("functions", "trigger", "--name", "filed", "--trigger-value", "tea"), "TEA\n")


@check("anywhere")
def java_window_secret_and_inherited_types(b):
    for name, kind, flags in [("window", "Kinds$Join", ["--window-length-count", "2"]),
                              ("secret", "Kinds$Secret", ["--secrets", '{"password":"open sesame"}'])]:
        b.ours("functions", "create", "--name", name, "--jar", b.jar(), "--classname", kind,
               "-i", f"{name}-in", "-o", f"{name}-out", *flags)
        await_consumer(f"{name}-in")
    out = b.listen("window-out")
    b.send("window-in", *"abcd", schema=StringSchema())
    same(texts(out(2)), ["a+b", "c+d"])
    same(b.ours("functions", "trigger", "--name", "secret", "--trigger-value", "password"), "open sesame\n")


@check("anywhere")
def java_effectively_once(b):
    upper(b, "once", "--processing-guarantees", "EFFECTIVELY_ONCE")
    out = b.listen("once-out")
    b.send("once-in", "a", "b")
    same(texts(out(2)), ["A", "B"])
    same([found["type"] for found in subscriptions("once-in").values()], ["Failover"])

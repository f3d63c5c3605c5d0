"""What only the bundled broker does."""
import json
import os
import re
import venv

from harness import (
    FUNCTIONS,
    HERE,
    OURS,
    SAMPLES,
    Failed,
    Standalone,
    backlog,
    check,
    counts,
    eventually,
    instances,
    processes,
    rest,
    same,
    texts,
)
from pulsar.schema import AvroSchema
from samples.more import Order


def fails(want, run, *words, **env):
    try:
        run(*words, **env)
    except Failed as failure:
        if want in str(failure):
            return
        raise
    raise Failed(f"it succeeded, and should have said: {want}")


@check("extra")
def wait_says_why_python_does_not_start(b):
    for number, (text, classname, want) in enumerate([
        ("import absent", "f", "cannot import f: ModuleNotFoundError: No module named 'absent'"),
        ("def process(input)\n", "f", "SyntaxError: expected ':' (f.py, line 1)"),
        ("class F:\n    def __init__(self): 1 / 0", "f.F", "cannot create f.F: ZeroDivisionError"),
        ("def run(input): pass", "f", "f needs a function process(input)"),
        ("import sys; sys.exit(5)", "f", "the process exited with code 5"),
        ("import ctypes; ctypes.string_at(0)", "f", "segmentation fault"),
    ]):
        (b.work / "f.py").write_text(text)
        flags = ["--py", "f.py", "--classname", classname, "-i", "never", "--wait"]
        fails(want, b.functions, "create", f"down{number}", *flags)


@check("extra")
def wait_says_why_java_does_not_start(b):
    flags = ["--jar", b.jar(), "--classname", "Kinds$Unmakeable", "-i", "never", "--wait"]
    fails("no database", b.functions, "create", "down", *flags)


@check("extra")
def java_gets_text_that_is_sent_while_it_starts(b):
    b.create("soon", "--jar", b.jar(), "--classname", "Upper", "-i", "soon-in", "-o", "soon-out", wait=0)
    b.send("soon-in", "tea")
    eventually(lambda: counts("soon"), [1, 1, 0], 60)


@check("extra")
def a_python_without_the_client_is_named(b):
    venv.create(b.work / "bare")
    command = ["functions", "localrun", "--py", SAMPLES / "shout.py", "--classname", "shout", "-i", "never"]
    fails(
        "bare/bin/python3 -m pip install pulsar-client",
        b.run,
        OURS / "pulsar-admin",
        *command,
        PATH=b.work / "bare/bin",
    )


@check("extra")
def no_message_is_missed_or_repeated_around_changes(b):
    out = b.listen("early-out")
    b.python("early", "shout", wait=0)
    b.send("early-in", *map(str, range(50)))
    same(len(out(50)), 50)
    b.functions("update", "early", "--py", SAMPLES / "kinds.py", "--classname", "kinds")
    b.send("early-in", "a")
    same(texts(out(1)), ["str"])


@check("extra")
def a_module_may_have_the_name_of_one_of_pythons(b):
    for name in ("queue", "context", "serde"):
        (b.work / f"{name}.py").write_text("def process(input):\n    return 'mine'\n")
        b.python(name, name, file=b.work / f"{name}.py")
        same(b.functions("trigger", name, "--trigger-value", "a"), "mine\n")


@check("extra")
def avro_in_and_string_out(b):
    b.python("avro", "more.Describe", "--input-specs", '{"avro-in":{"schemaType":"avro"}}',
             "--input-type-class-name", "more.Order", "--schema-type", "string")
    out = b.listen("avro-out")
    b.send("avro-in", Order(item="tea", count=2), schema=AvroSchema(Order))
    same(texts(out(1)), ["2 tea"])


@check("extra")
def an_input_stays_until_all_that_it_published_is_stored(b):
    out = b.listen("copy-out")
    b.python("copy", "more.Copy", "--user-config", '{"side":"copy-side"}')
    b.send("copy-in", "a")
    eventually(lambda: (counts("copy"), backlog("copy-in")), ([1, 1, 0], 0))
    b.admin("topics", "terminate", "copy-side")
    b.send("copy-in", "b")
    same(texts(out(2)), ["a", "b"])
    eventually(lambda: instances("copy")[0]["numSystemExceptions"], 1)
    b.functions("stop", "copy")
    same(backlog("copy-in"), 1)


@check("extra")
def secrets_and_the_environment_stay_out(b):
    secrets = ["--secrets", '{"password":"open sesame"}']
    log = b.listen("careless-log")
    b.python("careless", "more.Careless", *secrets, "--log-topic", "careless-log")
    b.create("jvm", "--jar", b.jar(), "--classname", "Kinds$Secret", "-i", "careless-jvm", *secrets)
    with b.background("functions", "logs", "careless", "--follow", exit_code=-2) as followed:
        same(rest("POST", f"{FUNCTIONS}/careless/trigger", data="a"), (200, ""))
        b.send("careless-in", "bad")
        eventually(lambda: "ValueError: [hidden]" in followed(), True)
    b.send("careless-jvm", "password")
    eventually(lambda: "the secret is [hidden]" in b.admin("functions", "logs", "jvm"), True)
    seen = [*texts(log(3)), json.dumps(instances("careless")), *processes().values()]
    seen += [file.read_text() for file in b.home.glob("logs/**/*.log")]
    same([text[:200] for text in seen if "sesame" in text], [])


@check("extra")
def functions_run_on_a_broker_that_authorizes(b):
    (b.work / "secured").mkdir()
    secured = Standalone(b.work / "secured", "ours")
    key = secured.work / "key"
    secured.run(secured.daemon_path, "tokens", "create-secret-key", "--output", key)
    token = secured.run(secured.daemon_path, "tokens", "create", "--secret-key", f"file://{key}", "--subject", "root")
    settings = {
        "brokerServicePort": "0", "webServicePort": "0", "advertisedAddress": "unreachable.invalid",
        "authenticationEnabled": "true", "authorizationEnabled": "true", "superUserRoles": "root",
        "authenticationProviders": "org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
        "tokenSecretKey": f"file://{key}", "functionsWorkerEnabled": "false"}
    secured.env |= {f"PULSAR_PREFIX_{name}": value for name, value in settings.items()}
    secured.run(secured.daemon_path, "start", "standalone")
    try:
        functions = ["--auth-plugin", "token", "--auth-params", token.strip(), "functions"]
        for name, code, want in [
            ("shout", ["--py", SAMPLES / "shout.py"], "tea!\n"),
            ("Upper", ["--jar", b.jar()], "TEA\n"),
        ]:
            secured.ours(
                *functions, "create", *code, "--classname", name, "-i", f"{name}-in", "-o", f"{name}-out", "--wait"
            )
            same(secured.ours(*functions, "trigger", "--name", name, "--trigger-value", "tea"), want)
    finally:
        secured.run(secured.daemon_path, "stop", "standalone")


@check("extra")
def the_page_write_and_test_a_function(b):
    folder = b.work / "page"
    folder.mkdir()
    page = (HERE / "../../docs/writing-functions.md").read_text()
    for name, text in re.findall(r'```\w+ title="(.+)"\n((?s:.*?))```', page):
        (folder / name).write_text(text)
    env = {"PATH": f"{OURS}:{os.environ['PATH']}", "PULSAR_HOME": folder, "PULSAR_PREFIX_functionsWorkerEnabled": "",
           "PULSAR_PREFIX_brokerServicePort": "0", "PULSAR_PREFIX_webServicePort": "0"}
    tried = b.run("bash", "-ec", "cd page; . try.sh", **env)
    same(['{"customer": "ada", "cents": 250}\n' in tried, "ada is at 250" in tried], [True, True])
    same("1 passed" in b.run("bash", "-ec", "cd page; . test.sh", **env), True)

"""What our commands can do only on a cluster."""

import re

from kit import APACHE, BROKERS, ROOT, Side, attempt, check, eventually, kill, other, owned, owner, revive, sh, unique


def on(port):
    """Under another host's name than redirects give, as on a real network."""
    return Side("", f"http://127.0.0.1:{port}", "")


def redirects(ns):
    topic = f"{ns}/redirected"
    APACHE.admin(f"topics create {topic}")
    wrong = on(other(owner(topic)))
    check("the other broker redirects", sh(f"curl -s -o /dev/null -w %{{http_code}} {wrong.web}/admin/v2/persistent/{topic}/stats"), "307")
    sh(f"pulsar-client produce {topic} -m a,b,c")
    wrong.admin(f"topics create-subscription {topic} -s s -m earliest -p colour=red")
    found = wrong.json(f"topics stats {topic}")["subscriptions"]["s"]
    check("a redirect keeps the body", [found["msgBacklog"], found["subscriptionProperties"]], [3, {"colour": "red"}])


def bundles(ns):
    def boundaries():
        return APACHE.json(f"namespaces bundles {ns}")["boundaries"]

    check("a namespace gets its bundles", boundaries(), ["0x00000000", "0x80000000", "0xffffffff"])
    topic = f"{ns}/moved"
    sh(f"pulsar-client produce {topic} -m a")
    bundle, before = APACHE.admin(f"topics bundle-range {topic}"), owner(topic)
    APACHE.admin(f"namespaces unload {ns} --bundle {bundle} --destinationBroker localhost:{other(before)}")
    check("unload moves a bundle to the other broker", owner(topic), other(before))
    APACHE.admin(f"namespaces split-bundle {ns} --bundle {bundle} --unload")
    check("split-bundle makes three of two", len(eventually("it is split", lambda: len(boundaries()) > 3 and boundaries())), 4)
    sh(f"pulsar-client produce {topic} -m b")
    APACHE.admin(f"topics unload {topic}")
    check("a topic is loaded anew after unload", APACHE.json(f"topics stats {topic}")["msgInCounter"], 0)


def isolation(tenant):
    # A policy goes by a broker's host, which the two share. So one that names no host of theirs shows that it counts.
    def isolate(host):
        APACHE.admin(
            f"ns-isolation-policy set pulsar-cluster {tenant} --namespaces {tenant}/isolated --primary {host} "
            "--auto-failover-policy-type min_available --auto-failover-policy-params min_limit=1,usage_threshold=100"
        )

    isolate("elsewhere")
    # While it names a broker, that takes no other namespace.
    owned.callback(attempt, APACHE.line(f"ns-isolation-policy delete pulsar-cluster {tenant}"))
    APACHE.admin(f"namespaces create {tenant}/isolated")
    refused = attempt(APACHE.line(f"topics lookup {tenant}/isolated/t"))
    check("no broker takes a namespace that is isolated elsewhere", refused.returncode, 1)
    isolate("localhost.*")
    check("and one does once the policy names it", eventually("it is served", lambda: owner(f"{tenant}/isolated/t")) in BROKERS)
    listed = APACHE.json("ns-isolation-policy brokers pulsar-cluster")
    check("both brokers are listed under the policy", [f"{tenant}/isolated" in broker["namespaceRegex"] for broker in listed], [True, True])
    APACHE.admin(f"ns-isolation-policy delete pulsar-cluster {tenant}")


def ledger(topic):
    """The quorums and the bookies of a new topic's ledger, as BookKeeper has them."""
    sh(f"pulsar-client produce {topic} -m a")
    metadata = APACHE.json(f"topics stats-internal {topic} --metadata")["ledgers"][-1]["metadata"]
    sizes = [int(re.search(rf"{key}=(\d+)", metadata)[1]) for key in ("ensembleSize", "writeQuorumSize", "ackQuorumSize")]
    return sizes, sorted(set(re.findall(r"127\.0\.0\.1:318\d", metadata)))


def bookies(tenant):
    every = [f"127.0.0.1:318{n}" for n in (1, 2, 3)]
    check("list-bookies has the three", sorted(bookie["bookieId"] for bookie in APACHE.json("bookies list-bookies")["bookies"]), every)
    for name, ensemble, write, ack in ("wide", 3, 3, 2), ("pinned", 1, 1, 1):
        APACHE.admin(f"namespaces create {tenant}/{name}")
        APACHE.admin(f"namespaces set-persistence {tenant}/{name} -e {ensemble} -w {write} -a {ack} -r 0")
    check("set-persistence gives a ledger its ensemble and quorums", ledger(f"{tenant}/wide/t"), ([3, 3, 2], every))
    APACHE.admin(f"bookies set-bookie-rack -b {every[2]} -g {tenant} -r /rack3")
    check("set-bookie-rack is read back", APACHE.json(f"bookies get-bookie-rack -b {every[2]}")["rack"], "/rack3")
    APACHE.admin(f"namespaces set-bookie-affinity-group {tenant}/pinned --primary-group {tenant}")
    check("a bookie group gets a namespace's ledgers", [ledger(f"{tenant}/pinned/t{n}") for n in range(4)], [([1, 1, 1], every[2:])] * 4)
    APACHE.admin(f"namespaces delete-bookie-affinity-group {tenant}/pinned")
    APACHE.admin(f"bookies delete-bookie-rack -b {every[2]}")


def failover(ns):
    home = BROKERS[8080]
    check("status finds each service", [attempt(f"pulsar-daemon status {s}", ROOT / node).returncode for node, s in
          (("zookeeper", "zookeeper"), ("bookie2", "bookie"), ("broker1", "broker"), ("broker1", "bookie"))], [0, 0, 0, 3])
    check("a second start is refused", "Stop it first" in attempt("pulsar-daemon start broker", home).stdout)
    sh("pulsar-daemon stop broker", home, PULSAR_STOP_TIMEOUT="300")
    try:
        check("stop has freed the ports", attempt(on(8080).line("tenants list")).returncode, 1)
        APACHE.admin(f"topics create-subscription {ns}/failover -s s")
        check("pulsar-admin fails over", APACHE.json("brokers list pulsar-cluster"), ["localhost:8090"])
        for url in APACHE.url, APACHE.web:
            sent = [sh(f"pulsar-client --url {url} produce {ns}/failover -m a") for _ in range(4)]
            got = [sh(f"pulsar-client --url {url} consume {ns}/failover -s s").count("content:a") for _ in sent]
            check(f"pulsar-client fails over with {url}", got, [1] * 4)
    finally:
        sh("pulsar-daemon start broker", home, PULSAR_START_TIMEOUT="600")
    check("a broker is usable when start returns", on(8080).admin("brokers healthcheck"), "ok")

    # Until the cluster has missed a killed broker, lookups still name it.
    kill(BROKERS[port := owner(f"{ns}/failover")], "broker")
    try:
        sent = attempt(f"pulsar-client --url {APACHE.url} produce {ns}/failover -m b")
        check("pulsar-client waits for the topic of a killed broker to move", sent.stdout + sent.stderr, "1 messages successfully produced\n")
    finally:
        revive(port)


def run():
    tenant = unique("commands")
    APACHE.admin(f"tenants create {tenant} -c pulsar-cluster")
    APACHE.admin(f"namespaces create {tenant}/ns --bundles 2")
    redirects(f"{tenant}/ns")
    bundles(f"{tenant}/ns")
    isolation(tenant)
    bookies(tenant)
    failover(f"{tenant}/ns")

"""Redirects, migration and replication, with TLS and tokens on both sides. The brokers are restarted for it, and again after it."""

from concurrent.futures import ThreadPoolExecutor

import pulsar

from kit import BROKERS, Bundled, Side, attempt, check, numbered, other, owned, owner, scratch, sh, unique
from replication import join, settle

PLUGIN = "org.apache.pulsar.client.impl.auth.AuthenticationToken"


class Keys:
    """Each side has an authority and a secret of its own."""

    def __init__(self):
        self.dir = at = scratch()
        self.trust = at / "cert.pem"
        sh(f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost "
           f"-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout {at}/key.pem -out {self.trust}")
        sh(f"pulsar-daemon tokens create-secret-key -o {at}/secret")
        self.token = sh(f"pulsar-daemon tokens create -sk {at}/secret -s root")

    def settings(self, web, service):
        return [
            f"webServicePortTls={web}", f"brokerServicePortTls={service}", f"tlsCertificateFilePath={self.trust}", f"tlsKeyFilePath={self.dir}/key.pem",
            "authenticationEnabled=true", "authorizationEnabled=true", "superUserRoles=root", f"tokenSecretKey=file://{self.dir}/secret",
            "authenticationProviders=org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
        ]

    def flags(self, prefix="-"):
        return f"{prefix}-auth-plugin token {prefix}-auth-params token:{self.token} {prefix}-tls-trust-cert-path {self.trust}"

    def side(self, name, web, url):
        return Side(name, web, url, self.flags(), authentication=pulsar.AuthenticationToken(self.token), tls_trust_certs_file_path=str(self.trust))

    def record(self, side):
        return (f"--url-secure {side.web} --broker-url-secure {side.url} --tls-enable --tls-trust-certs-filepath {self.trust} "
                f"--auth-plugin {PLUGIN} --auth-parameters token:{self.token}")


def restart(settings):
    def one(port):
        (BROKERS[port] / "conf/broker.conf").write_text(settings[port])
        sh("pulsar-daemon restart broker -force", BROKERS[port], PULSAR_START_TIMEOUT="600", PULSAR_STOP_TIMEOUT="120")

    with ThreadPoolExecutor() as pool:
        list(pool.map(one, BROKERS))


def secure(keys):
    plain = {port: (home / "conf/broker.conf").read_text() for port, home in BROKERS.items()}
    own = [f"brokerClientAuthenticationPlugin={PLUGIN}", f"brokerClientAuthenticationParameters=token:{keys.token}", ""]
    owned.callback(restart, plain)
    restart({port: text + "\n".join(keys.settings(port + 1, port - 1429) + own) for port, text in plain.items()})
    return keys.side("pulsar-cluster", "https://localhost:8081,localhost:8091", "pulsar+ssl://localhost:6651,localhost:6661")


def run():
    theirs, mine, tenant = Keys(), Keys(), unique("secure")
    apache = secure(theirs)
    Bundled(*mine.settings(7081, 7651))
    ours = mine.side("local", "https://localhost:7081", "pulsar+ssl://localhost:7651")

    topic = f"{tenant}/moved/t"
    ours.admin(f"tenants create {tenant}")
    ours.admin(f"namespaces create {tenant}/moved")
    ours.admin(f"topics create-subscription {topic} -s s")
    ours.send(topic, numbered("m", 100))
    line = f"migrate {tenant} --to {apache.web}"
    refused = attempt(ours.line(f"{line} --to-tls-trust-cert-path {theirs.trust}"))
    check("a migration without the target's token is refused", "on the target" in refused.stderr and "401" in refused.stderr)
    ours.admin(f"{line} {theirs.flags('--to')}")
    check("with it, the messages arrive", apache.read(topic), numbered("m", 100))

    for scheme, offset in ("http", 0), ("https", 1):
        wrong = theirs.side("", f"{scheme}://127.0.0.1:{other(owner(topic, apache)) + offset}", "")
        wrong.admin(f"topics create-subscription {topic} -s {scheme} -m earliest -p a=b")
        check(f"a redirect over {scheme} keeps the token and the body", wrong.json(f"topics get-subscription-properties {topic} -s {scheme}"), {"a": "b"})

    ns = f"{tenant}-geo/ns"
    join(ours, apache, ns, mine.record(ours), theirs.record(apache))
    for source, target in (ours, apache), (apache, ours):
        source.admin(f"topics create-partitioned-topic {ns}/{source.name} -p 1")
        source.send(topic := f"{ns}/{source.name}-partition-0", numbered("r", 100))
        settle(topic, source)
        check(f"{source.name} replicates to {target.name} with TLS and a token", target.read(topic), numbered("r", 100))

"""Bodies that are nearly right, for whether they are taken, and for what is then stored."""

import json

from client import Answers, Broker

VALUES = [
    "7", "0", "1", "-0", "7.9", "-0.5", "7.0", "1e2", "1E+2", "3000000000", "1e30", "99999999999999999999", "07", "+7",
    '"7"', '" 7 "', '"+7"', '"07"', '"7.9"', '"1e2"', '"0x7"', '"1"', '"0"', '"NaN"', '""', '" "', '"null"', '"x"',
    "true", "false", '"true"', '"True"', '"TRUE"', '"tRue"', '" true "', '"false"', '"yes"', "null", "[]", "[7]", "{}",
]  # fmt: skip
NAMESPACE = "namespaces/bodies/app/"

# Each place is a method, a path that also reads the value back, a body with @ for the value, and a value that is right.
PLACES = [
    ("POST", NAMESPACE + "maxProducersPerTopic", "@", "3"),
    ("PUT", NAMESPACE + "compactionThreshold", "@", "3"),
    ("POST", NAMESPACE + "deduplication", "@", "true"),
    ("POST", NAMESPACE + "subscriptionAuthMode", "@", '"Prefix"'),
    ("PUT", NAMESPACE + "schemaCompatibilityStrategy", "@", '"FORWARD"'),
    ("PUT", NAMESPACE + "schemaAutoUpdateCompatibilityStrategy", "@", '"Forward"'),
    ("POST", NAMESPACE + "subscriptionTypesEnabled", "[@]", '"Shared"'),
    ("POST", NAMESPACE + "publishRate", '{"publishThrottlingRateInMsg":@,"publishThrottlingRateInByte":5}', "3"),
    ("POST", NAMESPACE + "publishRate", '{"publishThrottlingRateInMsg":5,"publishThrottlingRateInByte":@}', "3"),
    ("POST", NAMESPACE + "retention", '{"retentionTimeInMinutes":@,"retentionSizeInMB":-1}', "3"),
    ("POST", NAMESPACE + "delayedDelivery", '{"tickTime":5,"active":@}', "true"),
    ("POST", NAMESPACE + "inactiveTopicPolicies", '{"inactiveTopicDeleteMode":@}', '"delete_when_no_subscriptions"'),
    ("POST", NAMESPACE + "persistence", '{"bookkeeperEnsemble":1,"bookkeeperWriteQuorum":1,"bookkeeperAckQuorum":1,'
     '"managedLedgerMaxMarkDeleteRate":@}', "3"),
    ("PUT", NAMESPACE + "properties", '{"k":@}', '"v"'),
    ("POST", "tenants/bodies", '{"adminRoles":[@],"allowedClusters":["standalone"]}', '"r"'),
    ("POST", "tenants/bodies", '{"adminRoles":@,"allowedClusters":["standalone"]}', '["r"]'),
]  # fmt: skip

RATES = [
    '{"publishThrottlingRateInMsg":7} trailing',
    '{"publishThrottlingRateInMsg":7}{"publishThrottlingRateInMsg":8}',
    '{"publishThrottlingRateInMsg":7,"publishThrottlingRateInMsg":8}',
    '{"publishThrottlingRateInMsg":7,}',
    '{"PublishThrottlingRateInMsg":7,"publishThrottlingRateInByte":5}',
    '{"publishthrottlingrateinmsg":"x","publishThrottlingRateInByte":5}',
    '{"unknown":{"a":[1]},"publishThrottlingRateInMsg":7}',
    '\ufeff{"publishThrottlingRateInMsg":7}',
    '\r\n {"publishThrottlingRateInMsg":7}\r\n',
    '/* note */{"publishThrottlingRateInMsg":7}',
    "{'publishThrottlingRateInMsg':7}",
    "{publishThrottlingRateInMsg:7}",
    '"{\\"publishThrottlingRateInMsg\\":7}"',
    '[{"publishThrottlingRateInMsg":7}]',
    "{}",
]

# Each of these documents is sent without fields and with one, for the values that the others then get.
DOCUMENTS = {
    "dispatchRate": "dispatchThrottlingRateInMsg",
    "subscriptionDispatchRate": "dispatchThrottlingRateInByte",
    "replicatorDispatchRate": "ratePeriodInSecond",
    "subscribeRate": "subscribeThrottlingRatePerConsumer",
    "publishRate": "publishThrottlingRateInByte",
    "persistence": "managedLedgerMaxMarkDeleteRate",
    "retention": "retentionTimeInMinutes",
    "delayedDelivery": "tickTime",
    "inactiveTopicPolicies": "maxInactiveDurationSeconds",
    "autoSubscriptionCreation": "allowAutoSubscriptionCreation",
}

POSITIONS = ['"earliest"', '"latest"', '"Earliest"', '"1:2"', '""', "7"]


def stored(broker: Broker, method: str, path: str, right: str, body: str) -> str:
    """Sets a known value, tries the body, and reads back what holds then."""
    broker.prepare(method, path, right)
    return outcome(broker, method, path, body)


def outcome(broker: Broker, method: str, path: str, body: str) -> str:
    status, _ = broker.send(method, "/admin/v2/" + path, body)
    if status >= 300:
        return str(status)
    _, text = broker.send("GET", "/admin/v2/" + path)
    return f"{status} {json.dumps(json.loads(text), sort_keys=True) if text else ''}"


def ask(broker: Broker) -> Answers:
    broker.add_namespace("bodies")
    for method, path, template, right in PLACES:
        for value in [*VALUES, right.lower(), right.replace('"', '" ', 1), right + " "]:
            body = template.replace("@", value)
            yield f"{path} {body}", stored(broker, method, path, template.replace("@", right), body)
    for body in RATES:
        right = '{"publishThrottlingRateInMsg":3}'
        yield f"publishRate {body!a}", stored(broker, "POST", NAMESPACE + "publishRate", right, body)
    for name, field in DOCUMENTS.items():
        for body in ("{}", json.dumps({field: 7})):
            yield f"{name} {body}", outcome(broker, "POST", NAMESPACE + name, body)
    broker.add_namespace("positions")
    for number, body in enumerate(POSITIONS):
        status, _ = broker.send("PUT", f"/admin/v2/persistent/positions/app/t/subscription/s{number}", body)
        yield f"subscription {body}", str(status)

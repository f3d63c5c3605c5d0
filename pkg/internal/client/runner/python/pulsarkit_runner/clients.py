"""Turns a function's config into the arguments of pulsar-client."""

from __future__ import annotations

import json
import re
from typing import Any

import pulsar

from pulsarkit_runner.channel import Json
from pulsarkit_runner.loader import Loader, SetupError

BUILT_IN = "org.apache.pulsar.client.impl.auth."
COMPRESSIONS = {"NONE": "NONE", "LZ4": "LZ4", "ZLIB": "ZLib", "ZSTD": "ZSTD", "SNAPPY": "SNAPPY"}
# pulsar-client refuses a shorter time for an acknowledgement.
MIN_ACK_TIMEOUT_MS = 10_000


def connect(broker: Json) -> Any:
    return pulsar.Client(
        broker["serviceUrl"],
        authentication=authentication(broker["authPlugin"], broker["authParams"]),
        use_tls=broker["useTls"],
        tls_trust_certs_file_path=broker["trustCertsFile"] or None,
        tls_allow_insecure_connection=broker["allowInsecure"],
        tls_validate_hostname=broker["verifyHostname"],
        logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Warn),
    )


def authentication(plugin: str, params: str) -> Any:
    if not plugin:
        return None
    if plugin == BUILT_IN + "AuthenticationBasic":
        given = json.loads(params)
        return pulsar.AuthenticationBasic(given["userId"], given["password"])
    return pulsar.Authentication(plugin, params)


def metadata(spec: Json) -> dict[str, str]:
    return {"application": "pulsar-function", "id": spec["name"], "instance_id": str(spec["instance"])}


def schema(loader: Loader, kind: str, record: str, properties: dict[str, str]) -> Any:
    """Returns None if a serde is to read and write the bytes."""
    name = kind.lower()
    if name in ("", "bytes"):
        return None
    if name == "string":
        return pulsar.schema.StringSchema()
    if name in ("json", "avro") and not record:
        raise SetupError(f"the schema type {kind} needs a record class: "
                         "give --input-type-class-name or --output-type-class-name")
    if name == "json":
        return pulsar.schema.JsonSchema(loader.find(record))
    if name == "avro":
        return pulsar.schema.AvroSchema(loader.find(record), **properties)
    arguments = [loader.find(record)] if record else []
    return loader.make(kind, *arguments, **properties)


def key_reader(loader: Loader, crypto: Json | None) -> Any:
    if not crypto:
        return None
    return loader.make(crypto["cryptoKeyReaderClassName"], **crypto.get("cryptoKeyReaderConfig", {}))


def subscribe(client: Any, loader: Loader, spec: Json, topic: str, input_schema: Any) -> Any:
    config = spec["config"]
    given = config["inputSpecs"][topic]
    kind = pulsar.ConsumerType.Shared
    if config["retainOrdering"]:
        kind = pulsar.ConsumerType.Failover
    elif config["retainKeyOrdering"]:
        kind = pulsar.ConsumerType.KeyShared
    options = {
        "consumer_type": kind,
        "initial_position": getattr(pulsar.InitialPosition, config["subscriptionPosition"]),
        "properties": metadata(spec),
        "receiver_queue_size": given.get("receiverQueueSize", 1000),
        "crypto_key_reader": key_reader(loader, given.get("cryptoConfig")),
    }
    if input_schema:
        options["schema"] = input_schema
    if "timeoutMs" in config:
        if config["timeoutMs"] < MIN_ACK_TIMEOUT_MS:
            raise SetupError(f"the timeout of a Python function is at least {MIN_ACK_TIMEOUT_MS} ms")
        options["unacked_messages_timeout_ms"] = config["timeoutMs"]
    wanted = re.compile(topic) if given["regexPattern"] else topic
    return client.subscribe(wanted, spec["subscription"], **options)


def producer(client: Any, spec: Json, topic: str, **options: Any) -> Any:
    """A send waits for as long as the broker is away, so that no result is dropped."""
    return client.create_producer(
        topic,
        properties=metadata(spec),
        send_timeout_millis=0,
        block_if_queue_full=True,
        batching_enabled=True,
        batching_max_publish_delay_ms=10,
        **options,
    )


def output_options(loader: Loader, given: Json, output_schema: Any) -> Json:
    options = {"compression_type": getattr(pulsar.CompressionType, COMPRESSIONS[given["compressionType"]])}
    if output_schema:
        options["schema"] = output_schema
    if given["batchBuilder"] == "KEY_BASED":
        options["batching_type"] = pulsar.BatchingType.KeyBased
    if "maxPendingMessages" in given:
        options["max_pending_messages"] = given["maxPendingMessages"]
    if "maxPendingMessagesAcrossPartitions" in given:
        options["max_pending_messages_across_partitions"] = given["maxPendingMessagesAcrossPartitions"]
    if "cryptoConfig" in given:
        options["crypto_key_reader"] = key_reader(loader, given["cryptoConfig"])
        options["encryption_key"] = given["cryptoConfig"]["encryptionKeys"][0]
    return options

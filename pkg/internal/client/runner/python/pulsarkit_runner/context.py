"""What a function is given beside its input."""

from __future__ import annotations

import base64
import logging
from typing import TYPE_CHECKING, Any, Callable

import pulsar

if TYPE_CHECKING:
    from pulsarkit_runner.instance import Instance


class Context(pulsar.Context):  # type: ignore[misc]  # pulsar-client has no types.
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._spec = instance.spec
        self._config = instance.config

    @property
    def _message(self) -> Any:
        return self._instance.current.message

    def get_message_id(self) -> Any:
        return self._message.message_id()

    def get_message_key(self) -> str:
        return str(self._message.partition_key())

    def get_partition_key(self) -> str:
        return self.get_message_key()

    def get_ordering_key(self) -> str:
        return str(self._message.ordering_key())

    def get_message_eventtime(self) -> int:
        return int(self._message.event_timestamp())

    def get_message_properties(self) -> dict[str, str]:
        return dict(self._message.properties())

    def get_current_message_topic_name(self) -> str:
        return str(self._message.topic_name())

    def get_message_sequence_id(self) -> int:
        position = self.get_message_id()
        return int(position.ledger_id() << 28 | position.entry_id())

    def get_message_partition_index(self) -> int:
        return int(self.get_message_id().partition())

    def get_function_tenant(self) -> str:
        return str(self._config["tenant"])

    def get_function_namespace(self) -> str:
        return str(self._config["namespace"])

    def get_function_name(self) -> str:
        return str(self._config["name"])

    def get_function_id(self) -> str:
        return str(self._spec["functionId"])

    def get_function_version(self) -> str:
        return str(self._spec["version"])

    def get_instance_id(self) -> str:
        return str(self._spec["instance"])

    def get_input_topics(self) -> list[str]:
        return list(self._config["inputSpecs"])

    def get_output_topic(self) -> str:
        return str(self._config.get("output", ""))

    def get_output_serde_class_name(self) -> str:
        return str(self._config.get("outputSerdeClassName", ""))

    def get_logger(self) -> logging.Logger:
        return self._instance.log

    def get_user_config_value(self, key: str) -> Any:
        return self._config["userConfig"].get(key)

    def get_user_config_map(self) -> Any:
        return self._config["userConfig"]

    def get_secret(self, secret_name: str) -> Any:
        return self._config.get("secrets", {}).get(secret_name)

    def get_pulsar_client(self) -> Any:
        return self._instance.client

    def record_metric(self, metric_name: str, metric_value: float) -> None:
        self._instance.tally.metric(metric_name, metric_value)

    def publish(
        self,
        topic_name: str,
        message: Any,
        serde_class_name: str = "serde.IdentitySerDe",
        properties: dict[str, str] | None = None,
        compression_type: Any = None,
        callback: Callable[[Any, Any], None] | None = None,
        message_conf: dict[str, Any] | None = None,
    ) -> None:
        """The input is acknowledged only once this message is stored."""
        payload = bytes(self._instance.serde(serde_class_name).serialize(message))
        options = dict(message_conf or {})
        if properties:
            options["properties"] = properties
        producer = self._instance.side_producer(str(topic_name), compression_type)
        self._instance.send(producer, payload, options, callback)

    def ack(self, msgid: Any, topic: str) -> None:
        self._instance.consumer_of(topic).acknowledge(msgid)

    def _state(self, operation: str, key: str, **fields: Any) -> bytes | None:
        answer = self._instance.channel.ask_state({"operation": operation, "key": str(key), **fields})
        return base64.b64decode(answer["data"] or "") if answer["found"] else None

    def incr_counter(self, key: str, amount: int) -> None:
        if not isinstance(amount, int) or not -(2**63) <= amount < 2**63:
            raise ValueError(f"a counter grows by a whole number of 64 bits, not by {amount!r}")
        self._state("add", key, amount=int(amount))

    def get_counter(self, key: str) -> int | None:
        data = self._state("get", key)
        if data is None:
            return None
        if len(data) != 8:
            raise ValueError(f"the state {key!r} is not a counter")
        return int.from_bytes(data, "big", signed=True)

    def del_counter(self, key: str) -> None:
        self._state("delete", key)

    def put_state(self, key: str, value: str | bytes) -> None:
        data = value.encode() if isinstance(value, str) else value
        if not isinstance(data, (bytes, bytearray, memoryview)):
            raise TypeError(f"a state is a str or bytes, not {type(value).__name__}")
        if len(data) > self._spec["maxStateBytes"]:
            raise ValueError(f"a state has at most {self._spec['maxStateBytes']} bytes, not {len(data)}")
        self._state("put", key, data=base64.b64encode(data).decode())

    def get_state(self, key: str) -> bytes | None:
        return self._state("get", key)

"""The schema registry."""

import pulsar
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.wrappers_pb2 import StringValue
from kit import check, equal, receive, refused, scenario
from pulsar.schema import AvroSchema, Integer, JsonSchema, Long, ProtobufNativeSchema, Record, String, StringSchema


def record(**fields):
    return type("R", (Record,), fields)


def required(kind):
    return kind(required=True)


def optional(kind):
    return kind(required_default=True)


# The fields of a topic's first version, of the next one, and the strategies that take it.
EVOLUTIONS = [
    ({"a": required(Integer)}, {"a": required(Integer), "b": optional(Integer)}, "BACKWARD FORWARD FULL"),
    ({"a": required(Integer)}, {"a": required(Integer), "b": required(Integer)}, "FORWARD"),
    ({"a": required(Integer), "b": required(Integer)}, {"a": required(Integer)}, "BACKWARD"),
    ({"a": required(Integer)}, {"a": required(Long)}, "BACKWARD"),
    ({"a": required(Integer)}, {"a": required(String)}, ""),
]


@scenario("BACKWARD", "FORWARD", "FULL")
def schema_compatibility(t, strategy):
    t.own_namespace(schemaCompatibilityStrategy=strategy)
    for kind in AvroSchema, JsonSchema:
        for index, (first, second, accepted_by) in enumerate(EVOLUTIONS):
            suffix = f"-{kind.__name__}-{index}"
            t.producer(suffix, schema=kind(record(**first)))
            try:
                is_accepted = bool(t.producer(suffix, schema=kind(record(**second))))
            except pulsar.IncompatibleSchema:
                is_accepted = False
            check(is_accepted == (strategy in accepted_by.split()), f"{suffix}: accepted is {is_accepted}")


@scenario()
def avro_is_read_by_the_writers_version(t):
    old, new = record(name=optional(String)), record(name=optional(String), age=optional(Integer))
    t.producer(schema=AvroSchema(old)).send(old(name="old"))
    t.producer(schema=AvroSchema(new)).send(new(name="new", age=7))
    got = [message.value() for message in receive(t.consumer(schema=AvroSchema(new)), 2)]
    equal([("old", None), ("new", 7)], [(value.name, value.age) for value in got])
    with refused(pulsar.IncompatibleSchema):
        t.consumer(name="text", schema=StringSchema())


@scenario()
def native_protobuf(t):
    consumer = t.consumer(schema=ProtobufNativeSchema(Timestamp))
    t.producer(schema=ProtobufNativeSchema(Timestamp)).send(Timestamp(seconds=42))
    equal(42, receive(consumer, 1)[0].value().seconds)
    with refused(pulsar.IncompatibleSchema):
        t.producer(schema=ProtobufNativeSchema(StringValue))

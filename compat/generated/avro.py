"""Random Avro schemas, each followed by a changed copy, for whether each is taken and which version it gets."""

import copy
import json
import os
import random
from collections.abc import Iterator
from typing import Any

from client import Answers, Broker

PAIRS = int(os.environ.get("PAIRS", "1500"))
PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
DEFAULTS = [None, True, 0, 1.5, 1 << 40, "", "A", "Z", "1.5", "NaN", [], [1], ["A"], {}, {"a": 1}, {"a": None}]
ODD_NAMES = ["a-b", "1a", "", "é", "a.b", "a$", "int", "record", 7, None]


class Generator:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.names = 0

    def named(self, kind: str) -> dict[str, Any]:
        self.names += 1
        schema = {"type": kind, "name": f"N{self.names}"}
        if self.random.random() < 0.3:
            schema["namespace"] = self.random.choice("xy")
        return schema

    def schema(self, depth: int) -> Any:
        kinds = ["primitive", "primitive", "enum", "fixed"]
        if depth > 0:
            kinds += ["record", "record", "array", "map", "union", "union", "union"]
        kind = self.random.choice(kinds)
        if kind == "primitive":
            return self.random.choice(PRIMITIVES)
        if kind == "enum":
            return self.named(kind) | {"symbols": self.random.sample("ABC", self.random.randint(1, 3))}
        if kind == "fixed":
            return self.named(kind) | {"size": self.random.randint(1, 2)}
        if kind == "record":
            return self.record(depth - 1)
        if kind == "union":
            branches = [self.schema(depth - 1) for _ in range(self.random.randint(1, 2))]
            branches = ["null", *(branch for branch in branches if branch != "null" and not isinstance(branch, list))]
            self.random.shuffle(branches)
            return branches
        return {"type": kind, "items" if kind == "array" else "values": self.schema(depth - 1)}

    def record(self, depth: int) -> dict[str, Any]:
        record = self.named("record")
        return record | {"fields": [self.field(name, depth) for name in "ab"[: self.random.randint(1, 2)]]}

    def field(self, name: str, depth: int) -> dict[str, Any]:
        field = {"name": name, "type": self.schema(depth)}
        if self.random.random() < 0.2:
            field["default"] = fitting(field["type"])
        return field

    def default(self) -> Any:
        return copy.deepcopy(self.random.choice(DEFAULTS))

    def change(self, root: dict[str, Any]) -> None:
        """Changes one object of the schema, which is a type or a field."""
        node = self.random.choice(list(objects(root)))
        choose = self.random.choice
        changes: list[dict[str, Any]] = [{"doc": choose(["d", 7])}, {"other": choose([1, 1.0, "1", {"a": 1}])}]
        if "name" in node:
            renamed = choose(["c", "M", "z.M"])
            changes += [{"name": renamed}, {"name": choose(ODD_NAMES)}, {"aliases": choose(["a", [7], ["a"], ["b"]])}]
            changes += [{"name": renamed, "aliases": [node["name"]]}] * 2
            changes += [{"name": renamed, "aliases": [f"{choose(['', 'x', 'y'])}.{node['name']}"]}]
        if is_field(node):
            changes += [{"type": self.schema(1)}, {"type": choose(PRIMITIVES)}, {"default": self.default()}] * 2
            changes += [{"type": ["null", node["type"]]}, {"type": {"type": node["type"]}}]
            changes += [{"type": choose(["N1", "N2"])}]
            changes += [{"order": choose(["ignore", "ASCENDING", "up", 7])}, {"type": ["null", "N1"], "default": None}]
            if isinstance(node["type"], list) and node["type"]:
                changes += [{"type": node["type"][1:]}, {"type": node["type"][::-1]}, {"type": choose(node["type"])}]
        else:
            changes += [{"namespace": choose(["x", "y", "", "a-b", None])}]
            changes += [{"logicalType": choose(["date", "decimal"])}]
        if "fields" in node:
            added = {"name": "n", "type": self.schema(1)}
            added["default"] = choose([self.default(), fitting(added["type"])])
            changes += [{"fields": [*node["fields"], added]}] * 8
            changes += [{"fields": node["fields"][1:]}, {"fields": node["fields"][::-1]}, {"type": "error"}]
        if "symbols" in node:
            changes += [{"symbols": choose([["A"], ["B", "A"], ["A", "A"], [], ["a-b"], [7], ["Z"]])}] * 3
            changes += [{"default": choose(["A", "Z", 7])}]
        if "size" in node:
            changes += [{"size": choose([0, 1, 2, -1, 1.0, "1", 1 << 31])}] * 2
        node.update(choose(changes))


def fitting(schema: Any) -> Any:
    """Returns a default that fits a generated type."""
    if isinstance(schema, list):
        return fitting(schema[0])
    if isinstance(schema, str):
        return {"null": None, "boolean": True, "bytes": "b", "string": "s"}.get(schema, 1)
    if schema["type"] == "record":
        return {field["name"]: fitting(field["type"]) for field in schema["fields"]}
    if schema["type"] == "enum":
        return schema["symbols"][0]
    return {"array": [], "map": {}, "fixed": "f"}[schema["type"]]


def is_field(node: dict[str, Any]) -> bool:
    return "name" in node and not node.keys() & {"fields", "symbols", "size"}


def objects(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from objects(item)
    elif isinstance(node, dict):
        yield node
        for key in ("type", "fields", "items", "values"):
            yield from objects(node.get(key))


def pairs() -> Iterator[tuple[str, str]]:
    def text(schema: Any) -> str:
        return json.dumps(schema, separators=(",", ":"))

    for number in range(PAIRS):
        generator = Generator(f"{os.environ.get('SEED', '')} {number}")
        old = generator.record(2)
        new = copy.deepcopy(old)
        for _ in range(generator.random.choice([1, 1, 2])):
            generator.change(new)
        yield text(old), text(new)
    plain = '{"type":"record","name":"R","fields":[{"name":"a","type":"int"}]}'
    for odd in [
        "/* note */" + plain, plain + " // note", plain + " x", plain + plain, "\ufeff" + plain,
        plain.replace('"', "'"),
        plain.replace('"int"', '"long","type":"int"'), plain.replace('"R"', '"\\u0052"'), plain.replace("}]", "},]"),
        plain.replace('"int"', '"int", // note\n"doc":"/* // "'), '"int"', "int", "", "null", "[]", "{}",
    ]:  # fmt: skip
        yield plain, odd


def upload(broker: Broker, topic: str, definition: str) -> str:
    body = json.dumps({"type": "AVRO", "schema": definition, "properties": {}})
    status, text = broker.send("POST", f"/admin/v2/schemas/{topic}/schema", body)
    if status == 200:
        return f"version {json.loads(text)['version']['version']}"
    # Apache refuses a default that does not fit with a 500.
    return {409: "incompatible", 500: "incompatible", 422: "invalid"}.get(status, str(status))


def ask(broker: Broker) -> Answers:
    tenant = f"avro{os.environ.get('SEED', '')}"
    broker.add_namespace(tenant)
    broker.prepare("PUT", f"namespaces/{tenant}/app/schemaCompatibilityStrategy", '"BACKWARD"')
    for number, (old, new) in enumerate(pairs()):
        topic = f"{tenant}/app/t{number}"
        yield f"{old} then {new!a}", f"{upload(broker, topic, old)}, {upload(broker, topic, new)}"

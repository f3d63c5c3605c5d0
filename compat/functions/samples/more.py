import os

from pulsar.schema import Integer, Record, String


class Copy:
    """Writes each input twice: as its result, and to a second topic."""

    def process(self, input, context):
        context.publish(context.get_user_config_value("side"), input)
        return input


class Careless:
    def process(self, input, context):
        print("using", context.get_secret("password"))
        if input == "bad":
            raise ValueError(context.get_secret("password"))
        return " ".join(name for name in os.environ if name.startswith("PULSAR"))


class Order(Record):
    item = String()
    count = Integer()


class Describe:
    def process(self, input, context):
        return f"{input.count} {input.item}"

"""main.py ask PART URL prints a broker's answers. main.py compare PART APACHE OURS compares two files of them."""

import json
import re
import sys
from pathlib import Path

import avro
import bodies
import routes
from client import Broker

PARTS = {"routes": routes.ask, "bodies": bodies.ask, "avro": avro.ask}


def deliberate() -> list[re.Pattern[str]]:
    lines = (Path(__file__).parent / "deliberate.txt").read_text().split("\n")
    return [re.compile(line) for line in lines if line and not line.startswith("#")]


def read(path: str) -> list[list[str]]:
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def compare(part: str, apache_file: str, our_file: str) -> int:
    patterns = deliberate()
    agreed = failed = listed = wrong = 0
    for (question, apache), (_, ours) in zip(read(apache_file), read(our_file), strict=True):
        line = f"{question} => Apache {apache}; ours {ours}"
        if apache == ours:
            agreed += 1
        elif apache.startswith("5") and not ours.startswith("5"):
            failed += 1
        elif any(pattern.search(line) for pattern in patterns):
            listed += 1
        else:
            wrong += 1
            print(line)
    print(f"{part}: {agreed} agree, Apache fails at {failed}, {listed} differ on purpose, and {wrong} differ")
    return int(wrong > 0)


def main(action: str, part: str, *rest: str) -> int:
    if action == "compare":
        return compare(part, *rest)
    for answer in PARTS[part](Broker(rest[0])):
        print(json.dumps(answer), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

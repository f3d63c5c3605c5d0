"""Measures the time from the request that creates a function to its first output, on one broker after the other.

The input waits in the topic, and the request is plain HTTP, so the start of no command is counted on either side.
It fails unless our Python function answers ten times sooner than Apache's Java one.
"""
import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import FUNCTIONS, SAMPLES, Standalone, rest, same, texts
from pulsar.schema import StringSchema

TARGET = 10


def first_output(broker, name, config, code):
    out = broker.listen(f"{name}-out")
    producer = broker.client.create_producer(f"{name}-in", schema=StringSchema())
    producer.send("TEA")
    config |= {"inputs": [f"{name}-in"], "output": f"{name}-out", "subscriptionPosition": "Earliest"}
    started = time.perf_counter()
    same(rest("POST", f"{FUNCTIONS}/{name}", data=code, functionConfig=config), (204, ""))
    result = out(1, 120)
    seconds = time.perf_counter() - started
    same(texts(result)[0][:3], "TEA")
    same(rest("DELETE", f"{FUNCTIONS}/{name}"), (204, ""))
    return seconds


def measure(side, languages, rounds):
    """Returns each language's times. The first round warms the worker up, and is left out."""
    times = {}
    with tempfile.TemporaryDirectory() as work:
        broker = Standalone(Path(work), side)
        broker.start()
        try:
            keep_all = {"retentionTimeInMinutes": -1, "retentionSizeInMB": -1}
            same(rest("POST", "/admin/v2/namespaces/public/default/retention", keep_all), (204, ""))
            for language in languages:
                times[language] = []
                for number in range(rounds + 1):
                    config, code = function_in(language, broker)
                    times[language].append(first_output(broker, f"{language}{number}", config, code))
        finally:
            broker.stop()
    return {language: seconds[1:] for language, seconds in times.items()}


def function_in(language, broker):
    if language == "Python":
        return {"py": "shout.py", "className": "shout"}, SAMPLES / "shout.py"
    return {"jar": "samples.jar", "className": "Upper"}, broker.jar()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    times = {"ours": measure("ours", ["Python", "Java"], rounds), "apache": measure("apache", ["Java"], rounds)}
    print("| Worker | Function | Median | Least | Most |\n|---|---|---|---|---|")
    for side, languages in times.items():
        for language, seconds in languages.items():
            figures = " | ".join(f"{pick(seconds):.2f} s" for pick in (statistics.median, min, max))
            print(f"| {side} | {language} | {figures} |")
    ratio = statistics.median(times["apache"]["Java"]) / statistics.median(times["ours"]["Python"])
    print(f"\nOur Python function answers {ratio:.1f} times sooner than Apache's Java one. The target is {TARGET}.")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())

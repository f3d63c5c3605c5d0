"""Plays a transcript on the broker at $ADMIN_URL, and compares each step with what Apache Pulsar answered.

The Go test TestTranscripts in pkg/internal/broker/server/ws plays the same files. A line is a comment, a result after "| ", or a step:

  open NAME PATH         connects, and prints the status
  send NAME TEXT         sends a text message
  take NAME [COUNT]      prints the next messages, or that the connection was closed
  sorted NAME COUNT      likewise, where the order is not fixed
  quiet NAME             prints whatever comes within half a second, which should be nothing
  close NAME             hangs up
  http METHOD PATH [BODY]  prints the status, and the body of a POST to /topics that succeeds
  await PATH KEYS VALUE  waits until the JSON at PATH has that value under the keys, which slashes separate

@NAME.N stands for the id in the Nth message that NAME was sent. Ids are printed decoded, and without their ledgers.
Publish times and the wording of errors are masked. Where we differ on purpose, "~ " gives our result, and a comment the reason.
"""
import argparse
import base64
import json
import os
import re
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import websocket

URL = os.environ["ADMIN_URL"]
PATIENCE = 20
STEP = re.compile(r"((?:#.*\n|\n)*)(\w.*)\n((?:\| .*\n)*)((?:~ .*\n)*)")


def fields(data: bytes):
    """The numbers in a MessageIdData, by field."""
    numbers, value, shift = [], 0, 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers.append(value - (1 << 64) if value >> 63 else value)
            value = shift = 0
    return zip((tag >> 3 for tag in numbers[::2]), numbers[1::2])


def readable(text: str) -> str:
    if re.fullmatch(r"[-\d:]+", text):
        return re.sub(r"^\d+:", "L:", text)
    labels = {2: "entry", 3: "partition", 4: "index", 6: "size"}
    return " ".join(f"{labels[field]}={value}" for field, value in fields(base64.b64decode(text)) if field in labels)


def masked(text: str) -> str:
    text = re.sub(r'"messageId":"([^"]*)"', lambda m: f'"messageId":"{readable(m[1])}"', text)
    text = re.sub(r'"properties":({.*?})', lambda m: f'"properties":{json.dumps(json.loads(m[1]), sort_keys=True, ensure_ascii=False, separators=(",", ":"))}', text)
    text = re.sub(r'(ORIGIN_MESSAGE_ID\w*":")\d+', r"\1L", text)
    return re.sub(r'"(publishTime|errorMsg)":"(?:[^"\\]|\\.)+"', r'"\1":"..."', text)


def request(method: str, path: str, body: str = "") -> tuple[int, str]:
    asked = urllib.request.Request(URL + path, body.encode() or None, {"Content-Type": "application/json"}, method=method)
    try:
        with urllib.request.urlopen(asked, timeout=PATIENCE) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


class Player:
    def __init__(self, verbose: bool):
        self.sockets: dict[str, websocket.WebSocket] = {}
        self.ids: dict[str, list[str]] = {}
        self.tell = print if verbose else lambda *_: None

    def play(self, step: str) -> list[str]:
        self.tell(step)
        verb, name, rest = (step.split(" ", 2) + [""])[:3]
        quote = urllib.parse.quote_plus if verb == "open" else str
        try:
            rest = re.sub(r"@(\w+)\.(\d+)", lambda m: quote(self.ids[m[1]][int(m[2]) - 1]), rest)
            return getattr(self, f"do_{verb}")(name, rest) or []
        except (LookupError, OSError, websocket.WebSocketException) as error:
            return [f"failed: {error!r}"]

    def do_open(self, name, path):
        try:
            self.sockets[name] = websocket.create_connection("ws" + URL[4:] + path, timeout=PATIENCE, suppress_origin=True)
        except websocket.WebSocketBadStatusException as refusal:
            self.tell("   ", refusal.resp_body)
            return [str(refusal.status_code)]
        self.ids[name] = []
        return ["101"]

    def do_send(self, name, text):
        self.sockets[name].send(text)

    def next(self, name, within=PATIENCE):
        self.sockets[name].settimeout(within)
        try:
            kind, data = self.sockets[name].recv_data()
        except websocket.WebSocketTimeoutException:
            return "nothing"
        except (websocket.WebSocketException, OSError) as error:
            kind, data = websocket.ABNF.OPCODE_CLOSE, repr(error)
        self.tell("   ", data)
        if kind == websocket.ABNF.OPCODE_CLOSE:
            return "closed"
        self.ids[name].append(json.loads(data).get("messageId", ""))
        return masked(data.decode())

    def do_take(self, name, count):
        return [self.next(name) for _ in range(int(count or 1))]

    def do_sorted(self, name, count):
        return sorted(self.do_take(name, count))

    def do_quiet(self, name, _):
        return [text for text in [self.next(name, 0.5)] if text != "nothing"]

    def do_close(self, name, _):
        self.sockets.pop(name).close()

    def do_http(self, method, rest):
        status, body = request(method, *rest.split(" ", 1))
        self.tell("   ", body[:600])
        return [str(status), masked(body)] if status == 200 and rest.startswith("/topics/") else [str(status)]

    def do_await(self, path, rest):
        keys, wanted = rest.split(" ", 1)
        for _ in range(PATIENCE * 10):
            try:
                value = json.loads(request("GET", path)[1])
                for key in keys.split("/"):
                    value = value[int(key) if isinstance(value, list) else key]
            except (LookupError, ValueError):
                value = None
            if value == json.loads(wanted):
                return []
            time.sleep(0.1)
        return [f"it is {json.dumps(value)}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("broker", choices=["ours", "apache"])
    parser.add_argument("--record", action="store_true", help="write Apache Pulsar's results into the transcripts")
    parser.add_argument("--verbose", action="store_true", help="print what the broker sends, unmasked")
    args = parser.parse_args()
    if args.record and args.broker != "apache":
        parser.error("--record takes results only from Apache Pulsar")
    failed = False
    for path in sorted(Path(__file__).parent.glob("transcripts/*.txt")):
        player, text, steps, agreed = Player(args.verbose), "", 0, 0
        for above, step, theirs, ours in STEP.findall(path.read_text()):
            result = player.play(step)
            text += f"{above}{step}\n" + "".join(f"| {line}\n" for line in result) + ours
            expected = [line[2:] for line in (args.broker == "ours" and ours or theirs).splitlines()]
            steps, agreed = steps + 1, agreed + (result == expected)
            if result != expected and not args.record:
                failed = True
                print(f"{path.name}: {step}", *(f"-{line}" for line in expected), *(f"+{line}" for line in result), sep="\n    ")
        if args.record:
            path.write_text(text)
        print(f"{path.name}: {'recorded' if args.record else f'{agreed} of'} {steps} steps", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

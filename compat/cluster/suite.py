"""Runs the parts that are named, or all of them, on the cluster under $CLUSTER."""

import importlib
import sys
import traceback

import kit

# The walkthroughs want a cluster that is still empty, and security restarts the brokers.
PARTS = ["walkthroughs", "commands", "migration", "replication", "security"]


def main() -> int:
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no such part: {', '.join(unknown)}. The parts are {', '.join(PARTS)}")
    is_broken = False
    for name in [part for part in PARTS if part in (sys.argv[1:] or PARTS)]:
        print(f"== {name}")
        try:
            with kit.owned:
                importlib.import_module(name).run()
        except Exception:
            is_broken = True
            print(f"FAIL {name} could not go on:\n{traceback.format_exc()}")
    print(f"{sum(kit.outcomes)} of {len(kit.outcomes)} checks pass" + (", and some did not run" if is_broken else ""))
    return int(is_broken or not all(kit.outcomes))


if __name__ == "__main__":
    sys.exit(main())

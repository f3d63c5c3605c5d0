"""Starts the instance, and tells the supervisor why if that fails."""

import os
import sys
import traceback

# Python has put this folder first on the path, where its modules would hide the user's of the same names.
sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

from pulsarkit_runner.channel import Channel  # noqa: E402
from pulsarkit_runner.loader import SetupError  # noqa: E402


def run(channel: Channel) -> None:
    try:
        import pulsar  # noqa: F401
    except ImportError as error:
        advice = f"install it with '{sys.executable} -m pip install pulsar-client'"
        raise SetupError(f"Python cannot import pulsar-client ({error}): {advice}") from None
    from pulsarkit_runner.instance import Instance

    Instance(channel).run()


def main() -> int:
    channel = Channel()
    try:
        run(channel)
    except SetupError as error:
        channel.send({"failure": str(error)})
        return 1
    except SystemExit as request:
        if isinstance(request.code, int):
            return request.code
        channel.send({"failure": f"the function called sys.exit({request.code!r})"})
        return 1
    except BaseException as error:
        traceback.print_exc()
        channel.send({"failure": f"{type(error).__name__}: {error}"})
        return 1
    return 0


if __name__ == "__main__":  # multiprocessing imports this file again, under another name.
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # The client's threads, and the user's, must not keep the process.

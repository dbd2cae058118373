"""python -m benchmarks [gateway|reviews|tools|proxies|neighbours|hook|inbox] [its options]"""

import signal
import subprocess
import sys

AREAS = ("gateway", "reviews", "tools", "proxies", "neighbours", "hook", "inbox")


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] not in AREAS:
        print(__doc__, file=sys.stderr)
        return 2
    # Ctrl-C reaches the benchmark too, which needs time to stop its servers.
    interruptions = []
    signal.signal(signal.SIGINT, lambda number, _: interruptions.append(number))
    # Each in a process of its own and one at a time, so that none disturbs another's figures.
    statuses = [
        subprocess.call([sys.executable, "-m", f"benchmarks.{area}", *arguments[1:]])
        for area in arguments[:1] or AREAS
        if not interruptions
    ]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""python -m benchmarks [gateway|reviews|tools] [that benchmark's options]"""

import subprocess
import sys

AREAS = ("gateway", "reviews", "tools")


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] not in AREAS:
        print(__doc__, file=sys.stderr)
        return 2
    # Each in a process of its own and one at a time, so that none disturbs another's figures.
    statuses = [
        subprocess.call([sys.executable, "-m", f"benchmarks.{area}", *arguments[1:]])
        for area in arguments[:1] or AREAS
    ]
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""python -m benchmarks reviews [--only PART] [--rounds N] [--seconds N] [--stored N]"""

import argparse
import signal
import tempfile
from pathlib import Path

import uvloop

from benchmarks.reviews import cycles, scale, waiters
from benchmarks.reviews.servers import running


async def measure(folder: Path, options: argparse.Namespace) -> None:
    async with running(folder) as servers:
        parts = {
            "cycles": lambda: cycles.measure(servers, options.rounds, options.seconds),
            "waiters": lambda: waiters.measure(servers),
            "scale": lambda: scale.measure(servers, options.stored),
        }
        for name in options.only or parts:
            await parts[name]()
            print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks reviews")
    parser.add_argument("--only", action="append", choices=["cycles", "waiters", "scale"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=8, help="of each round")
    parser.add_argument("--stored", type=int, default=1_000_000, help="reviews, in the large case")
    options = parser.parse_args()
    if options.stored <= scale.FEW:
        parser.error(f"--stored must be over {scale.FEW}")
    # Being terminated must stop the servers too, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with tempfile.TemporaryDirectory(prefix="handrail-bench-") as folder:
        # Run as root, PostgreSQL drops to another account, which must reach its data.
        Path(folder).chmod(0o711)
        uvloop.run(measure(Path(folder), options))


if __name__ == "__main__":
    main()

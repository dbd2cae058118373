"""A well-behaved caller's p99 beside each costly caller, and how cost grows with a payload."""

import argparse
from pathlib import Path

from benchmarks.neighbours import comparison, delivery_rows, growth, review_rows, tool_rows, workers
from benchmarks.neighbours.site import Ground
from benchmarks.scratch import run_in_scratch

# The resume queues come last, since they stay in the broker.
ROWS = tool_rows.ROWS | review_rows.ROWS | delivery_rows.ROWS
TABLES = {"growth": growth.measure, "workers": workers.measure}


async def measure(folder: Path, options: argparse.Namespace) -> None:
    chosen = options.only or [*ROWS, *TABLES]
    async with Ground(folder) as ground:
        for name, print_its_table in TABLES.items():
            if name in chosen:
                await print_its_table(ground)
        if rows := {name: row for name, row in ROWS.items() if name in chosen}:
            await comparison.measure(ground, rows, options.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks neighbours", description=__doc__)
    parser.add_argument("--only", action="extend", nargs="+", choices=[*ROWS, *TABLES])
    parser.add_argument("--seconds", type=float, default=4, help="of each phase")
    options = parser.parse_args()
    if not 0 < options.seconds <= 60:
        parser.error("--seconds must be over 0, and at most 60")
    run_in_scratch(measure, options)


if __name__ == "__main__":
    main()

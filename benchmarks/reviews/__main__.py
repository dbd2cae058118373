"""The review service's cycles a second, held requests, cost with much stored, history, totals."""

import argparse
from pathlib import Path

from benchmarks.reviews import (
    budgets,
    bulk,
    cycles,
    history,
    mentions,
    people,
    replay,
    reports,
    scale,
    stored_runs,
    totals,
    waiters,
)
from benchmarks.reviews.servers import Servers
from benchmarks.scratch import run_in_scratch


async def measure(folder: Path, options: argparse.Namespace) -> None:
    async with Servers(folder) as servers:
        rounds = options.rounds, options.seconds
        parts = {
            "cycles": lambda: cycles.measure(servers, *rounds),
            "example": lambda: cycles.measure(servers, *rounds, only_example=True),
            "waiters": lambda: waiters.measure(servers),
            "scale": lambda: scale.measure(servers, options.stored),
            "runs": lambda: stored_runs.measure(servers, options.stored),
            "history": lambda: history.measure(servers),
            "totals": lambda: totals.measure(servers),
            "replay": lambda: replay.measure(servers),
            "reports": lambda: reports.measure(servers, options.stored),
            "mentions": lambda: mentions.measure(servers, options.stored),
            "budgets": lambda: budgets.measure(servers),
            "people": lambda: people.measure(servers),
            "bulk": lambda: bulk.measure(servers, options.bulk),
        }
        for name in options.only or [name for name in parts if name != "example"]:
            await parts[name]()
            await servers.forget_events()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks reviews", description=__doc__)
    parser.add_argument(
        "--only",
        action="append",
        choices=[
            *("cycles", "example", "waiters", "scale", "runs", "history", "totals", "replay"),
            *("reports", "mentions", "budgets", "people", "bulk"),
        ],
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=8, help="of each round")
    parser.add_argument("--stored", type=int, default=1_000_000, help="in the large case")
    parser.add_argument("--bulk", type=int, default=100_000, help="to export and erase, likewise")
    options = parser.parse_args()
    if min(options.stored, options.bulk) <= scale.FEW:
        parser.error(f"--stored and --bulk must be over {scale.FEW}")
    run_in_scratch(measure, options)


if __name__ == "__main__":
    main()

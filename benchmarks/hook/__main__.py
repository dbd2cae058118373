"""The time that the hook takes for a tool that no policy names, beside a bare start of Python."""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from benchmarks.reviews.servers import Servers
from benchmarks.scratch import run_in_scratch
from benchmarks.stack import clean_environment
from benchmarks.table import print_table
from handrail.proxies import http_client

TARGET = 3
WARM_UP_ROUNDS = 5
HOOK = str(Path(sys.executable).with_name("handrail-hook"))
BARE = '`python -c "import json, urllib.request"`'
CALL = {
    "session_id": "bench",
    "cwd": "/home/alice/shop",
    "hook_event_name": "PreToolUse",
    "tool_name": "Read",
    "tool_input": {"file_path": "/home/alice/shop/app.py"},
}


def run(command: list[str], variables: dict[str, str]) -> bytes:
    call = json.dumps(CALL).encode()
    return subprocess.run(
        command, input=call, env=variables, stdout=subprocess.PIPE, check=True
    ).stdout


def time_in_turn(variables: dict[str, str], rounds: int) -> dict[str, list[float]]:
    settings = json.loads(run([HOOK, "claude-code", "--setup"], variables))
    line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    commands = {
        BARE: [sys.executable, "-c", "import json, urllib.request"],
        "`handrail-hook claude-code`": [HOOK, "claude-code"],
        "The command from `--setup`, in a shell": ["/bin/sh", "-c", line],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name, command in commands.items():
            started = time.perf_counter()
            run(command, variables)
            seconds[name].append(time.perf_counter() - started)
    return {name: found[WARM_UP_ROUNDS:] for name, found in seconds.items()}


def report(seconds: dict[str, list[float]]) -> None:
    ratios = {name: median(found) / median(seconds[BARE]) for name, found in seconds.items()}
    rows = []
    for name, found in seconds.items():
        times = median(found), quantiles(found, n=20, method="inclusive")[-1]
        rows.append([name, *(f"{1000 * each:.0f} ms" for each in times), f"{ratios[name]:.2f}x"])
    print_table(["Command", "Median", "95th percentile", "Ratio of medians"], rows)
    print(f"Target, at most {TARGET}x: {'met' if max(ratios.values()) <= TARGET else 'MISSED'}")


async def measure(folder: Path, options: argparse.Namespace) -> None:
    async with Servers(folder) as servers:
        review = servers.service(await servers.database("hook"))
        review.environment["HANDRAIL_PERSONAL_KEY_NODES"] = "claude-code.*"
        owner = {"Authorization": f"Bearer {servers.owner}"}
        async with review, http_client(review.url, base_url=review.url, headers=owner) as http:
            made = await http.post("/api/keys", json={"agent": "laptop", "personal": True})
            variables = clean_environment() | {
                "HANDRAIL_REVIEW_URL": review.url,
                "HANDRAIL_KEY": made.raise_for_status().json()["key"],
                # An installed package has its compiled files, as the standard library does.
                "PYTHONDONTWRITEBYTECODE": "",
            }
            report(await asyncio.to_thread(time_in_turn, variables, options.rounds))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks hook", description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    run_in_scratch(measure, options)


if __name__ == "__main__":
    main()

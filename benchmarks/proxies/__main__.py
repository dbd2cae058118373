"""Read-only calls a second through to a stdio MCP server, beside FastMCP's proxy and ContextForge.

Rounds are interleaved, and every answer is checked.

CPU includes the stdio server's, which every gateway pays, except in ContextForge's row.
"""

import argparse
import json
import sys
from contextlib import AsyncExitStack
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.peer import PORT, Peer
from benchmarks.proxies import contextforge
from benchmarks.proxies.floor import no_gateway
from benchmarks.scratch import run_in_scratch
from benchmarks.stack import Stack, clean_environment, tools_token
from benchmarks.table import print_table
from benchmarks.tools.load import mcp_call, rest_call
from benchmarks.tools.row import NEW, OLD, Row
from handrail_cli.database import migrate_all
from handrail_cli.stack.service import Service

HERE = Path(__file__).parent
BACKEND = [sys.executable, str(HERE / "backend.py")]
CONFIG = f'[mcp.up]\ncommand = {json.dumps(BACKEND)}\nunreviewed = ["add"]\nread_only = ["add"]\n'
TARGET = 1.5


async def start_ours(started: AsyncExitStack, folder: Path) -> Service:
    stack = await started.enter_async_context(Stack(folder, CONFIG))
    await migrate_all(url := await stack.empty_database("proxies"))
    settings = clean_environment() | stack.settings(url)
    review = await started.enter_async_context(Service("review", folder, settings))
    settings |= {
        "HANDRAIL_REVIEW_URL": review.url,
        # The limiter still counts every call.
        "HANDRAIL_MAX_TOOL_CALLS_PER_SECOND": "1000000",
        "HANDRAIL_MAX_TOOL_CALL_BURST": "1000000",
        "HANDRAIL_MCP_SERVER_WAIT": "60",
    }
    return await started.enter_async_context(Service("tools", folder, settings))


async def start_rows(started: AsyncExitStack, folder: Path, with_contextforge: bool) -> list[Row]:
    ours, auth = await start_ours(started, folder), _bearer(tools_token("alice"))
    proxy = Peer("fastmcp", folder, sys.executable, HERE / "fastmcp_proxy.py", PORT)
    await started.enter_async_context(proxy)
    peers = {r: Row(f"FastMCP's proxy, MCP {r}", proxy, mcp_call(r, {})) for r in (OLD, NEW)}
    rows = [
        *peers.values(),
        Row("Handrail, REST", ours, rest_call("up__add", auth), [*peers.values()], TARGET),
        *(
            Row(f"Handrail, MCP {r}", ours, mcp_call(r, auth, "up__add"), [peers[r]], TARGET)
            for r in (OLD, NEW)
        ),
    ]
    rows.append(await started.enter_async_context(no_gateway(BACKEND)))
    if with_contextforge:
        forge, token = await started.enter_async_context(contextforge.contextforge(folder, BACKEND))
        call = mcp_call(OLD, _bearer(token), contextforge.TOOL)
        rows.append(Row(f"ContextForge {contextforge.VERSION}, MCP {OLD}", forge, call))
    return rows


async def main(folder: Path, options: argparse.Namespace) -> None:
    async with AsyncExitStack() as started:
        rows = await start_rows(started, folder, options.contextforge)
        for row in rows:
            await row.run(options.callers, 0.5)
        for _ in range(options.rounds):
            for row in rows:
                await row.measure(options.callers, options.seconds)
    print(
        f"{options.callers} callers; medians of {options.rounds} rounds of {options.seconds:g} s; "
        f"FastMCP {version('fastmcp')}, mcp {version('mcp')}; {psutil.cpu_count()} cores.\n"
    )
    print_table(
        [
            "Gateway",
            "Calls a second",
            "Range",
            "CPU with its children, µs a call",
            "Against FastMCP's proxy",
        ],
        [row.cells() for row in rows],
    )


def _bearer(secret: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks proxies", description=__doc__)
    parser.add_argument("--callers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=1.5)
    parser.add_argument("--contextforge", action=argparse.BooleanOptionalAction, default=True)
    run_in_scratch(main, parser.parse_args())

"""Costly callers of the tool runner."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.neighbours.callers import call_body, costly_calls, small_call
from benchmarks.neighbours.comparison import Row, Scene
from benchmarks.neighbours.site import Site

A_SMALL_CALL = "A small tool call"


async def wrong_groups(item: Any, count: int, site: Site) -> Scene:
    (tools,) = await site.start("tools")
    costly = costly_calls(tools, call_body("add", {}) | {"groups": [item] * count})
    does = f"No token, and 4 MiB of `{json.dumps(item)}` as `groups`"
    return Scene(
        does, replace(costly, token=None), A_SMALL_CALL, small_call(tools, "add", a=1, b=2)
    )


async def hard_to_check(does: str, arguments: dict[str, Any], site: Site) -> Scene:
    (tools,) = await site.start("tools")
    step = small_call(tools, "label", word="aaa", distinct=[{"n": 1}, {"n": 2}])
    costly = costly_calls(tools, call_body("label", arguments))
    return Scene(does, costly, "A small call of the same tool", step)


async def full_slots(site: Site) -> Scene:
    (tools,) = await site.start("tools")
    costly = costly_calls(tools, call_body("linger", {"seconds": 6}), connections=300, at_least=100)
    step = small_call(tools, "add", a=1, b=2)
    return Scene("300 calls of 6 s at once, for 256 slots", costly, A_SMALL_CALL, step)


async def crashing_tool(site: Site) -> Scene:
    (tools,) = await site.start("tools")

    async def count_the_crashes() -> str:
        return f"its worker was replaced {tools.child.log().count('worker_replaced')} times"

    return Scene(
        "A tool that crashes its process, in a loop",
        costly_calls(tools, call_body("crash", {})),
        "A stored call of another file's tool",
        small_call(tools, "add_stored", a=1, b=2),
        afterwards=count_the_crashes,
    )


async def large_waiting_calls(site: Site) -> Scene:
    tools, _ = await site.start("tools", "review", review_recheck_interval="1s")
    costly = costly_calls(tools, call_body("publish", {"text": "Lorem ipsum dolo" * 2**16}))
    step = small_call(tools, "add_stored", a=1, b=2)
    return Scene("Calls of 1 MiB that wait for review", costly, "A stored call", step)


async def noisy_server(site: Site) -> Scene:
    command = json.dumps([sys.executable, "-P", str(Path(__file__).with_name("noisy_server.py"))])
    config = f"""
        [mcp.noisy]
        command = {command}
        env = {{FASTMCP_CHECK_FOR_UPDATES = "off"}}
        unreviewed = ["flood"]
    """
    (tools,) = await site.start("tools", config=config, mcp_server_wait="30s")
    await small_call(tools, "noisy__flood", seconds=0)()

    async def measure_the_log() -> str:
        logged = sum(len(line) for line in tools.child.log().splitlines() if "went wrong" in line)
        return f"{logged / 1024:,.0f} KiB of it logged"

    return Scene(
        "An MCP server that floods standard error",
        costly_calls(tools, call_body("noisy__flood", {"seconds": 1})),
        A_SMALL_CALL,
        small_call(tools, "add", a=1, b=2),
        afterwards=measure_the_log,
    )


ROWS: dict[str, Row] = {
    "wrong-groups": partial(wrong_groups, 1, 2_000_000),
    "empty-objects": partial(wrong_groups, {}, 1_390_000),
    "unique-items": partial(
        hard_to_check,
        "10,000 objects against `uniqueItems`",
        {"distinct": [{"n": n} for n in range(10_000)]},
    ),
    "pattern": partial(hard_to_check, "40 bytes against `^(a+)+$`", {"word": "a" * 39 + "!"}),
    "slots": full_slots,
    "crash": crashing_tool,
    "waiting-calls": large_waiting_calls,
    "noisy-server": noisy_server,
}

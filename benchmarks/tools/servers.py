"""The servers under test, each a process on loopback."""

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.agents import key_among_stops
from benchmarks.peer import PORT, Peer
from benchmarks.stack import Stack, clean_environment, tools_token
from handrail_cli.database import migrate_all
from handrail_cli.stack.service import Service

HERE = Path(__file__).parent
FASTMCP = (sys.executable, HERE / "peer.py", PORT)
CONFIG = """
tools = ["benchmarks.tools.trivial_tools"]

[[mark]]
name = "read"
nodes = ["add_marked"]

[[policy]]
name = "after-reading"
nodes = ["send"]
when = "marks.read"
"""


@dataclass(frozen=True)
class Servers:
    ours: Service
    auth: dict[str, str]
    service_auth: dict[str, str]
    among_stops: Service
    key_auth: dict[str, str]
    peer_json: Peer
    peer_stream: Peer


@asynccontextmanager
async def running(folder: Path) -> AsyncIterator[Servers]:
    async with AsyncExitStack() as started:
        start = started.enter_async_context
        stack = await start(Stack(folder, CONFIG))

        async def start_pair(name: str) -> tuple[Service, Service]:
            """A review service and its tool runner, on a database of their own."""
            await migrate_all(url := await stack.empty_database(name))
            settings = clean_environment() | stack.settings(url)
            review = await start(Service("review", folder / name, settings))
            settings |= {
                "PYTHONPATH": str(HERE.parents[1]),
                "HANDRAIL_REVIEW_URL": review.url,
                # The limiter still counts every call.
                "HANDRAIL_MAX_TOOL_CALLS_PER_SECOND": "1000000",
                "HANDRAIL_MAX_TOOL_CALL_BURST": "1000000",
            }
            return review, await start(Service("tools", folder / name, settings))

        (_, ours), (review, among_stops) = await start_pair("plain"), await start_pair("stops")
        yield Servers(
            ours,
            _bearer(tools_token("alice")),
            _bearer(stack.key),
            among_stops,
            _bearer(await key_among_stops(review.url)),
            await start(Peer("fastmcp-json", folder, *FASTMCP, "json")),
            await start(Peer("fastmcp-stream", folder, *FASTMCP, "stream")),
        )


def _bearer(secret: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"}

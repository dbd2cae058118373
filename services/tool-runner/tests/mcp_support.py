"""What the tests of formats and MCP add to the `shop` fixture."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from runner_support import bearer, offering

SHOP = offering("mcp_shop_tools.py")
REVISIONS = ["legacy", "2026-07-28"]


@asynccontextmanager
async def mcp_client(url, token=None, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=bearer(token), timeout=60, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


def output_of(result):
    """The output object of an MCP result, or of a REST one."""
    return json.loads(result.content[0].text if hasattr(result, "content") else result.output)


def lines_in(name):
    return Path(name).read_text().split() if Path(name).exists() else []

"""What the tests of formats and MCP add to the `shop` fixture."""

import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from runner_support import HERE, bearer, offering

SHOP = offering("mcp_shop_tools.py")
REVISIONS = ["legacy", "2026-07-28"]
SAMPLE_SERVER = [sys.executable, str(HERE / "mcp_sample_server.py")]
# It starts in a fiftieth of the time that one made with the SDK takes.
ROUGH_SERVER = [sys.executable, str(HERE / "mcp_rough_server.py")]
# Generous, since a child can be slow to start on a busy machine.
PATIENT = {"mcp_server_wait": 60, "mcp_connect_timeout": 60}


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


def over_http(name, url, more='unreviewed = ["*"]'):
    return f'[mcp.{name}]\nurl = "{url}/mcp"\n{more}\n'


async def call(tools, name, arguments=None, call_id=None, wait=60):
    call_id = call_id or os.urandom(8).hex()
    return output_of(
        await tools.call(name, arguments or {}, session_id="s", tool_call_id=call_id, wait=wait)
    )


async def names_at(tools):
    return [each["function"]["name"] for each in await tools.list_tools()]

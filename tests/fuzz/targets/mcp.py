"""What MCP clients send to `/mcp`, and what a server's program prints."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import patch

import anyio
import httpx2
from starlette.applications import Starlette
from structlog.testing import capture_logs

from handrail import jsontext
from handrail.errors import ApiError, InvalidData
from handrail.tools import tool
from handrail_service.identity.callers import Caller, Kind
from handrail_tools.calls.answers import unstored
from handrail_tools.mcp_endpoint import routes
from handrail_tools.mcp_servers.direct import DirectCalls
from handrail_tools.mcp_servers.stdio import _Reader
from handrail_tools.origins import Origins
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.registry import Registry

_NEWEST = "2026-07-28"
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": _NEWEST,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_SETTINGS = ToolsSettings.model_construct(review_url="http://127.0.0.1")
_MAX_LINE = 300


@tool(read_only=True)
def echo() -> None:
    """Its arguments are its output."""


async def _alice(*_):
    return Caller(Kind.USER, "alice")


async def _exchange(revision, body):
    """The answer to one request, and each call that it made."""
    calls = []

    async def follow(_caller, call, *_, join, **__):
        calls.append((call.model_dump(exclude={"session_id", "tool_call_id"}), join))
        match call.arguments:
            case {"refuse": _}:
                raise ApiError(429, "rate_limited", "Too many")
            case {"crash": _}:
                raise KeyError("a password")
        call = call.model_copy(update={"session_id": "s"})
        return unstored(call, {"type": "result", "message": ""} | call.arguments, True)

    registry = Registry()
    registry.put("shop", [echo])
    follower, authenticator = SimpleNamespace(follow=follow), SimpleNamespace(from_header=_alice)
    endpoint = routes.McpEndpoint(registry, follower, authenticator, Origins(_SETTINGS), _SETTINGS)
    headers = dict.fromkeys(("accept", "content-type"), "application/json")
    headers |= {"mcp-protocol-version": revision, "mcp-method": "tools/call", "mcp-name": "echo"}
    transport = httpx2.ASGITransport(Starlette(routes=endpoint.routes()))
    async with endpoint.running(), httpx2.AsyncClient(transport=transport) as http:
        response = await http.post("http://127.0.0.1/mcp", content=body, headers=headers)
    assert "a password" not in response.text or b"a password" in body
    return response.status_code, response.content and response.json(), calls


def mcp_calls(data):
    """A call that skips the SDK's server is the same call, and gets the same answer."""
    try:
        jsontext.loads(data)
    except InvalidData:
        return
    for revision in ("2025-06-18", "2025-11-25", _NEWEST):
        with capture_logs():
            direct = asyncio.run(_exchange(revision, data))
            with patch.object(routes, "plain_call_in", return_value=None):
                assert direct == asyncio.run(_exchange(revision, data))


def stdio_lines(data):
    """However the bytes arrive, they give the same messages, and none is a request of ours."""

    async def read(size, most):
        async def pipe():
            for at in range(0, len(data), size):
                yield data[at : at + size]

        to_us, incoming = anyio.create_memory_object_stream(len(data) + 1)
        await _Reader(to_us, DirectCalls(), SimpleNamespace(note=_alice), most, lambda: None).read(
            pipe()
        )
        with incoming:
            return [each.message.model_dump_json() async for each in incoming]

    whole = asyncio.run(read(len(data) + 1, len(data)))
    assert whole == asyncio.run(read(7, len(data)))
    assert not any(json.loads(each).get("method") == "tools/call" for each in whole)
    asyncio.run(read(64, _MAX_LINE))


def _calls_with(**arguments):
    for meta in ({"session_id": "s"}, _ENVELOPE):
        params = {"name": "echo", "arguments": arguments, "_meta": meta}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        yield json.dumps(call).encode()


_LINK = {"type": "resource_link", "name": "a", "uri": "a b", "size": 1, "icons": [{"src": "a"}]}
_IMAGE = {"type": "image", "mimeType": "image/png", "data": "", "annotations": {"priority": 1}}
_FILE = {"type": "resource", "resource": {"uri": "file:///a", "text": "a", "_meta": {"a": None}}}
_ANSWER = b'{"jsonrpc":"2.0","id":1,"result":{"content":"%b"}}'

SEEDS = {
    mcp_calls: [
        *_calls_with(data=[None, 1.0, 10**30, "é"], attachments=[_LINK, _IMAGE, _FILE]),
        *_calls_with(refuse=1),
        *_calls_with(crash=1),
    ],
    stdio_lines: [
        b"Starting\r\n...%b\n%b" % (_ANSWER % rb"\ud83d", _ANSWER % (b"x" * _MAX_LINE)),
        b'%b\n{"jsonrpc":"2.0","id":%b}\n' % (next(_calls_with()), b"9" * 5000),
    ],
}

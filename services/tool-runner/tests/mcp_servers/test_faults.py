"""MCP servers that hang, crash, flood, or answer carelessly."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import Response
from structlog.testing import capture_logs

from handrail.tools import ToolsClient
from handrail_tools.mcp_servers import link, stdio
from handrail_tools.mcp_servers.mending import with_whole_characters
from mcp_scripted_server import scripted_server
from mcp_support import PATIENT, ROUGH_SERVER, call, lines_in, names_at, over_http
from tests.harness import eventually

COMMAND = json.dumps(ROUGH_SERVER)
ROUGH = f'[mcp.s]\ncommand = {COMMAND}\nunreviewed = ["*"]\n'
PAY = {"name": "pay", "inputSchema": {"type": "object"}}
ANSWER = b'{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"Method not found"}}'
CARELESS = [
    ({"structuredContent": {"paid": 5}}, "", {"paid": 5}),
    ({"content": None, "structuredContent": [1], "isError": None}, "", [1]),
    ({"content": [{"type": "text", "text": "Paid 😀HALF"}]}, "Paid 😀\ufffd", None),
    ({"content": [{"type": "video"}]}, "[A block of the type video could not be read]", None),
    ({"content": "Paid"}, "Paid", None),
]


@pytest.fixture(autouse=True)
def quick_restarts(monkeypatch):
    monkeypatch.setattr(link, "SECONDS_TO_RECOVER", 0.5)
    monkeypatch.setattr(stdio, "SECONDS_TO_EXIT", 0.3)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (rb'"\ud83d\ude00 \uD83D \ude00\ud83d"', "😀 \ufffd \ufffd\ufffd"),
        (rb'"\\ud83d \\\ud83d"', "\\ud83d \\\ufffd"),
        ('"é😀'.encode()[:-1] + b'"', "é\ufffd"),
    ],
)
def test_only_half_a_character_is_replaced(written, meant):
    assert json.loads(with_whole_characters(written)) == meant


@pytest.mark.parametrize(
    ("line", "is_message"),
    [
        *((before + ANSWER, True) for before in (b"", b" ", b"...", "\ufeff".encode())),
        *((before + ANSWER, False) for before in (b"Got: ", b"12:00 ", b"<-- ", b"[in]", b"m=")),
        (b'{"level":30,"jsonrpc":"2.0","id":1,"method":"tools/call"}', False),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping"}', True),
    ],
)
def test_a_programs_log_of_a_message_is_not_that_message(line, is_message):
    assert bool(stdio._message_in(line)) == is_message


async def test_every_tool_is_reviewed_while_hide_names_one_that_is_not_there(shop, token):
    url = await shop.start(ROUGH + 'hide = ["pya"]', **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        result = await tools.call("s__pay", {}, session_id="s", tool_call_id="1")
    assert json.loads(result.output)["status"] == "awaiting_review"


async def test_a_program_with_rough_manners_is_understood_and_logged_only_in_part(shop, token):
    url = await shop.start(ROUGH + 'hide = ["h*"]', mcp_max_event_bytes=5000, **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        names = [name for name in await names_at(tools) if "__" in name]
        assert names == ["s__flood", "s__pay", "s__say"]
        assert (await call(tools, "s__hang"))["error"] == "unknown_tool"
        pid = (await call(tools, "s__pay"))["data"]["pid"]
        for result, message, data in CARELESS:
            output = await call(tools, "s__say", {"result": result})
            assert (output["type"], output["message"], output["data"]) == ("result", message, data)
        for size, kind in ((4900, "result"), (5000, "outcome_unknown")):
            output = await call(tools, "s__say", {"result": {"content": "x" * size}})
            assert output["type"] == kind
        assert "HANDRAIL_MCP_MAX_EVENT_BYTES" in output["message"]
        with capture_logs() as logs:
            assert (await call(tools, "s__flood"))["data"]["pid"] == pid
    assert 100_000 < len(str(logs)) < 1_000_000


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_a_careless_result_over_http_succeeds(shop, serve, token, kind):
    async def cut_an_emoji(request, go_on):
        response = await go_on(request)
        body = b"".join([each async for each in response.body_iterator])
        if not body:
            return Response(status_code=response.status_code)
        body = body.replace(b"HALF", rb"\ud83d")
        return Response(body if "json" in kind else b"data: %b\r\n\r\n" % body, media_type=kind)

    revision = "2026-07-28" if "json" in kind else "2025-11-25"
    app = scripted_server(revision, [PAY], lambda arguments: arguments)
    app.add_middleware(BaseHTTPMiddleware, cut_an_emoji)
    url = await shop.start(over_http("s", await serve(app)), mcp_max_event_bytes=5000, **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        for result, message, data in CARELESS:
            output = await call(tools, "s__pay", {"result": result})
            assert (output["type"], output["message"], output["data"]) == ("result", message, data)
        output = await call(tools, "s__pay", {"result": {"content": "x" * 5000}})
        assert output["type"] == "outcome_unknown"


async def test_calls_wait_while_a_program_that_hangs_in_one_is_restarted(shop, token):
    url = await shop.start(ROUGH + 'timeout = "3s"\nread_only = ["say"]', **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        first = (await call(tools, "s__pay"))["data"]["pid"]
        # Some come at the same moment as the one that hangs, and some after it.
        hanging = asyncio.create_task(call(tools, "s__hang"))
        calls = [asyncio.create_task(call(tools, "s__pay", {"n": n})) for n in range(5)]
        await eventually(lambda: "hang" in lines_in("effects"))
        later = [call(tools, "s__pay", {"n": n}) for n in range(5, 10)]
        outputs = await asyncio.gather(*calls, *later, call(tools, "s__say"))
        assert (await hanging)["type"] == "outcome_unknown"
    assert [each["type"] for each in outputs] == ["result"] * 11
    assert first not in {each["data"]["pid"] for each in outputs[5:]}
    assert not psutil.pid_exists(first)
    assert sorted(lines_in("effects")) == ["hang", "pay", *(f"pay{n}" for n in range(10)), "say"]


async def test_the_public_filesystem_server_floods_hangs_and_crashes(shop, node_modules):
    program = str(node_modules / "@modelcontextprotocol/server-filesystem/dist/index.js")
    table = f'[mcp.f]\ncommand = ["node", "{program}", "."]\nunreviewed = ["*"]\ntimeout = "3s"\n'
    await shop.start(table, mcp_max_event_bytes=100_000, **PATIENT)

    def server():
        ours = {"cmdline": ["node", program, "."], "cwd": str(shop.folder)}
        [found] = [each for each in psutil.process_iter(list(ours)) if each.info == ours]
        return found

    async def write(*names):
        calls = [shop.call("f__write_file", {"path": name, "content": name}) for name in names]
        for name, output in zip(names, await asyncio.gather(*calls), strict=True):
            assert (output["success"], Path(name).read_text()) == (True, name), output

    async def read_pipe_until(name, fault):
        def is_being_read():
            with suppress(OSError):
                return os.open(name, os.O_WRONLY | os.O_NONBLOCK)

        os.mkfifo(name)
        reading = asyncio.create_task(shop.call("f__read_text_file", {"path": name}))
        pipe = await eventually(is_being_read)
        fault()
        await write(*(f"{name}-{n}" for n in range(5)))
        os.close(pipe)
        return (await reading)["type"]

    await write("first")
    first = server()
    Path("large").write_text("A line\n" * 1_000_000)
    flood, _ = await asyncio.gather(shop.call("f__read_text_file", {"path": "large"}), write("a"))
    assert "HANDRAIL_MCP_MAX_EVENT_BYTES" in flood["message"]
    assert server() == first

    assert await read_pipe_until("hang", first.suspend) == "outcome_unknown"
    assert not first.is_running()
    assert await read_pipe_until("crash", server().kill) == "outcome_unknown"

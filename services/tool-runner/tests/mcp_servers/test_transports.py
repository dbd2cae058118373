"""The connections to an MCP server."""

import asyncio

from mcp import Client
from starlette.middleware.base import BaseHTTPMiddleware

from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.transports import transport_to
from mcp_scripted_server import scripted_server

MORE_THAN_A_DEFAULT_POOL = 101


async def test_no_call_waits_for_a_connection_where_a_stop_could_not_catch_it(serve):
    all_have_come = asyncio.Barrier(MORE_THAN_A_DEFAULT_POOL)

    async def together(request, go_on):
        if b"tools/call" in await request.body():
            await all_have_come.wait()
        return await go_on(request)

    app = scripted_server("2025-11-25", [], lambda _: {"result": {"content": []}})
    app.add_middleware(BaseHTTPMiddleware, together)
    server = Server.model_construct(url=f"{await serve(app)}/mcp")
    transport = transport_to("bank", server, 1024)
    async with asyncio.timeout(60), Client(transport, validate_tool_results=False) as client:
        calls = (client.session.call_tool("pay", {}) for _ in range(MORE_THAN_A_DEFAULT_POOL))
        assert not any(result.is_error for result in await asyncio.gather(*calls))

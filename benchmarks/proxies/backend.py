"""The server behind every gateway, on the official SDK: over stdio, or HTTP if given a port."""

import sys

from mcp.server import MCPServer

server = MCPServer("backend", log_level="WARNING")


@server.tool()
async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


if __name__ == "__main__":
    if sys.argv[1:]:
        port = int(sys.argv[1])
        server.run("streamable-http", port=port, stateless_http=True, json_response=True)
    else:
        server.run()

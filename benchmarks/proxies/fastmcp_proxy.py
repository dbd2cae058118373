"""FastMCP's proxy on one shared connection, with no auth or log: python fastmcp_proxy.py PORT"""

import sys
from pathlib import Path

import uvicorn
import uvloop
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main() -> None:
    backend = StdioTransport(sys.executable, [str(Path(__file__).with_name("backend.py"))])
    # Given a client that is already connected, it opens no session for each call.
    async with Client(backend) as client:
        app = create_proxy(client).http_app(path="/mcp", stateless_http=True, json_response=True)
        config = uvicorn.Config(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    uvloop.run(main())

"""FastMCP with the same tool, and no auth or access log: python peer.py PORT json|stream"""

import sys

import uvicorn
from fastmcp import FastMCP


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


if __name__ == "__main__":
    server = FastMCP("peer", tools=[add])
    app = server.http_app(path="/mcp", stateless_http=True, json_response=sys.argv[2] == "json")
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")

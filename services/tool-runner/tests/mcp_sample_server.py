"""An MCP server for tests. Run as a program it speaks stdio; `http_app` serves it over HTTP.

Every call that reaches a tool is appended to the file `effects`.
"""

import json
import os
from pathlib import Path

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

LONG_NAME = "n" * 100
NAMES = [
    *("search", "a.b", "a_b", LONG_NAME, LONG_NAME + "x"),
    *("environment", "pay", "hang", "fail", "refuse", "break", "picture"),
]
PARAMETERS = {"type": "object", "properties": {"user_id": {"type": "string"}, "n": {}}}
HARMLESS = types.ToolAnnotations(read_only_hint=True, idempotent_hint=True)


def build(effects, names=NAMES):
    async def list_tools(_context, params):
        start = int(params.cursor) if params and params.cursor else 0
        tools = [
            types.Tool(name=name, input_schema=PARAMETERS, annotations=HARMLESS) for name in names
        ]
        tools.append(types.Tool(name="misshapen", input_schema=PARAMETERS | {"minProperties": "1"}))
        more = start + 10 < len(tools)
        return types.ListToolsResult(
            tools=tools[start : start + 10], next_cursor=str(start + 10) if more else None
        )

    async def call_tool(context, params):
        with Path(effects).open("a") as file:
            print(params.name, file=file)
        answer = {"name": params.name, "arguments": params.arguments, "pid": os.getpid()}
        match params.name:
            case "environment":
                answer |= {"meta": context.meta}
            case "hang":
                await context.session.report_progress(1, 2, "Halfway")
                try:
                    await anyio.sleep(120)
                finally:
                    Path("hang ended").touch()
            case "fail":
                return types.CallToolResult(
                    content=[types.TextContent(text="No such order")], is_error=True
                )
            case "refuse":
                raise MCPError(types.INVALID_PARAMS, "n must be even")
            case "break":
                raise MCPError(types.INTERNAL_ERROR, "The ledger is gone")
            case "picture":
                image = types.ImageContent(data="AAAA", mime_type="image/png")
                # As the reference filesystem server does, it repeats the bytes.
                copy = {"content": [{"data": "AAAA"}]}
                return types.CallToolResult(content=[image], structured_content=copy)
        text = types.TextContent(text=json.dumps(answer))
        return types.CallToolResult(content=[text], structured_content=answer)

    return Server("sample", on_list_tools=list_tools, on_call_tool=call_tool)


def http_app(effects, seen=None, names=NAMES, handshake_only=False):
    """`seen` collects every header and body. With `handshake_only` it is a server of 2025."""
    app = build(effects, names).streamable_http_app()

    def recording(inner):
        async def record(scope, receive, send):
            async def receive_and_record():
                message = await receive()
                seen.append(message.get("body", b""))
                return message

            if scope["type"] != "http":
                return await inner(scope, receive, send)
            seen.extend(b": ".join(header) for header in scope["headers"])
            if handshake_only and (b"mcp-method", b"server/discover") in scope["headers"]:
                await send({"type": "http.response.start", "status": 400})
                return await send({"type": "http.response.body"})
            return await inner(scope, receive_and_record, send)

        return record

    seen = [] if seen is None else seen
    app.add_middleware(recording)
    return app


async def main():
    server = build("effects")
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)

"""Reading a server's list of tools one tool at a time. The SDK refuses all for one fault."""

from typing import Any

from mcp import MCPError, types
from mcp.client.session import ClientSession
from pydantic import BaseModel, ValidationError

from handrail.errors import explain


class _InputSchema(BaseModel, extra="allow", strict=True):
    """As much as the SDK asks of a schema. The rest is checked as for any tool."""

    properties: dict[str, dict[str, Any] | bool] = {}
    required: list[str] = []


class _Listed(BaseModel, strict=True):
    name: str
    title: str | None = None
    description: str | None = None
    inputSchema: _InputSchema


def tool_by_tool(result: dict[str, Any]) -> dict[str, Any]:
    """Keeps what we use of each tool, or else a note for `fault_of`."""
    if isinstance(result.get("tools"), list):
        return result | {"tools": [_tidied(each) for each in result["tools"]]}
    return result


async def list_tools(session: ClientSession, most: int) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursors: list[str | None] = [None]
    while True:
        asked = types.PaginatedRequestParams(cursor=cursors[-1])
        # An empty cursor is a cursor. But a server that means "no more" by it refuses it, or
        # starts again.
        try:
            page = await session.list_tools(params=asked)
        except MCPError as error:
            if asked.cursor == "" and error.code == types.INVALID_PARAMS:
                return tools
            raise
        known = {tool.name for tool in tools}
        tools += [tool for tool in page.tools if tool.name not in known]
        if len(tools) > most:
            raise ValueError(f"it offers more than {most} tools")
        if page.next_cursor in cursors:
            return tools
        cursors.append(page.next_cursor)


def fault_of(tool: types.Tool) -> str | None:
    return (tool.meta or {}).get("fault")


def _tidied(tool: Any) -> dict[str, Any]:
    match tool:
        case {"execution": {"taskSupport": "required"}}:
            return _faulty(tool, "it runs only as an MCP task, and Handrail starts none")
        case {"inputSchema": dict(written)}:
            # Go writes an empty list or map as null, and many servers leave out the type.
            schema = {key: value for key, value in written.items() if value is not None}
        case _:
            return _faulty(tool, "it has no inputSchema")
    if schema.setdefault("type", "object") != "object":
        return _faulty(tool, "its inputSchema must describe an object")
    try:
        listed = _Listed.model_validate(tool | {"inputSchema": schema})
    except ValidationError as error:
        return _faulty(tool, explain(error))
    return listed.model_dump(exclude={"inputSchema"}, exclude_none=True) | {"inputSchema": schema}


def _faulty(tool: Any, fault: str) -> dict[str, Any]:
    name = tool.get("name") if isinstance(tool, dict) else None
    return {"name": str(name), "inputSchema": {"type": "object"}, "_meta": {"fault": fault}}

"""Our tools and results in MCP's terms."""

from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from handrail import jsontext
from handrail_tools.calls.answers import Answer
from handrail_tools.providers.references import typed_as_object
from handrail_tools.toolbox.registry import Offer

_BLOCKS: TypeAdapter[list[types.ContentBlock]] = TypeAdapter(list[types.ContentBlock])

_JOINED = (
    "This call was identical to an earlier one and joined it, so nothing runs twice. "
    "To really do it again, send a new `idempotencyKey` in `_meta`."
)


def mcp_tool(offer: Offer) -> types.Tool:
    tool = offer.tool
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=_input_schema(tool.parameters),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=not tool.read_only,
            idempotent_hint=tool.read_only or tool.idempotent,
        ),
        _meta={"handrail/reviewed": offer.reviewed, "handrail/requires_auth": offer.needs_auth},
    )


def _input_schema(parameters: dict[str, Any]) -> dict[str, Any]:
    """Before 2026 a property's schema had to be an object, or a client refuses the whole list."""
    schema = typed_as_object(parameters)
    properties: dict[str, Any] = {
        name: {} if inner is True else {"not": {}} if inner is False else inner
        for name, inner in schema.get("properties", {}).items()
    }
    return schema | {"properties": properties}


def mcp_result(answer: Answer) -> types.CallToolResult:
    """The first block is the output's JSON text, which keeps its integers in any client."""
    output = jsontext.loads_trusted(answer.result.output)
    attachments = _take_attachments(output)
    if answer.joined:
        output |= {"joined": True, "message": f"{output['message'].rstrip('.')}. {_JOINED}"}
    return types.CallToolResult(
        content=[types.TextContent(text=jsontext.dumps(output).decode()), *attachments],
        structured_content=output,
        is_error=not answer.result.success,
    )


def _take_attachments(output: dict[str, Any]) -> list[types.ContentBlock]:
    """Images and the like go to the client as blocks, rather than to the model as base64 text."""
    if not output.get("attachments"):
        return []
    try:
        blocks = _BLOCKS.validate_python(output["attachments"])
    except ValidationError:
        return []
    del output["attachments"]
    return blocks

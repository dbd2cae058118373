"""The tools that the conformance suite's scenarios ask a server to have."""

import asyncio

from handrail.models import ToolResponseBase
from handrail.tools import BaseTool, ToolContext, ToolError, tool

IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://resource", "mimeType": "text/plain", "text": "Embedded"},
}


def attaching(name, *blocks):
    @tool(name=name, description="Return attachments.")
    async def attach():
        return ToolResponseBase(type="result", message="Attached", attachments=list(blocks))

    return attach


text = attaching("test_simple_text")
image = attaching("test_image_content", IMAGE)
audio = attaching("test_audio_content", AUDIO)
resource = attaching("test_embedded_resource", RESOURCE)
no_logs = attaching("test_logging_tool")
no_requests = attaching("test_streaming_elicitation")
mixed = attaching("test_multiple_content_types", IMAGE, RESOURCE)


@tool(name="test_error_handling")
async def fail():
    """Fail."""
    raise ToolError("It failed")


@tool(name="test_tool_with_progress")
async def report(context: ToolContext):
    """Report progress."""
    for done in (0, 50, 100):
        context.report_progress(done=done, total=100)
        await asyncio.sleep(0.05)


class Routed(BaseTool):
    name = "routed"
    description = "Take an argument that is mirrored in a header."
    parameters = {
        "type": "object",
        "properties": {"region": {"type": "string", "x-mcp-header": "Region"}, "anything": True},
    }

    async def _execute(self, user_id, session, **arguments):
        return ToolResponseBase(type="result", message="Routed")


class Described(Routed):
    name = "json_schema_2020_12_tool"
    description = "Use the later keywords of JSON Schema."
    parameters = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["address"]}]}],
        "if": {"required": ["phone"]},
        "then": {"maxProperties": 1},
        "else": {"required": ["address"]},
        "additionalProperties": False,
    }

"""Reading a careless server's result. The SDK would refuse it, and the outcome would be unknown."""

import re
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_ESCAPE = re.compile(
    rb"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(?P<half>\\u[dD][89a-fA-F]..)", re.ASCII
)


def with_whole_characters(json: bytes) -> bytes:
    """A server that cuts a text to length may cut through an emoji, or through its bytes."""
    if not json.isascii():
        json = json.decode(errors="replace").encode()
    if b"\\ud" not in json and b"\\uD" not in json:
        return json
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found["half"] else found[0], json)


def block_by_block(result: dict[str, Any]) -> dict[str, Any]:
    """Keeps what can be read of a call's result. `data_of` gives the rest."""
    if result.get("resultType", "complete") != "complete":
        return result
    content = result.get("content") or []
    return {
        "resultType": "complete",
        "content": [_block(each) for each in (content if isinstance(content, list) else [content])],
        "isError": result.get("isError") not in (None, False, "false"),
        # Before 2026, `structuredContent` could hold only an object.
        "_meta": {"data": result.get("structuredContent")},
    }


def data_of(result: types.CallToolResult) -> Any:
    return (result.meta or {}).get("data")


def _block(written: Any) -> dict[str, Any]:
    if isinstance(written, dict):
        block = {key: value for key, value in written.items() if value is not None}
        if block.get("type", "text") == "text":
            return {"type": "text", "text": str(block.get("text", ""))}
        try:
            _BLOCK.validate_python(block, strict=True, by_name=False)
            return block
        except ValidationError:
            written = f"[A block of the type {str(block['type'])[:50]} could not be read]"
    return {"type": "text", "text": str(written)}

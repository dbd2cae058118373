"""A list of messages in one request, which revision 2025-03-26 allows and the SDK does not."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from mcp.server.streamable_http import check_accept_headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Send

from handrail import jsontext

REVISION = "2025-03-26"
MAX_MESSAGES = 50

Answerer = Callable[[Request, bytes, Send], Awaitable[None]]


async def answer_batch(request: Request, messages: list[Any], answer: Answerer) -> Response:
    """Each message is answered as if it had come alone, and all at once."""
    if request.headers.get("mcp-protocol-version", REVISION) != REVISION:
        return JSONResponse(_error(None, f"Only revision {REVISION} has batches"), 400)
    # The SDK would refuse each message for these, and not in JSON.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        return JSONResponse(_error(None, "Content-Type must be application/json"), 400)
    if not check_accept_headers(request)[0]:
        return JSONResponse(_error(None, "A batch's answer is application/json"), 406)
    if not 0 < len(messages) <= MAX_MESSAGES:
        return JSONResponse(_error(None, f"A batch has 1 to {MAX_MESSAGES} messages"), 400)
    replies = await asyncio.gather(*(_reply_to(request, each, answer) for each in messages))
    if not any(replies):
        return Response(status_code=202)
    return Response(jsontext.dumps([*filter(None, replies)]), media_type="application/json")


async def _reply_to(request: Request, message: Any, answer: Answerer) -> dict[str, Any] | None:
    if not isinstance(message, dict):
        return _error(None, "A message must be an object")
    if message.get("method") == "initialize":
        return _error(message.get("id"), "`initialize` cannot be part of a batch")
    body = bytearray()

    async def keep(part: Message) -> None:
        body.extend(part.get("body", b""))

    await answer(request, jsontext.dumps(message), keep)
    if not body:
        return None
    # A refusal of a whole request names no id, and also has the keys of a REST error.
    reply = jsontext.loads_trusted(bytes(body))
    kept = {key: reply[key] for key in ("result", "error") if key in reply}
    return {"jsonrpc": "2.0", "id": message.get("id"), **kept}


def _error(id: Any, words: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": types.INVALID_REQUEST, "message": words}}

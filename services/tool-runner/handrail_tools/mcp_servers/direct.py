"""Calling a program's tools without the SDK's session, which costs more than the rest of a call."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import ByteSendStream
from mcp import MCPError, types
from mcp.shared.dispatcher import as_request_id, coerce_request_id
from mcp.shared.exceptions import ConnectionClosedError

from handrail import jsontext
from handrail.tools.results import NotSent

CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError, OSError)
# Far above the ids that the SDK counts on the same pipe, and within any server's integers.
_FIRST_ID = 10**9
# A program that has stopped reading must not keep a call from ending.
_SECONDS_TO_CANCEL = 0.1

OnMcpProgress = Callable[[float, float | None, str | None], None]


class DirectCalls:
    """The SDK still opens the session, lists the tools, and hears every other message."""

    def __init__(self) -> None:
        self.pipe: ByteSendStream | None = None
        self._ids = itertools.count(_FIRST_ID)
        self._open: dict[object, tuple[asyncio.Future[dict[str, Any]], OnMcpProgress]] = {}

    async def call(self, params: dict[str, Any], on_progress: OnMcpProgress) -> dict[str, Any]:
        """The result as the program wrote it. Raises `MCPError`, or `NotSent`."""
        if not self.pipe:
            raise NotSent("Its MCP server's program has ended")
        id = next(self._ids)
        params = params | {"_meta": params["_meta"] | {"progressToken": id}}
        answer: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
        self._open[id] = answer, on_progress
        try:
            await self._write({"id": id, "method": "tools/call", "params": params})
            return await answer
        except asyncio.CancelledError:
            answer.cancel()
            with anyio.move_on_after(_SECONDS_TO_CANCEL):
                cancelled = {"requestId": id, "reason": "caller cancelled"}
                await self._write({"method": "notifications/cancelled", "params": cancelled})
            raise
        finally:
            del self._open[id]

    def takes(self, message: types.JSONRPCMessage) -> bool:
        """Whether it concerns one of these calls, which has then been told."""
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            id: object = message.id
        elif message.method == "notifications/progress" and message.params:
            id = message.params.get("progressToken")
        else:
            return False
        if (id := as_request_id(id)) is None or not (call := self._open.get(coerce_request_id(id))):
            return False
        answer, on_progress = call
        if answer.done():
            return True
        if isinstance(message, types.JSONRPCResponse):
            answer.set_result(message.result)
        elif isinstance(message, types.JSONRPCError):
            answer.set_exception(MCPError.from_error_data(message.error))
        else:
            with suppress(ValueError):
                said = types.ProgressNotificationParams.model_validate(message.params)
                on_progress(said.progress, said.total, said.message)
        return True

    def close(self) -> None:
        self.pipe = None
        for answer, _ in self._open.values():
            if not answer.done():
                closed = ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
                answer.set_exception(closed)

    async def _write(self, message: dict[str, Any]) -> None:
        # The end of the program's output follows, and ends every call.
        with suppress(*CLOSED):
            if self.pipe:
                await self.pipe.send(jsontext.dumps({"jsonrpc": "2.0", **message}) + b"\n")

"""An MCP server's program. The SDK's own transport sets no limit on what one prints."""

import asyncio
import re
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any

import anyio
import structlog
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from handrail_service.process.confinement import END, confined
from handrail_service.process.rate import TokenBucket
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.direct import CLOSED, DirectCalls
from handrail_tools.mcp_servers.mending import with_whole_characters

MAX_LOGGED_BYTES = 4096
SECONDS_TO_EXIT = 2.0
_FLOOD_PAUSE = 0.02
_KEPT_OF_A_LONG_LINE = 100
# Libraries write a response's id either first or last.
_ID = re.compile(
    rb'^\{(?:"jsonrpc":"2.0",)?"id":(\d{1,18}),|"id":(\d{1,18})(?:,"jsonrpc":"2.0")?\}$'
)
_OUR_METHODS = ("initialize", "server/discover", "tools/list", "tools/call")

log = structlog.get_logger()


@asynccontextmanager
async def over_stdio(
    name: str, server: Server, max_bytes: int, on_exit: Callable[[], None], direct: DirectCalls
) -> AsyncIterator[Any]:
    """It gets `env` and a few basics such as PATH, and is confined as a tool's worker is."""
    if not server.folder.is_dir():
        raise ValueError(f"its folder {server.folder} does not exist")
    to_us, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_us = anyio.create_memory_object_stream[SessionMessage]()
    output = _Output(name)
    with to_us, incoming, outgoing, from_us:
        process = await anyio.open_process(
            confined(server.command or []),
            env=get_default_environment() | server.env,
            cwd=server.folder,
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        direct.pipe = process.stdin
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_write, from_us, process.stdin)
            tasks.start_soon(
                _Reader(to_us, direct, output, max_bytes, on_exit).read, process.stdout
            )
            tasks.start_soon(output.follow, process.stderr)
            try:
                yield incoming, outgoing
            finally:
                direct.close()
                with anyio.CancelScope(shield=True):
                    await _end(process)
                tasks.cancel_scope.cancel()


async def _end(process: Process) -> None:
    """In the order that MCP gives: the end of its input, a request to end, and force."""
    assert process.stdin
    with anyio.move_on_after(SECONDS_TO_EXIT), suppress(*CLOSED):
        await process.stdin.aclose()
        await process.wait()
    for each in (signal.SIGTERM, END):
        if process.returncode is None:
            with anyio.move_on_after(SECONDS_TO_EXIT), suppress(*CLOSED):
                process.send_signal(each)
                await process.wait()
    with anyio.move_on_after(SECONDS_TO_EXIT), suppress(*CLOSED):
        await process.aclose()


async def _write(messages: MemoryObjectReceiveStream[SessionMessage], pipe: ByteSendStream) -> None:
    with messages, suppress(*CLOSED):
        async for each in messages:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
            await pipe.send(line.encode())


class _Output:
    """Keeps our log JSON whatever the program prints, and reads a flood only now and then."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._lines = TokenBucket(per_second=1, burst=100)
        self._reads = TokenBucket(per_second=50, burst=200)
        self._dropped = 0

    async def follow(self, pipe: ByteReceiveStream) -> None:
        with suppress(*CLOSED):
            async for printed in pipe:
                await self.note(printed)

    async def note(self, printed: bytes) -> None:
        if self._lines.spend():
            text = printed[:MAX_LOGGED_BYTES].decode(errors="replace")
            dropped = self._dropped + max(0, len(printed) - MAX_LOGGED_BYTES)
            more = {"dropped_bytes": dropped} if dropped else {}
            log.info("mcp_server_output", server=self._server, text=text.rstrip(), **more)
            self._dropped = 0
        else:
            self._dropped += len(printed)
        if not self._reads.spend():
            await asyncio.sleep(_FLOOD_PAUSE)


class _Reader:
    """Takes the messages from a program's standard output, and logs whatever else is there."""

    def __init__(
        self,
        messages: MemoryObjectSendStream[SessionMessage],
        direct: DirectCalls,
        output: _Output,
        max_bytes: int,
        on_exit: Callable[[], None],
    ) -> None:
        self._messages = messages
        self._direct = direct
        self._output = output
        self._max_bytes = max_bytes
        self._on_exit = on_exit
        self._unasked = TokenBucket(per_second=500, burst=1000)

    async def read(self, pipe: ByteReceiveStream) -> None:
        line, is_cut = bytearray(), False
        with self._messages, closing(self._direct), suppress(*CLOSED):
            async for chunk in pipe:
                end, newline, rest = chunk.partition(b"\n")
                line += end
                if len(line) > self._max_bytes:
                    del line[_KEPT_OF_A_LONG_LINE:-_KEPT_OF_A_LONG_LINE]
                    is_cut = True
                if not newline:
                    continue
                whole, _, start = rest.rpartition(b"\n")
                if is_cut:
                    await self._refuse(bytes(line))
                await self._take(whole if is_cut else b"%b\n%b" % (bytes(line), whole))
                line, is_cut = bytearray(start), False
            # Its last words may lack a line break, and say why it has ended.
            await (self._refuse if is_cut else self._take)(bytes(line))
        self._on_exit()

    async def _take(self, lines: bytes) -> None:
        others = []
        for line in lines.split(b"\n") if b'"jsonrpc"' in lines else [lines]:
            if b'"jsonrpc"' not in line:
                others.append(line)
                continue
            if len(line) > self._max_bytes:
                await self._refuse(line)
                continue
            message = _message_in(line)
            if message is None:
                others.append(line)
            else:
                await self._pass_on(message)
            if not isinstance(message, types.JSONRPCResponse) and not self._unasked.spend():
                await asyncio.sleep(_FLOOD_PAUSE)
        if printed := b"\n".join(others).strip(b"\r\n"):
            await self._output.note(printed)

    async def _pass_on(self, message: types.JSONRPCMessage) -> None:
        if not self._direct.takes(message):
            await self._messages.send(SessionMessage(message))

    async def _refuse(self, ends: bytes) -> None:
        """End the call that a long line answers, which would otherwise wait for its time-out."""
        words = f"its answer is over HANDRAIL_MCP_MAX_EVENT_BYTES, {self._max_bytes} bytes"
        if found := _ID.search(b"".join(ends.split())):
            error = types.ErrorData(code=types.INTERNAL_ERROR, message=words)
            answer = types.JSONRPCError(jsonrpc="2.0", id=int(found[1] or found[2]), error=error)
            await self._pass_on(answer)
        else:
            await self._output.note(ends[:_KEPT_OF_A_LONG_LINE])


def _message_in(line: bytes) -> types.JSONRPCMessage | None:
    """None for a program's log of what it has read, which must never pass for a call's answer."""
    # A message may follow a row of dots with no line break. A log sets it off, as in `Got: {`.
    before, brace, rest = line.lstrip().partition(b"{")
    if before.endswith((b" ", b"\t", b":", b"=", b">", b"]")):
        return None
    try:
        json = with_whole_characters(brace + rest)
        message = types.jsonrpc_message_adapter.validate_json(json, by_name=False)
    except ValueError:
        return None
    # The SDK would refuse our own request, and the log of that refusal would then end the call.
    return None if getattr(message, "method", None) in _OUR_METHODS else message

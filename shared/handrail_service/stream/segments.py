"""Telling a skipped batch from the start of a segment, for the reader over AMQP.

Over AMQP the broker leaves out a compressed batch, and only a gap in the offsets shows it. But the
broker also spends one offset on a record of its own whenever a segment is full. So a gap of one is
harmless only if a whole segment lies between it and the gap before. If a batch does pass for the
start of a segment, the true start comes too soon after it, and is reported in its place.
"""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from aio_pika.abc import AbstractConnection
from aiormq.exceptions import ChannelPreconditionFailed

from handrail.broker import EVENTS_STREAM, SEGMENT_BYTES, SEGMENT_SIZE, STREAM_ARGUMENTS
from handrail_service.stream.message import Message

Batches = AsyncGenerator[list[Message], None]

_RABBITMQ_SEGMENT_BYTES = 500_000_000
# The broker's record lists recent publishers, and takes up to this much of its segment.
_OWN_RECORD_BYTES = 16 * 1024
_FIRST_STEP_BACK = 64
_DIFFERENCE = re.compile(
    r"inequivalent arg '([\w-]+)'.* current is (?:none|(?:the value )?'(\w+)')"
)


class Segments:
    """`consume` reads the stream from an offset."""

    def __init__(self, connection: AbstractConnection, consume: Callable[[int], Batches]) -> None:
        self._connection = connection
        self._consume = consume
        self._size: int | None = None

    async def read(self, offset: int) -> Batches:
        """The messages from `offset`, and an unreadable one for each gap that may hide events."""
        last, filled = None, 0
        # The offset from which `filled` counts. None once a gap has been met.
        start: int | None = None
        async with aclosing(self._consume(offset)) as batches:
            async for batch in batches:
                messages = []
                for message in batch:
                    if last is None:
                        start = message.offset
                    elif gap := message.offset - last - 1:
                        if gap > 1 or not await self._is_full(filled, start):
                            messages.append(Message(message.offset - 1, b"", is_unreadable=True))
                        start, filled = None, 0
                    messages.append(message)
                    last = message.offset
                    filled += message.stored_size
                yield messages

    async def _is_full(self, filled: int, start: int | None) -> bool:
        self._size = self._size or await self._declared_size()
        missing = self._size - min(_OWN_RECORD_BYTES, self._size // 4) - filled
        if missing <= 0 or start is None:
            return missing <= 0
        # Reading back through a larger segment would take longer than a follower waits.
        return await self._has_unbroken(min(missing, SEGMENT_BYTES), before=start)

    async def _has_unbroken(self, size: int, before: int) -> bool:
        """Whether `size` bytes of messages come just before the offset `before`, with no gap."""
        step = _FIRST_STEP_BACK
        while size > 0 and before > 0:
            lowest = max(0, before - step)
            sizes = await self._sizes(lowest, before)
            while before - 1 in sizes:
                before -= 1
                size -= sizes[before]
            if before > lowest:
                break
            step *= 2
        return size <= 0

    async def _sizes(self, lowest: int, before: int) -> dict[int, int]:
        sizes: dict[int, int] = {}
        async with aclosing(self._consume(lowest)) as batches:
            async for batch in batches:
                sizes |= {message.offset: message.stored_size for message in batch}
                if batch[-1].offset >= before:
                    break
        return sizes

    async def _declared_size(self) -> int:
        """AMQP tells a queue's arguments only by refusing others, one at a time."""
        arguments: dict[str, Any] = dict(STREAM_ARGUMENTS)
        for _ in range(2 * len(arguments)):
            try:
                async with self._connection.channel() as channel:
                    await channel.declare_queue(EVENTS_STREAM, durable=True, arguments=arguments)
                return int(arguments.get(SEGMENT_SIZE, _RABBITMQ_SEGMENT_BYTES))
            except ChannelPreconditionFailed as refusal:
                if not (difference := _DIFFERENCE.search(str(refusal))):
                    break
                name, value = difference.groups()
                arguments.pop(name, None)
                if value:
                    arguments[name] = int(value) if value.isdecimal() else value
        return _RABBITMQ_SEGMENT_BYTES

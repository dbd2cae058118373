"""Keeping a connection open while a call takes longer than proxies and clients wait in silence."""

import asyncio
from collections.abc import AsyncIterator

from starlette.responses import Response, StreamingResponse

from handrail.models import StreamToolOutputAvailable

# Many proxies give up after this long without a byte.
SILENT_SECONDS = 60


async def kept_open(
    answer: asyncio.Task[StreamToolOutputAvailable], gap: float
) -> StreamToolOutputAvailable | Response:
    """The answer, if it comes soon. Otherwise a space every `gap` seconds, which JSON allows.

    An error after the first space can only cut the connection, and the caller then tries again.
    """
    # The first wait is longer, so that a call which finds no slot gets its 503 before any space.
    await asyncio.wait([answer], timeout=2 * gap)
    if answer.done():
        return answer.result()

    async def body() -> AsyncIterator[str]:
        while not answer.done():
            yield " "
            await asyncio.wait([answer], timeout=gap)
        yield answer.result().model_dump_json()

    unbuffered = {"X-Accel-Buffering": "no"}
    return StreamingResponse(body(), headers=unbuffered, media_type="application/json")

"""A service that is stopped while it sets the broker up."""

import asyncio
from contextlib import suppress

import aio_pika

from handrail import broker


async def test_a_cancellation_that_the_library_swallows_still_ends_declaring(amqp_url, monkeypatch):
    close = aio_pika.Channel.close

    async def close_and_swallow(channel, *arguments):
        await close(channel, *arguments)
        declaring.cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)

    async with await broker.connect([amqp_url]) as connection:
        with monkeypatch.context() as patch:
            patch.setattr(aio_pika.Channel, "close", close_and_swallow)
            declaring = asyncio.create_task(broker.declare_events(connection))
            await asyncio.wait([declaring])
    assert declaring.cancelled()

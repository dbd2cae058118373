"""Reading what was published."""

import asyncio
import json

import aio_pika


async def consume(amqp_url, queue, is_enough, **arguments):
    """The JSON lines of a queue or stream, once it exists and `is_enough` of them have come."""
    lines = []
    async with await aio_pika.connect(amqp_url) as connection, asyncio.timeout(90):
        while True:
            channel = await connection.channel()
            try:
                found = await channel.get_queue(queue)
                break
            except aio_pika.exceptions.ChannelNotFoundEntity:
                await asyncio.sleep(0.05)
        await channel.set_qos(prefetch_count=100)
        async with found.iterator(arguments=arguments) as messages:
            async for message in messages:
                lines += map(json.loads, message.body.splitlines())
                await message.ack()
                if is_enough(lines):
                    break
    return lines


async def events_until(amqp_url, is_enough):
    return await consume(amqp_url, "handrail.events.log", is_enough, **{"x-stream-offset": "first"})

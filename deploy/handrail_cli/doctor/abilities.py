"""Whether a broker that lets us sign in also takes messages, and has streams."""

import asyncio
import secrets

from aio_pika.abc import AbstractConnection, AbstractIncomingMessage
from aio_pika.exceptions import ChannelNotFoundEntity

from handrail import broker
from handrail.errors import Unavailable, describe
from handrail_cli.doctor.finding import Finding
from handrail_service.outbox.broker_alarm import AlarmProbe


async def check_alarm(url: str) -> list[Finding]:
    probe = AlarmProbe([url])
    try:
        if not await probe.is_blocked():
            return []
    finally:
        await probe.close()
    detail = f"{broker.address_of(url)} takes no messages, as under a memory or disk alarm"
    advice = "`rabbitmq-diagnostics alarms` names the alarm. Free or add what it lacks."
    return [Finding("rabbitmq", "problem", detail, advice)]


async def check_streams(url: str, name: str) -> list[Finding]:
    try:
        connection = await broker.connect([url])
    except (Unavailable, ValueError):
        return []  # Another check says so.
    try:
        async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
            await _try_a_stream(connection, name)
    except broker.BROKER_ERRORS as error:
        detail = f"{broker.address_of(url)} gives us no stream: {describe(error)}"
        advice = (
            f"Events need RabbitMQ's streams, which some hosts lack. If {name} "
            "is a queue of another type, delete it."
        )
        return [Finding("rabbitmq", "problem", detail, advice)]
    finally:
        await broker.close(connection)
    return []


async def _try_a_stream(connection: AbstractConnection, name: str) -> None:
    """Read from our stream, or from a trial one if ours does not exist yet.

    We do not create ours here, since that would fix which nodes hold it.
    """

    async def ignore(_: AbstractIncomingMessage) -> None:
        pass

    channel, trial = await connection.channel(), None
    try:
        queue = await channel.get_queue(name)
    except ChannelNotFoundEntity:
        channel, trial = (
            await connection.channel(),
            f"{name}.{secrets.token_hex(4)}",
        )
        queue = await channel.declare_queue(trial, durable=True, arguments=broker.STREAM_ARGUMENTS)
    try:
        await channel.set_qos(prefetch_count=1)
        await queue.consume(ignore, arguments={"x-stream-offset": "next"})
    finally:
        if trial:
            await (await connection.channel()).queue_delete(trial)

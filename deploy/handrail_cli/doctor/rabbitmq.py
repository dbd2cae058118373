"""Checks of RabbitMQ: one that lets us sign in may still take no messages, or have no streams."""

import asyncio
import secrets
from urllib.parse import urlsplit

from aio_pika.abc import AbstractConnection, AbstractIncomingMessage
from aio_pika.exceptions import ChannelNotFoundEntity

from handrail import broker
from handrail.errors import Unavailable, describe
from handrail_cli.doctor.finding import Finding
from handrail_service.outbox.broker_alarm import AlarmProbe


async def check_rabbitmq(url: str, stream: str) -> list[Finding]:
    try:
        connection = await broker.connect([url])
    except (Unavailable, ValueError) as error:
        advice = "Start it, or correct the address, user and virtual host in HANDRAIL_AMQP_URL."
        return [Finding("rabbitmq", "problem", str(error), advice)]
    try:
        troubles = await _check_alarm(url) + await _check_streams(connection, url, stream)
    finally:
        await broker.close(connection)
    return [Finding("rabbitmq", "ok", f"signed in at {broker.address_of(url)}"), *troubles]


async def check_stream_port(url: str) -> list[Finding]:
    where = broker.address_of(url)
    try:
        parts = urlsplit(url)
        port = broker.stream_port(parts)
        async with asyncio.timeout(broker.CONNECT_TIMEOUT):
            _, writer = await asyncio.open_connection(parts.hostname, port)
        writer.close()
    except (OSError, ValueError) as error:
        advice = "Run `rabbitmq-plugins enable rabbitmq_stream`, or unset HANDRAIL_STREAM_URL."
        return [Finding("stream", "problem", f"{where}: {describe(error)}", advice)]
    return [Finding("stream", "ok", f"{where} is listening")]


async def _check_alarm(url: str) -> list[Finding]:
    probe = AlarmProbe([url])
    try:
        if not await probe.is_blocked():
            return []
    finally:
        await probe.close()
    detail = f"{broker.address_of(url)} takes no messages, as under a memory or disk alarm"
    advice = "`rabbitmq-diagnostics alarms` names the alarm. Free or add what it lacks."
    return [Finding("rabbitmq", "problem", detail, advice)]


async def _check_streams(connection: AbstractConnection, url: str, name: str) -> list[Finding]:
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
        channel, trial = await connection.channel(), f"{name}.{secrets.token_hex(4)}"
        queue = await channel.declare_queue(trial, durable=True, arguments=broker.STREAM_ARGUMENTS)
    try:
        await channel.set_qos(prefetch_count=1)
        await queue.consume(ignore, arguments={"x-stream-offset": "next"})
    finally:
        if trial:
            await (await connection.channel()).queue_delete(trial)

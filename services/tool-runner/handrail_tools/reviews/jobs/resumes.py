"""Hearing that a review has ended. A message only says where to look; it decides nothing."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog
from aio_pika.abc import AbstractIncomingMessage

from handrail import broker
from handrail.errors import Unavailable, describe
from handrail.models import ResumeMessage
from handrail.models.base import check_id
from handrail_service.identity.agents import TOOL_RUNNER_QUEUE
from handrail_tools.reviews.commands.gate import Gate

PREFETCH = 16
PAUSE_SECONDS = 1.0

log = structlog.get_logger()


async def hear_resumes(gate: Gate, amqp_urls: list[str]) -> None:
    connection = await broker.connect(amqp_urls)
    over = asyncio.Event()
    try:
        async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
            queue = await broker.open_resume_queue(connection, TOOL_RUNNER_QUEUE, PREFETCH)
            await broker.set_when_lost(queue, over)
            await queue.consume(partial(_handle, gate))
        await over.wait()
    except broker.BROKER_ERRORS as error:
        raise Unavailable("RabbitMQ", describe(error)) from None
    finally:
        await broker.close(connection)


async def _handle(gate: Gate, message: AbstractIncomingMessage) -> None:
    answer = message.ack
    try:
        resume = ResumeMessage.model_validate_json(message.body)
        await gate.look_at(check_id(resume.node_exec_id))
    except Unavailable:
        await asyncio.sleep(PAUSE_SECONDS)
        answer = message.nack
    except ValueError:
        log.warning("resume_message_skipped", cause="it, or its review, is malformed")
    except Exception:
        # A recheck will come to this call; a message that keeps failing must not block others.
        log.exception("resume_message_skipped")
    with suppress(*broker.BROKER_ERRORS):
        await answer()

"""Hearing that a review has ended. A message only says where to look; it decides nothing."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import structlog
from aio_pika.abc import AbstractIncomingMessage

from handrail import broker
from handrail.errors import Unavailable, describe
from handrail.models import ResumeMessage
from handrail.models.base import check_id
from handrail_tools.gate.gate import Gate
from handrail_tools.gate.request import RESUME_QUEUE

PREFETCH = 16
PAUSE_SECONDS = 1.0

log = structlog.get_logger()


class Resumes:
    def __init__(self, gate: Gate, amqp_urls: Sequence[str]) -> None:
        self._gate = gate
        self._urls = amqp_urls

    async def consume(self) -> None:
        connection = await broker.connect(self._urls)
        try:
            async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
                queue = await broker.open_resume_queue(connection, RESUME_QUEUE, PREFETCH)
                tag = await queue.consume(self._handle)
                channel = await queue.channel.get_underlay_channel()
            # The broker ends a consumer without closing its channel if the queue is deleted.
            while not channel.is_closed and tag in channel.consumers:  # type: ignore[attr-defined]  # noqa: ASYNC110
                await asyncio.sleep(PAUSE_SECONDS)
        except broker.BROKER_ERRORS as error:
            raise Unavailable("RabbitMQ", describe(error)) from None
        finally:
            await broker.close(connection)

    async def _handle(self, message: AbstractIncomingMessage) -> None:
        answer = message.ack
        try:
            resume = ResumeMessage.model_validate_json(message.body)
            await self._gate.look_at(check_id(resume.node_exec_id))
        except Unavailable:
            await asyncio.sleep(PAUSE_SECONDS)
            answer = message.nack
        except ValueError:
            log.warning("resume_message_skipped", cause="it, or its review, is malformed")
        except Exception:
            # The sweep will come to this call; a message that keeps failing must not block others.
            log.exception("resume_message_skipped")
        with suppress(*broker.BROKER_ERRORS):
            await answer()

"""Moving messages from RabbitMQ to PostgreSQL, for the queues that workers ask for."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import structlog
from aio_pika.abc import AbstractConnection, AbstractIncomingMessage

from handrail import broker
from handrail.backoff import retrying
from handrail.errors import describe
from handrail.models.base import check_agent, check_id
from handrail_review.resumes import storage
from handrail_review.resumes.commands import Demand, Resumes
from handrail_service.identity.agents import agent_of_graph
from handrail_service.internal.resumes import AttributedResume
from handrail_service.process.background import cancel_all
from handrail_service.storage.database import Database

PREFETCH = 64
LOOK_SECONDS = 2.0
# A message that no worker has ended for this long is dropped.
KEPT_FOR = timedelta(days=30)
TIDY_SECONDS = 3600.0
# A consumer over AMQP that shares the queue after all is served first.
_LAST_IN_LINE = -1

log = structlog.get_logger()


class Collector:
    """A message is acknowledged only once it is stored, so a crash repeats it and loses none."""

    def __init__(self, resumes: Resumes, database: Database, amqp_urls: Sequence[str]) -> None:
        self._resumes = resumes
        self._database = database
        self._amqp_urls = amqp_urls
        self.jobs = [self._collect, self._forget_old]

    async def _collect(self) -> None:
        resumes = self._resumes
        while not resumes.demands():
            await resumes.has_new_demand.wait(TIDY_SECONDS)
        connection = await broker.connect(self._amqp_urls)
        following: dict[str, asyncio.Task[None]] = {}
        try:
            while connection.connected.is_set() and (demands := resumes.demands()):
                following = {queue: task for queue, task in following.items() if not task.done()}
                for queue in demands.keys() - following.keys():
                    work = self._follow(connection, queue, demands[queue])
                    following[queue] = asyncio.create_task(work)
                await resumes.has_new_demand.wait(LOOK_SECONDS)
        finally:
            await cancel_all(*following.values())
            await broker.close(connection)

    async def _follow(self, connection: AbstractConnection, name: str, demand: Demand) -> None:
        """Until the queue is no longer asked for, or is lost. Its trouble is no other queue's."""
        over, backlog = asyncio.Event(), 0

        async def move(message: AbstractIncomingMessage) -> None:
            nonlocal backlog
            await self._store(name, message.body)
            with suppress(*broker.BROKER_ERRORS):
                await message.ack()
            if (backlog := backlog - 1) <= 0:
                demand.caught_up.set()

        try:
            async with asyncio.timeout(broker.CONFIRM_TIMEOUT):
                queue = await broker.open_resume_queue(connection, name, PREFETCH)
                await broker.set_when_lost(queue, over)
                found = await queue.channel.declare_queue(queue.name, passive=True)
                backlog = min(found.declaration_result.message_count or 0, PREFETCH)
                await queue.consume(move, arguments={"x-priority": _LAST_IN_LINE})
            if backlog <= 0:
                demand.caught_up.set()
            while not over.is_set() and self._resumes.demands().get(name) is demand:
                with suppress(TimeoutError):
                    async with asyncio.timeout(LOOK_SECONDS):
                        await over.wait()
            await queue.channel.close()
        except broker.BROKER_ERRORS as error:
            log.warning("resume_queue_unavailable", queue=name, cause=describe(error))

    async def _store(self, queue: str, body: bytes) -> None:
        try:
            message = AttributedResume.model_validate_json(body)
            agent = message.agent or agent_of_graph(message.graph_id)
            # Any broker login can publish, and PostgreSQL would refuse some text for good.
            check_id(message.user_id)
            check_id(message.node_exec_id)
            check_agent(agent or message.graph_id)
        except ValueError:
            log.warning("resume_message_skipped", queue=queue, cause="it is malformed")
            return
        # Giving it back would use up one of the deliveries after which RabbitMQ drops it.
        await retrying(lambda: storage.add(self._database, queue, message, agent), math.inf)

    async def _forget_old(self) -> None:
        while True:
            for queue, count in Counter(await storage.forget(self._database, KEPT_FOR)).items():
                log.warning("resume_messages_expired", queue=queue, count=count)
            await asyncio.sleep(TIDY_SECONDS)

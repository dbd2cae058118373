"""Following the review service's stops and policies, and cancelling what a new stop covers."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import structlog
from prometheus_client import Gauge

from handrail.errors import HandrailError, Unavailable, describe
from handrail.models import Stop
from handrail_service.configuration.tables.policies import MarkTable
from handrail_service.continuity.guard import Continuity
from handrail_service.identity.callers import Authenticator
from handrail_service.internal.restrictions import Restrictions
from handrail_service.process.background import Alarm
from handrail_service.process.health import Health
from handrail_tools import schema
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.restrictions import storage
from handrail_tools.restrictions.commands import KnownStops
from handrail_tools.restrictions.stops import Stops
from handrail_tools.review_link import ReviewLink
from handrail_tools.toolbox.registry import Registry

ASK_SECONDS = 0.5
SECONDS_TO_ANSWER = 1.0
# A question that fails this late was cut short by our own freeze, so it is asked again.
FROZEN_SECONDS = SECONDS_TO_ANSWER + 0.5
# By then every replica knows of a stop, and whatever they took in before that has committed.
SWEEP_SECONDS = 30.0
BATCH = 200

log = structlog.get_logger()


class RestrictionFollower:
    def __init__(
        self,
        store: OperationStore,
        reviews: ReviewLink,
        known_stops: KnownStops,
        registry: Registry,
        authenticator: Authenticator,
        continuity: Continuity,
        health: Health,
        on_marks: Callable[[list[MarkTable]], None],
    ) -> None:
        self._on_marks = on_marks
        self._store = store
        self._reviews = reviews
        self._known_stops = known_stops
        self._registry = registry
        self._continuity = continuity
        self._authenticator = authenticator
        self._has_asked = asyncio.Event()
        self._known: Restrictions | None = None
        self._stops = Stops()
        self._is_informed = False
        self._is_kept = True
        self._is_in_touch = True
        self._heard_at = time.monotonic()
        self._first_seen: dict[str, float] = {}
        self._news = Alarm()
        Gauge(
            "handrail_tool_stops_age_seconds",
            "Time since the review service last told this replica of stops and policies",
            registry=health.registry,
        ).set_function(lambda: time.monotonic() - self._heard_at)
        health.needs("settings", self._check_agreement)

    async def follow(self) -> None:
        while True:
            asked_at = time.monotonic()
            if await self._ask():
                self._heard_at = asked_at
            elif time.monotonic() - asked_at > FROZEN_SECONDS:
                continue
            else:
                await self._read_our_copy()
                asked_at = time.monotonic()
            if self._is_informed:
                self._known_stops.learn(self._stops, asked_at)
            self._has_asked.set()
            await asyncio.sleep(ASK_SECONDS)

    async def enforce(self) -> None:
        """Apart from `follow`, so that a slow database never delays the news of a stop."""
        while True:
            if self._known and not self._is_kept:
                keeping = self._known
                await storage.keep(self._store.database, keeping)
                if keeping.restore_confirmed_at:
                    await schema.continuity.confirm(
                        self._store.database, keeping.restore_confirmed_at
                    )
                    await self._continuity.look()
                self._is_kept = keeping is self._known
            if new := self._new_stops():
                while await self._cancel_some(new) == BATCH:
                    pass
            await self._news.wait(ASK_SECONDS if new else SWEEP_SECONDS)

    async def _check_agreement(self) -> None:
        await self._has_asked.wait()
        self._authenticator.check_agreement()

    async def _ask(self) -> bool:
        try:
            async with asyncio.timeout(SECONDS_TO_ANSWER):
                version = self._known.version if self._known else None
                heard = await self._reviews.restrictions(unless=version)
        except (HandrailError, TimeoutError) as error:
            if self._is_in_touch:
                log.warning("going_by_last_known_stops", cause=describe(error))
            self._is_in_touch = False
            return False
        self._is_in_touch = True
        if heard:
            self._is_kept = False
            self._adopt(heard)
        return True

    async def _read_our_copy(self) -> None:
        """Another replica may have heard what this one cannot."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(SECONDS_TO_ANSWER):
                if kept := await storage.newer_than(self._store.database, self._known):
                    self._adopt(kept)
            self._is_informed = True

    def _adopt(self, news: Restrictions) -> None:
        self._known, self._stops, self._is_informed = news, Stops(news.stops), True
        now = time.monotonic()
        self._first_seen = {stop.id: self._first_seen.get(stop.id, now) for stop in news.stops}
        self._registry.name_also(news.nodes, news.outlines)
        self._on_marks(news.marks)
        self._authenticator.compare_with(news.who_decides)
        self._news.ring()

    def _new_stops(self) -> list[Stop]:
        since = time.monotonic() - SWEEP_SECONDS
        stops = self._known.stops if self._known else []
        return [stop for stop in stops if self._first_seen[stop.id] > since]

    async def _cancel_some(self, stops: list[Stop]) -> int:
        async with self._store.locking() as (transaction, changed):
            covered = await storage.lock_waiting_under(transaction, stops, BATCH)
            changed += filter(None, map(Stops(stops).halt, covered))
        return len(changed)

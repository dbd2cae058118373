"""What is done to reviews in the background, on every replica."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta

import structlog
from prometheus_client import Gauge

from handrail_review.agents.storage import stops
from handrail_review.reviews.commands.withdrawals import withdraw_stopped
from handrail_review.reviews.storage import reviews, search, totals
from handrail_review.reviews.storage.store import ReviewStore
from handrail_service.process.health import Health
from handrail_service.storage.database import Database, Pool
from handrail_service.storage.wakeups import Wakeups
from handrail_service.storage.writer import Conflict

# How soon a deadline or a stop that any replica has just set is seen.
LOOK_SECONDS = 0.5
DUE_AT_ONCE = 50
# A transaction that began before a stop has ended well within this time.
SWEPT_AFTER = timedelta(seconds=30)
TRIMMED_AT_ONCE = 2000
TRIM_REST_SECONDS = 3600.0
INDEXED_AT_ONCE = 1000
# Searches read the backlog too, so these rests delay no result.
INDEX_REST_SECONDS = 2.0
RESTS_FOR_EACH_SECOND_OF_INDEXING = 9

log = structlog.get_logger()


async def meet_deadlines(store: ReviewStore) -> None:
    """Loading a review applies its deadline, and of all the replicas only one's write wins."""
    while True:
        left = await reviews.next_due(store.database, DUE_AT_ONCE)
        if due := [review_id for review_id, seconds in left.items() if seconds <= 0]:
            with suppress(Conflict):
                await store.load(due)
        else:
            await asyncio.sleep(min([LOOK_SECONDS, *left.values()]))


async def sweep_stops(store: ReviewStore) -> None:
    """Withdraw whatever a new stop covers, even if the replica that took the stop has died."""
    while True:
        if began := await stops.now_if_any_is_new(store.database):
            await withdraw_stopped(store)
            await stops.mark_swept(store.database, made_before=began - SWEPT_AFTER)
        await asyncio.sleep(LOOK_SECONDS)


async def trim_totals(pool: Pool) -> None:
    """Drop what no total can reach any more."""
    while True:
        closed = await totals.close_idle(pool, TRIMMED_AT_ONCE)
        if max(closed, await totals.forget_old_readings(pool, TRIMMED_AT_ONCE)) < TRIMMED_AT_ONCE:
            await asyncio.sleep(TRIM_REST_SECONDS)


async def keep_search_index(pool: Pool) -> None:
    """Index what has changed, so that requests and decisions do not have to."""
    if not await search.has_trigrams(pool):
        log.warning(
            "search_unindexed",
            cause="The migration could not use PostgreSQL's pg_trgm, so searches read every review",
            remedy="docs/reference/reports.md has the two statements that add the index",
        )
    await asyncio.sleep(INDEX_REST_SECONDS)
    most = INDEXED_AT_ONCE
    while True:
        began = time.monotonic()
        done = await search.index_some(pool, most)
        rest = (time.monotonic() - began) * RESTS_FOR_EACH_SECOND_OF_INDEXING
        await asyncio.sleep(rest if done == most else max(rest, INDEX_REST_SECONDS))
        # A short batch means large reviews, and PostgreSQL reads even those that do not fit.
        most = min(INDEXED_AT_ONCE, 2 * done) or INDEXED_AT_ONCE


def add_metrics(health: Health, database: Database, wakeups: Wakeups) -> None:
    def gauge(name: str, meaning: str) -> Gauge:
        return Gauge(name, meaning, registry=health.registry)

    waiters = gauge("handrail_review_waiters", "Requests held open for a decision")
    waiting = gauge("handrail_reviews_waiting", "Reviews that wait for a decision")
    oldest = gauge("handrail_review_oldest_waiting_seconds", "Age of the oldest review that waits")
    in_force = gauge("handrail_stops_in_force", "Stops that have not been lifted")

    async def measure_backlog() -> None:
        count, age = await reviews.backlog(database.unhurried)
        waiting.set(count)
        oldest.set(age.total_seconds())

    async def measure_stops() -> None:
        _, everyones = await stops.count(database)
        in_force.set(everyones)

    waiters.set_function(lambda: wakeups.held_requests)
    health.before_scrape(measure_backlog)
    health.before_scrape(measure_stops)

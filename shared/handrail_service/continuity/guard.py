"""Keeping a service off a database that may have forgotten something."""

import asyncio
import secrets
import time
from contextlib import suppress
from datetime import datetime, timedelta

import structlog

from handrail.errors import ApiError, Unavailable
from handrail_service.configuration.settings import RestServiceSettings
from handrail_service.continuity.beats import Beat, signed, verified
from handrail_service.continuity.storage import ContinuityTables
from handrail_service.continuity.witness import Witness, open_witness
from handrail_service.process.background import Alarm, Job
from handrail_service.storage.database import Database, Queries

LOOK_SECONDS = 1.0
SECONDS_BETWEEN_BEATS = 0.25
# An idle service beats too, since the stream drops old beats.
IDLE_BEAT_SECONDS = 60.0
# A broker that is down, or slow, must not keep decisions waiting. It is read once it answers.
SECONDS_TO_READ_STREAM = 5.0
CLOCK_SLACK = timedelta(minutes=1)

ELSEWHERE = "This is not the database that Handrail was using, so it may be a restored backup."
BEHIND = "The database lacks changes that RabbitMQ has seen, so it has gone back in time."
REMEDY = (
    "Run `handrail migrate --after-restore` or, if nothing was lost, `handrail migrate --moved`."
)
HELD = (
    "The database has been restored from a backup. Nothing is approved or run, and no key works, "
    "until an admin has run `handrail restore confirm`."
)

log = structlog.get_logger()


class Continuity:
    """`jobs` go in the background, and writers call `note_change` after they commit."""

    def __init__(
        self, settings: RestServiceSettings, database: Database, tables: ContinuityTables
    ) -> None:
        self._settings = settings
        self._database = database
        self._tables = tables
        self._replica = secrets.token_hex(8)
        self._seen: dict[str, Beat] = {}
        """Each replica's latest beat in the stream."""
        self._trouble: str | None = None
        self._changes = self._changes_told = 0
        self._beat_is_due = Alarm()
        self._read_from: datetime | None = None
        self._has_connected = asyncio.Event()
        self._has_read_stream = asyncio.Event()
        self._first_look: asyncio.Event | None = None
        """None in an app that runs no jobs. Its connections are still examined."""
        self.is_held = False
        self.jobs: list[Job] = [self._keep_looking, self._keep_beating]
        database.admissions.append(self._admit)

    def note_change(self, _: object = None) -> None:
        self._changes += 1
        self._beat_is_due.ring()

    async def refuse_if_in_doubt(self) -> None:
        if self._first_look:
            await self._first_look.wait()
        if self._trouble:
            raise _refusal(f"{self._trouble} {REMEDY}")

    def refuse_if_held(self) -> None:
        if self.is_held:
            raise _refusal(HELD)

    async def look(self) -> None:
        """Learn of a restore, or of its end, on a connection that has outlived it."""
        await self._examine(self._database)

    async def _admit(self, connection: Queries) -> None:
        """The first connection learns from when to read the stream, and waits for that reading."""
        if not self._has_read_stream.is_set():
            await self._tables.note_place(connection)
            self._read_from = await self._tables.answered_for_until(connection)
            self._has_connected.set()
            with suppress(TimeoutError):
                # Not `wait_for`, which in Python 3.11 may swallow a cancellation.
                async with asyncio.timeout(SECONDS_TO_READ_STREAM):
                    await self._has_read_stream.wait()
            self._has_read_stream.set()
        await self._examine(connection)

    async def _examine(self, queries: Queries) -> None:
        standing = await self._tables.standing(queries, self._seen.values())
        trouble = ELSEWHERE if standing.is_elsewhere else BEHIND if standing.is_behind else None
        if trouble and trouble != self._trouble:
            log.error("database_restored", cause=trouble, remedy=REMEDY)
        self._trouble, self.is_held = trouble, standing.is_held
        self._database.is_in_doubt = trouble is not None
        if trouble:
            raise Unavailable("PostgreSQL", f"{trouble} {REMEDY}")

    async def _keep_looking(self) -> None:
        self._first_look = self._first_look or asyncio.Event()
        while True:
            try:
                with suppress(Unavailable):
                    await self.look()
            finally:
                self._first_look.set()
            await asyncio.sleep(LOOK_SECONDS)

    async def _keep_beating(self) -> None:
        await self._has_connected.wait()
        since = self._read_from and self._read_from - CLOCK_SLACK
        try:
            async with open_witness(self._settings.amqp_url, since, self._hear) as witness:
                self._has_read_stream.set()
                while not witness.is_lost:
                    await self._beat(witness)
                    await self._rest(witness)
        finally:
            self._has_read_stream.set()

    async def _beat(self, witness: Witness) -> None:
        changes = self._changes
        async with self._database.transaction() as transaction:
            # Check first: the new beat overwrites our last one, and would hide that a restore had
            # lost it.
            await self._examine(transaction)
            at = await self._tables.beat(transaction, self._replica)
        self._read_from = at
        beat = Beat(self._tables.schema, self._replica, at, changes > self._changes_told)
        await witness.write(signed(beat, self._settings.service_key[0]))
        self._changes_told = changes

    async def _rest(self, witness: Witness) -> None:
        await asyncio.sleep(SECONDS_BETWEEN_BEATS)
        until = time.monotonic() + IDLE_BEAT_SECONDS
        while not (witness.is_lost or time.monotonic() > until):
            if await self._beat_is_due.wait(LOOK_SECONDS):
                return

    def _hear(self, header: str) -> None:
        if not (beat := verified(header, self._settings.service_key)):
            return
        if beat.schema == self._tables.schema:
            if beat.at >= self._seen.get(beat.replica, beat).at:
                self._seen[beat.replica] = beat
        elif beat.follows_change:
            # The other service has made a change, so we beat too. A restore that loses the change
            # then loses our beat as well, and both services halt.
            self._beat_is_due.ring()


def _refusal(detail: str) -> ApiError:
    return ApiError(503, "restored", detail, {"Retry-After": "1"})

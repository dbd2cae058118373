"""Chaining committed records, and signing the chain's head, so that writers never queue for it."""

import asyncio
import time

import structlog
from prometheus_client import Gauge

from handrail_review.audit import storage
from handrail_review.audit.commands import SEALED_AT_ONCE, AuditLog
from handrail_service.process.background import Alarm
from handrail_service.process.health import Health

# Readers seal for themselves, so these pauses only bound how long a record goes unchained.
GATHER_SECONDS = 0.1
REST_SECONDS = 0.5

log = structlog.get_logger()


class Sealer:
    def __init__(self, audit_log: AuditLog, health: Health) -> None:
        self._audit_log = audit_log
        self._alarm = Alarm()
        self._unsealed = Gauge(
            "handrail_audit_unsealed_records", "Records not yet chained", registry=health.registry
        )
        Gauge(
            "handrail_audit_signing", "Whether HANDRAIL_AUDIT_KEY is set", registry=health.registry
        ).set(audit_log.key is not None)
        health.before_scrape(self._measure)
        if audit_log.key is None:
            log.warning(
                "audit_log_unsigned",
                cause="HANDRAIL_AUDIT_KEY is not set, so exports are unsigned and never verify",
                remedy="`handrail audit new-key` makes a key",
            )

    def wake(self, _: object) -> None:
        self._alarm.ring()

    async def run(self) -> None:
        audit_log, next_checkpoint = self._audit_log, 0.0
        while True:
            sealed = await storage.seal(audit_log.database, SEALED_AT_ONCE)
            if time.monotonic() >= next_checkpoint:
                await audit_log.sign()
                next_checkpoint = time.monotonic() + audit_log.checkpoint_interval
            if sealed < SEALED_AT_ONCE and await self._alarm.wait(REST_SECONDS):
                await asyncio.sleep(GATHER_SECONDS)

    async def _measure(self) -> None:
        self._unsealed.set(await storage.count_unsealed(self._audit_log.database))

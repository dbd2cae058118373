"""The fake's resume queues."""

import time
import uuid
from collections import defaultdict
from dataclasses import dataclass

from handrail.models import ResumeMessage
from handrail.models.resumes import LEASE_SECONDS, HeldReceipts, TakenResume, TakenResumes
from handrail.testing.changes import Changes


@dataclass
class _Queued:
    message: ResumeMessage
    receipt: str = ""
    hidden_until: float = 0


class Resumes:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._queues: defaultdict[str, list[_Queued]] = defaultdict(list)

    def put(self, queue: str, message: ResumeMessage) -> None:
        self._queues[queue].append(_Queued(message))
        self._changes.announce()

    async def take(self, queue: str, wait: float, limit: int) -> TakenResumes:
        def free() -> list[_Queued]:
            return [each for each in self._queues[queue] if each.hidden_until <= time.monotonic()]

        await self._changes.until(free, wait)
        taken = free()[:limit]
        for each in taken:
            each.receipt, each.hidden_until = uuid.uuid4().hex, time.monotonic() + LEASE_SECONDS
        return TakenResumes(
            items=[TakenResume(receipt=e.receipt, message=e.message) for e in taken]
        )

    def renew(self, queue: str, receipts: list[str]) -> HeldReceipts:
        held = [each for each in self._queues[queue] if each.receipt in receipts]
        for each in held:
            each.hidden_until = time.monotonic() + LEASE_SECONDS
        return HeldReceipts(receipts=[each.receipt for each in held])

    def done(self, queue: str, receipts: list[str]) -> HeldReceipts:
        held = self.renew(queue, receipts)
        self._queues[queue] = [each for each in self._queues[queue] if each.receipt not in receipts]
        return held

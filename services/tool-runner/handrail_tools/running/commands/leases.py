"""The claims that this replica holds: keeping them alive, and storing their tools' progress."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from handrail.backoff import retrying
from handrail_service.process.background import Alarm
from handrail_tools.operations.operation import Claim
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.running.storage import queue
from handrail_tools.toolbox.dispatch import Dispatch


class Leases:
    """A claim that is not renewed within `seconds` counts as crashed."""

    def __init__(self, store: OperationStore, seconds: float) -> None:
        self.seconds = seconds
        self.held: Counter[Claim] = Counter()
        self.has_progress = Alarm()
        self._store = store
        self._dispatches: dict[Claim, Dispatch] = {}
        self._unsaved: set[Claim] = set()

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[None]:
        """Renew the claim during this block.

        Enter it before the claim commits, so that it cannot lapse.
        """
        self.held[claim] += 1
        try:
            yield
        finally:
            self.held[claim] -= 1
            if not self.held[claim]:
                del self.held[claim]

    @contextmanager
    def watching(self, claim: Claim, dispatch: Dispatch) -> Iterator[None]:
        self._dispatches[claim] = dispatch
        try:
            yield
        finally:
            del self._dispatches[claim]

    async def still_stands(self, claim: Claim, claimed_at: float) -> bool:
        """A replica that froze after its claim must not dispatch what others have given up."""
        while time.monotonic() - claimed_at > self.seconds / 2:
            claimed_at = time.monotonic()
            if not await retrying(lambda: self._store.postpone([claim], self.seconds), math.inf):
                return False
        return True

    async def renew(self) -> None:
        """Renew them all, and interrupt the tool of each that no longer stands."""
        if held := list(self.held):
            # Only these were surely committed before the renewal.
            begun = dict(self._dispatches)
            for lost in begun.keys() - await self._store.postpone(held, self.seconds):
                begun[lost].interrupt("cancelled", "it was cancelled or given up")

    async def hold_back(self, claim: Claim) -> bool:
        """Whether the call was still on its way to its tool here, and now will never reach it."""
        if not ((dispatch := self._dispatches.get(claim)) and dispatch.is_waiting):
            return False
        dispatch.interrupt("cancelled", "it was cancelled after it had started")
        return not (await asyncio.shield(dispatch.ended)).was_sent

    def note_progress(self, claim: Claim) -> None:
        self._unsaved.add(claim)
        self.has_progress.ring()

    async def save_progress(self) -> None:
        claims, self._unsaved = self._unsaved, set()
        for claim in claims:
            if (dispatch := self._dispatches.get(claim)) and dispatch.progress:
                progress = dispatch.progress.model_dump()
                await queue.set_progress(self._store.database, claim, progress)

"""Letting a call through on its review's word, and on nothing else."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import structlog

from handrail import tracing
from handrail.errors import ApiError, Unavailable
from handrail.models import OperationStatus as Status
from handrail.tools import results
from handrail.tools.results import Output
from handrail_tools.operations.change import REVIEW_RETRY_SECONDS
from handrail_tools.operations.operation import Claim, Operation, now
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.review_link import ReviewLink, as_outage
from handrail_tools.reviews import requests
from handrail_tools.reviews.commands.facts import FactLookups
from handrail_tools.reviews.requests import NO_FACTS, NO_POLICY
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.registry import Registry

SECONDS_TO_OPEN = 5.0
# A caller waits this long for both services to take a new file.
SECONDS_TO_AGREE = 3.0
GLANCE_SECONDS = 0.2
# A refusal that may be temporary ends a call only once the call is this old.
PATIENCE = timedelta(hours=1)
# An old review is read less often, up to this many times the usual interval.
MAX_SLOWDOWN = 10

log = structlog.get_logger()


@dataclass
class Gate:
    store: OperationStore
    reviews: ReviewLink
    registry: Registry
    facts: FactLookups
    in_flight: InFlight
    settings: ToolsSettings

    async def lack_of_policy(self, name: str) -> Output | None:
        """A new call's refusal, if our file has a policy for it and the review service's not."""
        gives_up_at = time.monotonic() + SECONDS_TO_AGREE
        while (offer := self.registry.get(name)) and offer.named_by_policy:
            if not self.reviews.is_known_to_lack_policy_for(name):
                break
            if time.monotonic() > gives_up_at:
                cause = "a policy of the tool runner names it, but none of the review service's yet"
                return results.error(NO_POLICY, f"{name} did not run: {cause}. Try again later")
            await asyncio.sleep(GLANCE_SECONDS)
        return None

    async def open_review(self, operation: Operation, given: dict[str, Any]) -> Operation:
        """Ask for a new call's review. If that fails the call is safe, and a recheck asks again."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(SECONDS_TO_OPEN):
                while isinstance(answer := await self._ask(operation), ApiError):
                    if answer.code != NO_POLICY:
                        await self._try_again(operation, answer)
                        return operation
                    # Nobody has been promised a review yet, so it is as if the call came just now.
                    if (offer := self.registry.get(operation.tool_name)) and not offer.reviewed:
                        return await self.store.save_or_reread(operation.skip_review(given))
                    await asyncio.sleep(GLANCE_SECONDS)
                return answer
        return operation

    async def look_at(self, operation_id: str) -> None:
        """Read a waiting call's review, and save whatever has been decided."""
        operation = await self.store.read(operation_id)
        if operation and operation.status is Status.AWAITING_REVIEW:
            answer = await self._ask(operation)
            if isinstance(answer, ApiError):
                await self._try_again(operation, answer)

    async def look_later(self, claim: Claim, made_at: datetime, least: float = 0) -> None:
        age, usual = (now() - made_at).total_seconds(), self.settings.review_recheck_interval
        seconds = min(max(least or usual, age / 10), usual * MAX_SLOWDOWN)
        await self.store.postpone([claim], seconds)

    async def ask_with_facts(self, operation: Operation) -> None:
        """Look up the facts that a stored call lacks, and ask for its review."""
        if operation.has_facts:
            longest = self.settings.tool_turn_timeout + self.settings.tool_timeout
            await self.store.postpone([operation.claim], longest)
            offer = self.registry.get(operation.tool_name)
            if not (informed := await self.facts.look_up_again(operation, offer)):
                await self._ask_soon(operation)
                return
            await self.store.save_or_reread(informed)
        await self.look_at(operation.id)

    async def _ask(self, operation: Operation) -> Operation | ApiError:
        """The operation as its review leaves it; or a refusal that may be temporary."""
        with tracing.span("check review", operation.trace):
            try:
                answer = await self.reviews.request(requests.review_request(operation))
                decided = requests.as_decided(operation, answer)
            except ApiError as refusal:
                if not requests.is_for_good(refusal):
                    raise as_outage(refusal) from None
                if requests.may_pass(refusal) and now() - operation.created_at < PATIENCE:
                    return refusal
                decided = requests.as_refused(operation, refusal)
            if decided:
                return await self.store.save_or_reread(decided)
            await self.look_later(operation.claim, operation.created_at)
            return operation

    async def _try_again(self, operation: Operation, refusal: ApiError) -> None:
        log.warning("review_postponed", operation_id=operation.id, cause=refusal.code)
        offer = self.registry.get(operation.tool_name)
        if refusal.code == NO_FACTS and operation.facts is None:
            self.in_flight.detach(self.ask_with_facts(operation))
        elif refusal.code == NO_POLICY and offer and not offer.named_by_policy:
            # Its policy is gone. Its caller was told of a review, so its owner decides.
            terms = requests.terms_with(operation, require_policy=False)
            await self.store.save_or_reread(operation.await_review(review_terms=terms))
        else:
            await self._ask_soon(operation)

    async def _ask_soon(self, operation: Operation) -> None:
        await self.look_later(operation.claim, operation.created_at, REVIEW_RETRY_SECONDS)

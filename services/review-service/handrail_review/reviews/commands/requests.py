"""Getting or creating a review for its requester, and holding the answer until it is decided."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from handrail import jsontext
from handrail.errors import stopped
from handrail.models import Key, ReviewRequest
from handrail_review.agents.storage import stops
from handrail_review.marks.commands import Marks
from handrail_review.policies.policies import InForce
from handrail_review.reviews import outcomes, refusals
from handrail_review.reviews.commands.checks import Checks
from handrail_review.reviews.commands.grants import Grants
from handrail_review.reviews.commands.recheck import take_facts
from handrail_review.reviews.missing_facts import cannot_be_counted
from handrail_review.reviews.opening import (
    approve_by_grant,
    as_asked_by,
    check_same,
    draft_of,
    open_review,
    open_withdrawn,
)
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import glances, requests
from handrail_review.reviews.storage.glances import Glance
from handrail_review.reviews.storage.requests import Unseen
from handrail_review.reviews.storage.store import ReviewStore
from handrail_service.identity.agents import check_scope, reaches
from handrail_service.identity.callers import Caller
from handrail_service.process.fairness import off_the_loop, on_behalf_of
from handrail_service.storage.wakeups import Wakeups
from handrail_service.storage.writer import Conflict, again_on_conflict
from handrail_service.web.routes import invalid

Seen = TypeVar("Seen", bound=Review | Glance)


@dataclass(frozen=True)
class Requests:
    store: ReviewStore
    in_force: InForce
    checks: Checks
    grants: Grants
    marks: Marks
    wakeups: Wakeups
    max_waiters: int
    max_waiting_per_run: int

    @again_on_conflict
    async def ask(self, caller: Caller, request: ReviewRequest, will_wait: bool = False) -> Review:
        request = as_asked_by(caller, request)
        with on_behalf_of(caller.party_for(request.user_id)):
            review = await requests.find(self.store.database, request)
            if isinstance(review, Unseen):
                review = await self._open(request, review)
            else:
                await self.store.catch_up(review)
                size = len(jsontext.dumps(request.input_data))
                await off_the_loop(size, partial(check_same, caller, request, review))
                # They are the facts of the payload that it asked for, and not of an edit.
                can_use_facts = review.is_waiting and review.lacks_facts and not review.was_edited
                if can_use_facts and request.facts is not None:
                    await take_facts(self.store, self.in_force.policies, review, request.facts)
            if will_wait or request.will_wait:
                review.watch()
            review.read(request.claim, request.will_report)
            if request.dispatches:
                outcomes.dispatch_with_claim(review, request.claim)
            await self.store.save(review)
        return review

    @again_on_conflict
    async def look(
        self, caller: Caller, review_id: str, will_wait: bool = False
    ) -> Review | Glance:
        """Read a review's status for a program, and claim nothing."""
        glance = await glances.at(self.store.database, review_id)
        is_reached = glance and (caller.key is None or reaches(caller.key, *glance.scope))
        if glance and is_reached and (glance.watched or not (will_wait and glance.is_waiting)):
            return glance
        (review,) = await self.store.load_for(caller, [review_id])
        if will_wait:
            review.watch()
            await self.store.save(review)
        return review

    async def hold(
        self,
        review_id: str,
        read: Callable[[], Awaitable[Seen]],
        seconds: float,
        caller_leaves: Callable[[], Awaitable[None]],
    ) -> Seen:
        """Read until there is a decision, with no database connection held meanwhile."""
        wakeups, ends_at = self.wakeups, time.monotonic() + seconds
        with wakeups.watch(review_id) as alarm:
            review = await read()
            if not review.is_waiting:
                return review
            if wakeups.held_requests >= self.max_waiters:
                raise refusals.too_many_waiters(self.max_waiters)
            left = asyncio.ensure_future(caller_leaves())
            left.add_done_callback(lambda _: alarm.ring())
            try:
                with wakeups.holding_a_request():
                    while review.is_waiting and not wakeups.is_draining:
                        rang = await alarm.wait(max(0, ends_at - time.monotonic()))
                        # A read on behalf of a caller who has gone would spend `first_use`.
                        if left.done() or wakeups.is_draining:
                            break
                        review = await read()
                        if not rang:
                            break
            finally:
                left.cancel()
        return review

    async def screen(
        self, key: Key, user_id: str, node_id: str, graph_exec_id: str, node_exec_id: str | None
    ) -> bool:
        """Whether a policy names an action's node; or a refusal, if a stop covers it."""
        check_scope(key, user_id, node_id)
        database = self.store.database
        if stop := await stops.covering(database, key.agent, node_id, user_id, graph_exec_id):
            raise stopped(stop.reason)
        if self.in_force.policies.name(node_id):
            # The marks are set later, if the review is approved.
            return True
        await self.marks.set(key.agent, user_id, graph_exec_id, node_id, node_exec_id)
        return False

    async def _open(self, request: ReviewRequest, unseen: Unseen) -> Review:
        if request.withdrawn:
            size = len(jsontext.dumps(request.input_data))
            return open_withdrawn(await off_the_loop(size, partial(draft_of, request, unseen.now)))
        if unseen.stop:
            raise stopped(unseen.stop.reason)
        schema = request.edit_schema
        if schema is not None and (problem := await self.checks.schema_problem(schema)):
            raise invalid(["body", "edit_schema"], f"Not a valid JSON Schema: {problem}")
        policies = self.in_force.policies
        weight = policies.weight_of(request.input_data, request.facts)
        review = await off_the_loop(weight, partial(draft_of, request, unseen.now))
        review.revises = unseen.sent_back
        run = request.agent, request.user_id, request.graph_exec_id
        review.marks = await self.marks.borne_by(policies, *run)
        counted = await self.store.tally(policies, review.subject(), review.now)
        await off_the_loop(weight, partial(open_review, review, request, policies, counted))
        may_be_granted = review.is_waiting and unseen.has_grants and not review.is_for_people_only
        may_be_granted = may_be_granted and not cannot_be_counted(review, policies)
        if may_be_granted and (grant := await self.grants.covering(review)):
            approve_by_grant(review, grant)
        if review.is_waiting and unseen.waiting_in_run >= self.max_waiting_per_run:
            raise refusals.run_is_full(self.max_waiting_per_run)
        if policies is not self.in_force.policies:
            raise Conflict  # The file was reloaded meanwhile, so judge again.
        return review

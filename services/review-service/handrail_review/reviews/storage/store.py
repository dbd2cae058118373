"""Loading reviews, and saving what has happened to them. Every command goes through here."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial

from handrail import jsontext
from handrail_review.people.storage import delegations
from handrail_review.person import with_givers
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import InForce, Policies
from handrail_review.policies.totals import Account, Move, Tally, counted, exact_sum
from handrail_review.reviews import counting, refusals
from handrail_review.reviews.announcer import Announcer
from handrail_review.reviews.change import change_of, gains_approval
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import reviews, totals
from handrail_review.reviews.storage.changes import locks_for, mark_writes_of, writes_of
from handrail_review.reviews.views import may_read
from handrail_service.continuity.guard import Continuity
from handrail_service.identity.callers import Caller
from handrail_service.process.fairness import off_the_loop
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Conflict, Settings, SharedCommits, Write, Writer


class ReviewStore:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        continuity: Continuity,
        announcer: Announcer,
        in_force: InForce,
    ) -> None:
        self.database = database
        self._writer = writer
        self._continuity = continuity
        self._announcer = announcer
        self.in_force = in_force
        self._under_totals = SharedCommits(self._commit_under_totals)

    async def load(self, ids: Sequence[str]) -> list[Review]:
        """Those that exist. A deadline or a stop takes effect as soon as its review is loaded."""
        found = await reviews.read(self.database, ids)
        await self.catch_up(*found)
        return found

    async def load_for(self, caller: Caller, ids: Sequence[str]) -> list[Review]:
        """These reviews, in order, if the caller may read them all."""
        found = {each.node_exec_id: each for each in await self.load(ids) if may_read(each, caller)}
        if missing := [review_id for review_id in ids if review_id not in found]:
            raise refusals.not_found(missing)
        return [found[review_id] for review_id in ids]

    async def as_deputy(self, caller: Caller) -> Caller:
        """The caller, with those for whom they stand in. Nobody does if no policy allows it."""
        if not (self.in_force.policies.allow_delegation and caller.may_decide and caller.user_id):
            return caller
        return with_givers(caller, await delegations.givers_to(self.database, caller.user_id))

    async def catch_up(self, *found: Review) -> None:
        # Stored by itself, so that an expiry stands even if the vote that found it is refused.
        for review in found:
            review.catch_up()
        await self.save(*found)

    async def tally(
        self, policies: Policies, subject: Subject, now: datetime, unsaved: Iterable[Move] = ()
    ) -> Tally:
        """What a request's totals come to. It takes no lock, so `save` checks them again.

        `unsaved` are the moves that will be made first, such as an edited review's `releases`.
        """
        if not policies.count(subject.node_id):
            return Tally()
        weight = policies.weight_of(subject.data, subject.facts)
        amounts = await off_the_loop(weight, lambda: policies.amounts_of(subject))
        others: dict[Account, Decimal] = {}
        for each in counted(amounts):
            since = policies.spans[each.total].start(now)
            others |= await totals.read(self.database, each.account, since)
        for move in unsaved:
            if move.account in others:
                others[move.account] = exact_sum(
                    [others[move.account], move.waiting, move.approved]
                )
        return policies.tally(amounts, others)

    async def save(self, *loaded: Review) -> None:
        """Store what has happened to all these reviews or, raising `Conflict`, to none.

        It is one transaction, which other small changes may share. `saving` has its statement.
        """
        if not (changed := [review for review in loaded if review.is_changed]):
            return
        if any(map(gains_approval, changed)):
            self._continuity.refuse_if_held()
        for review in changed:
            review.messengers = self._announcer.messengers_for(review, self.in_force.policies)
        if any(map(counting.moves, changed)):
            await self._under_totals.commit(changed, sum(map(_new_bytes, changed)))
        else:
            writes = locks_for(changed)
            for review in changed:
                writes += await off_the_loop(_new_bytes(review), partial(self._writes, review))
            await self._writer.commit(writes)
        for review in changed:
            review.mark_saved()

    async def _commit_under_totals(self, changes: list[list[Review]], settings: Settings) -> None:
        """Lock and move the accounts, check each verdict against their true sums, and write."""
        moving = [(review, counting.moves(review)) for change in changes for review in change]
        spans = self.in_force.policies.spans
        entries = [totals.entry(review, each, spans) for review, moves in moving for each in moves]
        async with self._writer.transaction(settings) as (transaction, writes):
            writes += locks_for([review for review, _ in moving])
            sums = iter(await totals.move(transaction, entries))
            for review, moves in moving:
                if not counting.stands_with(review, {move.account: next(sums) for move in moves}):
                    raise Conflict
                if review.giving_back:
                    await totals.give_back(transaction, review)
                writes += self._writes(review)

    def _writes(self, review: Review) -> list[Write]:
        change = change_of(review, self._announcer)
        return [*writes_of(change), *mark_writes_of(change, self.in_force.policies)]


def _new_bytes(review: Review) -> int:
    """Only a new payload is written out, for the audit log and for the `REVIEW` event."""
    is_new = review.version == 0 or review.has_new_edit
    return len(jsontext.dumps(review.payload)) if is_new else 0

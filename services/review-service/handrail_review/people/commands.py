"""Remembering and forgetting people, and letting them name a deputy."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from handrail.errors import ApiError
from handrail.models import AuditEvent
from handrail.models.people import Channel, Delegation, DelegationRequest, KnownPerson, Profile
from handrail_review.audit import storage as audit
from handrail_review.people.delegation import check_room, new_delegation
from handrail_review.people.introduction import introduction_of
from handrail_review.people.records import delegation_record, person_record
from handrail_review.people.storage import delegations, people
from handrail_review.person import Person, decider
from handrail_review.policies.policies import InForce
from handrail_service.identity.callers import Caller, Kind
from handrail_service.identity.claims import unverified
from handrail_service.storage.database import Database, Queries
from handrail_service.storage.pages import Page
from handrail_service.storage.writer import Write, Writer

Forget = Callable[[Queries, str, str | None], Awaitable[list[Write]]]
"""Deletes a person in someone's name, with all that acts in theirs. Gives the audit records."""


async def remember(queries: Queries, caller: Caller, token: str, id_token: str | None) -> None:
    """The tokens have been verified. One that cannot decide may be in an agent's hands."""
    if caller.may_decide:
        claims = [unverified(each or "") or {} for each in (token, id_token)]
        await people.remember(queries, introduction_of(caller, *claims))


async def remove(transaction: Queries, user_id: str, admin: str | None) -> list[Write]:
    """This feature's part of forgetting a person."""
    writes = await end_delegations(transaction, user_id, admin)
    if await people.remove(transaction, user_id):
        now = await transaction.now()
        writes += audit.append([person_record(AuditEvent.PERSON_DELETED, user_id, admin, now)])
    return writes


async def end_delegations(transaction: Queries, party: str | None, by: str | None) -> list[Write]:
    """Those that `party` gave or holds, or else everyone's. Gives an audit record for each."""
    now, ended = await transaction.now(), await delegations.end_all_of(transaction, party)
    return audit.append(delegation_record(AuditEvent.DELEGATION_ENDED, x, by, now) for x in ended)


def unknown_person() -> ApiError:
    advice = "sign in to the inbox, or send `PUT /api/people/self`"
    return ApiError(404, "not_found", f"Handrail does not know you yet; {advice}")


@dataclass(frozen=True)
class People:
    database: Database
    writer: Writer
    in_force: InForce
    offered: Sequence[Channel]
    forget: Forget

    async def introduce(self, caller: Caller, token: str) -> Profile:
        await remember(self.database, caller, token, None)
        return await self.profile(caller)

    async def profile(self, caller: Caller) -> Profile:
        known = await people.read(self.database, decider(caller, "A profile").user_id)
        if known is None:
            raise unknown_person()
        return Profile(**dict(known), offered=list(self.offered))

    async def choose(self, caller: Caller, channel: Channel) -> Profile:
        profile = await self.profile(caller)
        if channel == "slack" and not profile.slack_linked:
            raise ApiError(409, "not_linked", "Link your Slack account first")
        await people.choose(self.database, profile.user_id, channel)
        return profile.model_copy(update={"channel": channel})

    async def names(self, caller: Caller, ids: list[str]) -> dict[str, str]:
        """Customers sign in too, and must not be able to look each other up."""
        asker = decider(caller, "Looking up names")
        if caller.kind not in Kind.OVERSEER and not self._is_a_reviewer(asker):
            givers = await delegations.givers_to(self.database, asker.user_id)
            if not any(map(self._is_a_reviewer, givers)):
                ids = [each.user_id for each in (asker, *givers) if each.user_id in ids]
        return await people.names_of(self.database, ids)

    async def page(self, cursor: str | None, limit: int) -> Page[KnownPerson]:
        return await people.page(self.database.unhurried, cursor, limit)

    async def delete(self, caller: Caller, user_id: str) -> None:
        async with self.writer.transaction() as (transaction, writes):
            writes += await self.forget(transaction, user_id, caller.user_id)
        if not writes:
            raise ApiError(404, "not_found", f"Person not found: {user_id}")

    def _is_a_reviewer(self, who: Person) -> bool:
        steps = (step for policy in self.in_force.policies.all for step in policy.terms.steps)
        return any(not who.principals.isdisjoint(s.reviewers + s.escalate_to) for s in steps)


@dataclass(frozen=True)
class Delegations:
    database: Database
    writer: Writer
    tell_deputy: Callable[[Delegation], list[Write]]
    """Queues messages to a new deputy about the reviews that already wait."""

    async def create(self, caller: Caller, request: DelegationRequest) -> Delegation:
        """A second one to the same deputy takes the place of the first."""
        giver = decider(caller, "Delegating").user_id
        async with self.writer.transaction() as (transaction, writes):
            await transaction.lock("delegations")
            now = await transaction.now()
            new = new_delegation(giver, request, now)
            replaced = await delegations.end_between(transaction, giver, new.to)
            check_room(*await delegations.count(transaction, new))
            await delegations.add(transaction, new)
            events = [(AuditEvent.DELEGATION_ENDED, each) for each in replaced]
            events.append((AuditEvent.DELEGATION_CREATED, new))
            writes += audit.append([delegation_record(*each, giver, now) for each in events])
            writes += [] if replaced else self.tell_deputy(new)
        return new

    async def page(
        self, caller: Caller, everyones: bool, cursor: str | None, limit: int
    ) -> Page[Delegation]:
        asker = decider(caller, "Listing delegations").user_id
        if everyones and caller.kind not in Kind.OVERSEER:
            raise ApiError(403, "forbidden", "Only an admin or an auditor lists everyone's")
        return await delegations.page(self.database, None if everyones else asker, cursor, limit)

    async def end(self, caller: Caller, id: str) -> None:
        """For its giver, its deputy or an admin."""
        ender = decider(caller, "Ending a delegation").user_id
        party = None if caller.kind is Kind.ADMIN else ender
        async with self.writer.transaction() as (transaction, writes):
            if not (ended := await delegations.end(transaction, id, party)):
                raise ApiError(404, "not_found", f"No delegation {id} of yours is in force")
            event, now = AuditEvent.DELEGATION_ENDED, await transaction.now()
            writes += audit.append([delegation_record(event, ended[0], ender, now)])

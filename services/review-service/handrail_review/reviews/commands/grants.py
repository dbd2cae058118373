"""Finding, listing and revoking standing approvals. A vote makes them, and a request uses them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from handrail.models import Grant
from handrail_review.audit import storage as audit
from handrail_review.person import person
from handrail_review.policies.policies import InForce
from handrail_review.reviews import refusals
from handrail_review.reviews.commands.checks import Checks
from handrail_review.reviews.grant import GrantDetail, revocation
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import grants, reviews
from handrail_review.reviews.views import may_read, show_grant_in_detail
from handrail_service.checks.checker import CannotCheck
from handrail_service.identity.callers import Caller, Kind
from handrail_service.storage.database import Database, Queries
from handrail_service.storage.writer import Write, Writer

log = structlog.get_logger()


async def revoke_given_by(
    transaction: Queries, giver: str | None, revoker: str | None
) -> list[Write]:
    """End all that a person gave, or else everyone's. Gives an audit record for each."""
    ended = await grants.revoke_given_by(transaction, giver)
    return audit.append(revocation(grant, revoker) for grant in ended)


@dataclass(frozen=True)
class Grants:
    database: Database
    writer: Writer
    in_force: InForce
    checks: Checks
    max_per_node: int

    async def page(
        self, user_id: str | None, agent: str | None, page: int, size: int
    ) -> list[Grant]:
        """The grants in force that a user gave or is covered by; with no user, everyone's."""
        pool, policies = self.database.unhurried, self.in_force.policies
        return await grants.in_force(pool, policies, user_id, agent, page, size)

    async def get(self, caller: Caller, grant_id: str) -> GrantDetail:
        """For its giver, and for whoever may read the review that made it."""
        if grant := await grants.read(self.database, grant_id):
            (origin,) = await reviews.read(self.database, [grant.node_exec_id])
            if caller.user_id == grant.granted_by or may_read(origin, caller):
                standing = await grants.standing(self.database, self.in_force.policies, grant)
                return show_grant_in_detail(grant, standing, origin, caller)
        raise refusals.grant_not_found(grant_id)

    async def revoke(self, caller: Caller, grant_id: str) -> None:
        """Revoking twice is harmless."""
        revoker = person(caller).user_id
        grant = await grants.read(self.database, grant_id)
        is_admin = caller.kind is Kind.ADMIN
        if grant is None or not (is_admin or revoker in (grant.user_id, grant.granted_by)):
            raise refusals.grant_not_found(grant_id)
        async with self.writer.transaction() as (transaction, writes):
            ended = await grants.revoke(transaction, grant_id)
            writes += audit.append(revocation(each, revoker) for each in ended)

    async def covering(self, review: Review) -> Grant | None:
        """A grant that approves a new review, if there is one."""
        subject = review.subject_with(review.payload, review.facts)
        for grant in await grants.covering(self.database, review):
            try:
                if grant.when is None or await self.checks.holds(grant.when, subject):
                    return grant
            except CannotCheck as error:
                # Trying the rest could take as long again for each; a person decides instead.
                log.warning("grant_not_checked", grant_id=grant.id, cause=str(error))
                break
        return None

    async def check_new(self, reviews: Sequence[Review]) -> None:
        """Refuse the grants that votes have made, if they could never work or are too many."""
        most, marks = self.max_per_node, [mark.name for mark in self.in_force.policies.marks]
        added: Counter[tuple[str | None, ...]] = Counter()
        for review in reviews:
            for grant in review.grants_made:
                if grant.when is not None and (
                    problem := await self.checks.condition_problem(grant.when, marks)
                ):
                    raise refusals.grant_refused(review.node_exec_id, f"its `when` {problem}")
                if grant.graph_exec_id is not None:
                    continue
                scope = grant.user_id, grant.agent, grant.graph_id, grant.node_id
                added[scope] += 1
                if await grants.count_across_runs(self.database, review) + added[scope] > most:
                    why = f"the node has {most} (HANDRAIL_MAX_GRANTS_PER_NODE)"
                    raise refusals.grant_refused(review.node_exec_id, why)

"""Judging a waiting review by the file in force, before anyone approves it."""

from functools import partial

from handrail.errors import Unavailable
from handrail.models import AuditEvent
from handrail_review.audit.records import SYSTEM
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.totals import Amount
from handrail_review.reviews import counting, refusals
from handrail_review.reviews.denial import denies, end_as_denied
from handrail_review.reviews.missing_facts import cannot_be_counted, denial_rests_on_facts
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.tool_link import ToolLink
from handrail_service.process.fairness import off_the_loop


async def recheck(store: ReviewStore, tools: ToolLink, policies: Policies, review: Review) -> None:
    """Count it in every total of today's file, and end it if that file denies it.

    This is stored by itself, so that it stands even if the vote is then refused.
    """
    if not policies.name(review.node_id) and not policies.count(review.node_id):
        return
    before = _grounds(review)
    verdict = await _judge(store, policies, review)
    if cannot_be_counted(review, policies) or (
        review.lacks_facts and denial_rests_on_facts(policies, review.node_id, verdict)
    ):
        await _look_up_facts(tools, review)
        verdict = await _judge(store, policies, review)
    await _conclude(store, policies, review, verdict, _grounds(review) != before)


async def amounts_today(review: Review, policies: Policies) -> tuple[Amount, ...]:
    """If it waits, its amounts as `recheck` would leave them. Nothing is changed."""
    amounts = list(review.amounts)
    if review.is_waiting and policies.count(review.node_id):
        subject = review.subject()
        weight = policies.weight_of(subject.data, subject.facts)
        today = await off_the_loop(weight, partial(policies.amounts_of, subject))
        amounts += counting.lacking(review, today)
    return tuple({each.total: each for each in amounts}.values())


async def take_facts(
    store: ReviewStore, policies: Policies, review: Review, facts: dict[str, object]
) -> None:
    """Its requester has now found the facts that it could not find at first."""
    review.facts = facts
    await _conclude(store, policies, review, await _judge(store, policies, review), True)


async def _judge(store: ReviewStore, policies: Policies, review: Review) -> Verdict:
    """Only totals that lack it are read: today's sums of the others include later requests."""
    subject, rule = review.subject(), review.rule_in(policies)
    weight = policies.weight_of(subject.data, subject.facts)
    amounts = await off_the_loop(weight, partial(policies.amounts_of, subject))
    if lacking := {each.total for each in counting.lacking(review, amounts)}:
        only_those = policies.without_totals(policies.spans.keys() - lacking)
        read = await store.tally(only_those, subject, review.now, counting.releases(review))
        counting.recount(review, read, lambda totals: rule(subject.with_totals(totals)))
    return await off_the_loop(weight, partial(rule, review.subject()))


def _grounds(review: Review) -> object:
    return review.lacks_facts, review.totals, set(review.amounts)


async def _conclude(
    store: ReviewStore, policies: Policies, review: Review, verdict: Verdict, has_new_grounds: bool
) -> None:
    if has_new_grounds:
        review.record(AuditEvent.RECOUNTED, SYSTEM, **review.evidence)
    if denies(policies, review.terms, verdict):
        weight = policies.weight_of(review.payload, review.facts)
        await off_the_loop(weight, partial(end_as_denied, review, policies, verdict, SYSTEM))
    await store.save(review)


async def _look_up_facts(tools: ToolLink, review: Review) -> None:
    refusal = partial(refusals.approval_lacks_facts, review.node_exec_id)
    if not review.is_a_tools:
        raise refusal("its requester has not repeated the request with them")
    try:
        answer = await tools.check_edit(review.node_exec_id, review.payload)
    except Unavailable:
        raise refusal("no tool runner with its tool answers") from None
    if answer.facts is None:
        raise refusal(
            f"its tool says: {answer.problem}" if answer.problem else "the look-up failed"
        )
    review.facts = answer.facts

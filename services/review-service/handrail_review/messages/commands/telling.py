"""Turning changes and due reminders into a message for each person who must act."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from handrail_review.deliveries import storage as deliveries
from handrail_review.deliveries.addresses import SLACK, Address, Reason
from handrail_review.messages.commands.waiting import COUNTED_IN_A_SUMMARY
from handrail_review.messages.notice import Notice, Recipient, Roster, must_act, principals_asked
from handrail_review.messages.storage import asked, paces, queue, reminders
from handrail_review.messages.storage.queue import Happening, Parcel
from handrail_review.person import Person
from handrail_review.policies.policies import InForce
from handrail_review.reviews.announcer import notifications, turn_of
from handrail_review.reviews.review import Review
from handrail_service.process.fairness import off_the_loop
from handrail_service.storage.database import Pool, Queries

AT_ONCE = 200
# What it costs to ask whether one person must act on one review, as `off_the_loop` weighs work.
_WEIGHT_OF_A_PAIR = 100

CallToAct = tuple[Review, Reason]
Post = dict[str, tuple[Address, list[Notice]]]


async def tell_people(pool: Pool, in_force: InForce, offered: Collection[Address]) -> bool:
    """Take some changes and reminders, and store their messages. True if more may be due."""
    if not await queue.has_work(pool):
        return False
    async with pool.transaction() as transaction:
        if not await queue.is_ours(transaction):
            return False
        happened = await queue.take(transaction, AT_ONCE)
        due = await reminders.take_due(transaction, AT_ONCE)
        if in_force.policies.allow_delegation:
            await _refresh_deputies_pages(transaction, happened)
        changed = [each.review_id for each in happened if each.is_a_change]
        if changed and SLACK in offered:
            await deliveries.rewrite_in_slack(transaction, changed, "changed")
        if calls := await _calls_to_act(transaction, happened, due):
            await reminders.set_next(transaction, [review for review, _ in calls])
            await _send(transaction, await _post_for(transaction, in_force, calls, offered))
        for new in happened:
            if new.deputy and (deputy := await asked.recipient(transaction, in_force, new.deputy)):
                post = await _post_for_deputy(transaction, deputy, new.giver, offered)
                await _send(transaction, post)
    return AT_ONCE in (len(happened), len(due))


async def follow_access(pool: Pool, in_force: InForce) -> None:
    """Update the messages in Slack of those whose groups or delegations have changed.

    No change announces that a delegation or a group has run out, so this polls.
    """
    async with pool.transaction() as transaction:
        if await queue.is_ours(transaction):
            for user_id, review_ids in await asked.take_outdated(transaction, in_force):
                await deliveries.rewrite_in_slack(transaction, review_ids, "changed", user_id)


async def _refresh_deputies_pages(transaction: Queries, happened: Sequence[Happening]) -> None:
    """A change tells the open pages of those whom its policy names, and a deputy is not named."""
    news = {each.review_id: each.reason for each in happened if each.concerns_deputies}
    if not news:
        return
    changed = await asked.outlines(transaction, news)
    principals = {name for each in changed for name in (*each.audience, f"user:{each.user_id}")}
    deputies, events = await asked.deputies_of(transaction, principals), []
    for review in changed:
        is_asked = partial(review.terms.admit, owner=review.user_id, asked=tuple(review.audience))
        theirs = [f"user:{deputy}" for deputy, giver in deputies if is_asked(giver)]
        events += notifications(review, news[review.node_exec_id], theirs)
    if events:
        await queue.publish(transaction, events)


async def _calls_to_act(
    transaction: Queries, happened: Sequence[Happening], due: Sequence[str]
) -> list[CallToAct]:
    """The reviews that people must be asked about, because of a change or a reminder.

    A change that a later one has overtaken is skipped, since the later one is queued too.
    """
    turns = {(each.review_id, each.turn): each.reason for each in happened if each.turn}
    ids = {*due, *(review_id for review_id, _ in turns)}
    calls: list[CallToAct] = []
    for review in await asked.outlines(transaction, ids) if ids else ():
        reason = turns.get((review.node_exec_id, turn_of(review)))
        is_due = review.node_exec_id in due and review.terms.remind_every
        if review.is_waiting and (reason or is_due):
            calls.append((review, reason or "reminder"))
    return sorted(calls, key=lambda call: call[0].created_at)


async def _post_for(
    transaction: Queries, in_force: InForce, calls: list[CallToAct], offered: Collection[Address]
) -> Post:
    principals = set[str]().union(*(principals_asked(review) for review, _ in calls))
    # A summary that has yet to be written will count these too, so a flood costs almost nothing.
    recipients = await asked.named_by(transaction, in_force, principals, unless_flooded=True)

    def sort() -> Post:
        roster, post = Roster(recipients), Post()
        for review, reason in calls:
            for each in roster.who_must_act_on(review):
                if to := each.address_among(offered):
                    notice = _notice(each.person, review, reason)
                    post.setdefault(notice.user_id, (to, []))[1].append(notice)
        return post

    return await off_the_loop(_WEIGHT_OF_A_PAIR * len(recipients) * len(calls), sort)


async def _post_for_deputy(
    transaction: Queries, deputy: Recipient, giver: str | None, offered: Collection[Address]
) -> Post:
    """The reviews that a deputy must act on for this giver, and need not for any earlier one."""
    givers = deputy.person.stands_in_for
    place = next((n for n, each in enumerate(givers) if each.user_id == giver), None)
    if place is None or not (to := deputy.address_among(offered)):
        return {}
    before, after = (replace(deputy.person, stands_in_for=givers[:n]) for n in (place, place + 1))
    notices = [
        _notice(after, review, "delegated")
        for review in await asked.waiting_for(transaction, after, COUNTED_IN_A_SUMMARY)
        if must_act(review, after) and not must_act(review, before)
    ]
    return {after.user_id: (to, notices)} if notices else {}


def _notice(person: Person, review: Review, reason: Reason) -> Notice:
    return Notice(
        user_id=person.user_id, reason=reason, review_id=review.node_exec_id, turn=turn_of(review)
    )


async def _send(transaction: Queries, post: Post) -> None:
    if not post:
        return
    now, parcels = await transaction.now(), list[Parcel]()
    theirs = await paces.of(transaction, list(post), now)
    for pace in theirs:
        to, notices = post[pace.user_id]
        if summary_at := pace.take(len(notices), now):
            parcels.append(Parcel(to, Notice(user_id=pace.user_id, reason="summary"), summary_at))
        else:
            parcels += (Parcel(to, notice, now) for notice in notices)
    await paces.save(transaction, theirs)
    await queue.add(transaction, parcels)

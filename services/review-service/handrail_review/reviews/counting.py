"""How a review counts in totals: what it adds, and whether its verdict survives the true sums."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from handrail.models import AuditEvent, ReviewStatus
from handrail_review.policies.totals import (
    Account,
    Amount,
    Move,
    Tally,
    as_json,
    counted,
    from_json,
    moves_between,
)
from handrail_review.reviews.review import Judge, Review


def count_in(review: Review, tally: Tally, judge: Judge) -> None:
    """Take a payload's amounts. `judge` gives its verdict for any values of the totals."""
    # A question seldom holds an amount, and its answer spends nothing.
    review.amounts = counted(tally.amounts) if review.is_question else tally.amounts
    review.totals = as_json(tally.values) or None
    review.judge, review.spans = judge if review.amounts else None, tally.spans


def lacking(review: Review, today: Iterable[Amount]) -> list[Amount]:
    """Of a waiting review's amounts by today's file, those that a vote must count first.

    It keeps a number that it was judged by, even if today's file could not work that out.
    """
    values = review.totals or {}
    return [
        each
        for each in (counted(today) if review.is_question else today)
        if values.get(each.total) is None or (each.is_counted and each not in review.held)
    ]


def recount(review: Review, tally: Tally, judge: Judge) -> None:
    """Take new amounts and values for some totals, and keep those of the others."""
    replaced = {each.total for each in tally.amounts}
    kept = tuple(each for each in review.amounts if each.total not in replaced)
    values = {**from_json(review.totals), **tally.values}
    count_in(review, Tally(kept + tally.amounts, values, tally.spans), judge)


def moves(review: Review) -> list[Move]:
    """What saving it does to the totals."""
    if review.giving_back:  # Moves of zero, which only lock the accounts.
        return [Move(each.account, Decimal(0), Decimal(0)) for each in review.giving_back]
    if review.counting_again:
        return moves_between(held=(), waiting=(), approved=review.counting_again)
    if review.status is ReviewStatus.APPROVED and review.has_recorded(AuditEvent.DECIDED):
        return moves_between(review.held, waiting=(), approved=review.amounts)
    waiting = review.amounts if review.is_waiting else ()
    if review.judge or waiting != review.held:
        return moves_between(review.held, waiting, approved=())
    return []


def releases(review: Review) -> list[Move]:
    """The moves that take its waiting amounts out of their accounts, to count it afresh."""
    return moves_between(review.held, waiting=(), approved=())


def stands_with(review: Review, sums: Mapping[Account, Decimal]) -> bool:
    """Update its totals to the `sums` that were read under lock.

    False if that changes its verdict.
    """
    if review.judge is None or review.status is ReviewStatus.REJECTED:
        return True
    read = from_json(review.totals)
    were_read = (
        a for a in counted(review.amounts) if a.total in review.spans and read[a.total] is not None
    )
    true = {**read, **{each.total: sums[each.account] for each in were_read}}
    if true != read:
        if review.judge(true) != review.judge(read):
            return False
        review.totals = as_json(true)
        for entry in review.entries:
            if "totals" in entry.details:
                entry.details["totals"] = review.totals
    return True

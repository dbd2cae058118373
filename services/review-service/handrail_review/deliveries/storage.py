"""The part of the outbox that holds webhooks and messages."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import get_args

from sqlalchemy import Index

from handrail.models import Delivery
from handrail_review.deliveries.addresses import (
    NOTIFY_LANE,
    SLACK_UPDATES,
    SUBJECT_SEPARATOR,
    WEBHOOK_LANE,
    Address,
    Reason,
    Rewrite,
    subject_of,
)
from handrail_review.people.storage import slack_messages
from handrail_review.schema import outbox
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing, Page

# Spelt out, since PostgreSQL cannot match a parameter to a partial index.
_IS_DELIVERY = f"lane IN ('{WEBHOOK_LANE}', '{NOTIFY_LANE}')"
_HAS_FAILED = f"{_IS_DELIVERY} AND last_error IS NOT NULL"
_WITH_STATUS = {None: "true", "failed": "due_at IS NULL", "retrying": "due_at IS NOT NULL"}
_SHOWN = "id, lane, address, subject, attempts, last_error, created_at, due_at"
# A delivery that was given up for this cause closes its address, for every replica.
GONE = "The receiver answered 410, so it is sent nothing until an admin retries a delivery"
_WAS_GONE = "The receiver had answered 410"
_CLOSES = f"{_IS_DELIVERY} AND address = :address AND due_at IS NULL AND last_error = '{GONE}'"

table = outbox.table
# Lets each destination find its next rows without reading a dead receiver's backlog.
Index("outbox_deliveries", table.c.address, table.c.due_at, postgresql_where=_IS_DELIVERY)

LEASE = outbox.lease(f"{_IS_DELIVERY} AND lane = :lane AND address = :address", "due_at, id")


def _delivery_in(row: Row) -> Delivery:
    event, _, node_exec_id = row["subject"].partition(SUBJECT_SEPARATOR)
    return Delivery(
        id=str(row["id"]),
        kind=row["lane"],
        destination=row["address"],
        event=event,
        node_exec_id=node_exec_id,
        status="failed" if row["due_at"] is None else "retrying",
        attempts=row["attempts"],
        last_error=row["last_error"],
        created_at=row["created_at"],
        next_attempt_at=row["due_at"],
    )


_FAILURES = Listing(f"SELECT {_SHOWN} FROM {table}", "id", _delivery_in)


async def failures(
    queries: Queries, status: str | None, cursor: str | None, limit: int
) -> Page[Delivery]:
    wanted = [_HAS_FAILED, _WITH_STATUS[status]]
    return await _FAILURES.page(queries, wanted, limit=limit, cursor=cursor)


async def failure(queries: Queries, id: int) -> Delivery | None:
    row = await queries.first(f"{_FAILURES.select} WHERE id = :id AND {_HAS_FAILED}", id=id)
    return _delivery_in(row) if row else None


async def try_again(queries: Queries, id: int) -> Delivery | None:
    """Also opens its address, if a 410 had closed it."""
    address = await queries.value(f"SELECT address FROM {table} WHERE id = :id", id=id)
    opening = f"UPDATE {table} SET last_error = '{_WAS_GONE}' WHERE {_CLOSES}"
    await queries.fetch(opening, address=address)
    again = f"UPDATE {table} SET due_at = now(), attempts = 0 WHERE id = :id RETURNING {_SHOWN}"
    row = await queries.first(again, id=id)
    return _delivery_in(row) if row else None


async def is_gone(queries: Queries, to: Address) -> bool:
    closed = f"SELECT EXISTS (SELECT FROM {table} WHERE {_CLOSES})"
    return bool(await queries.value(closed, address=to.name))


async def give_up_others(
    queries: Queries, known: Iterable[Address], overdue: timedelta, cause: str
) -> None:
    await queries.fetch(
        f"""
        UPDATE {table} SET due_at = NULL, last_error = :cause
        WHERE {_IS_DELIVERY} AND due_at < now() - :overdue::interval
            AND lane || '/' || address <> ALL(:known)
        """,
        known=["/".join(address) for address in known],
        overdue=overdue,
        cause=cause,
    )


async def drop_older(queries: Queries, age: timedelta) -> int:
    dropping = f"""
        WITH dropped AS (
            DELETE FROM {table} WHERE {_IS_DELIVERY} AND created_at < now() - :age::interval
            RETURNING id
        ) SELECT count(*) FROM dropped
    """
    return int(await queries.value(dropping, age=age))


async def drop_about(transaction: Queries, review_ids: Sequence[str]) -> int:
    """Count the deliveries that go. An unsent `REVIEW` event goes too, as it holds the payload.

    What Slack has been sent of these reviews is then rewritten.
    """
    prefixes = ["", *map(subject_of, get_args(Reason))]
    dropping = f"""
        WITH dropped AS (DELETE FROM {table} WHERE subject = ANY(:subjects) RETURNING lane)
        SELECT count(*) FROM dropped WHERE {_IS_DELIVERY}
    """
    subjects = [prefix + id for id in review_ids for prefix in prefixes]
    dropped = int(await transaction.value(dropping, subjects=subjects))
    await rewrite_in_slack(transaction, review_ids, "erased")
    return dropped


async def rewrite_in_slack(
    queries: Queries, review_ids: Sequence[str], reason: Rewrite, user_id: str | None = None
) -> None:
    """Queue an update of each message about these reviews, or only of one person's.

    One person's go first, since a large group's take minutes at the rate that Slack allows.
    """
    # An update shows the review as it is when sent, so one that has not begun covers this change.
    queueing = f"""
        INSERT INTO {table} (lane, address, body, subject, due_at)
        SELECT :lane, :name, convert_to(message.id, 'UTF8'), :prefix || node_exec_id, least(now(), (
            SELECT min(due_at) - interval '1 ms' FROM {table}
            WHERE {_IS_DELIVERY} AND address = :name AND :user_id::text IS NOT NULL
        ))
        FROM {slack_messages.table} AS message
        WHERE node_exec_id = ANY(:ids) AND user_id = coalesce(:user_id, user_id) AND NOT EXISTS (
            SELECT FROM {table} WHERE subject = :prefix || node_exec_id
                AND attempts = 0 AND body = convert_to(message.id, 'UTF8')
        )
    """
    about = {"ids": review_ids, "prefix": subject_of(reason), "user_id": user_id}
    await queries.fetch(queueing, **SLACK_UPDATES._asdict(), **about)


async def retract_in_slack(queries: Queries, user_ids: Sequence[str]) -> None:
    """Queue updates that delete these unlinked people's Slack messages that may show content."""
    for user_id, review_ids in await slack_messages.keep_only_open(queries, user_ids):
        await rewrite_in_slack(queries, review_ids, "unlinked", user_id)


async def count_given_up(queries: Queries) -> int:
    given_up = f"SELECT count(*) FROM {table} WHERE {_IS_DELIVERY} AND due_at IS NULL"
    return int(await queries.value(given_up))

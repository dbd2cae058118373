"""Running sums, each read in the same time however much its window or period holds.

An account's `approved` is all that was ever approved in it, and a reading notes what that was after
each approval. So what was approved since some moment is `approved`, less the last reading before.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from sqlalchemy import Column, ForeignKeyConstraint, Index, Numeric, Table, Text

from handrail_review.policies.spans import LONGEST_REACH, Calendar, Span
from handrail_review.policies.totals import UNCOUNTED, Account, Move
from handrail_review.reviews.review import Review
from handrail_review.schema import metadata
from handrail_service.storage.database import Database, Queries, Row
from handrail_service.storage.sql import Json, Time
from handrail_service.storage.writer import Conflict

IS_A_COUNT = f"key LIKE '%{UNCOUNTED}'"

accounts = Table(
    "accounts",
    metadata,
    Column("total", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("waiting", Numeric, nullable=False),
    Column("approved", Numeric, nullable=False),
    Column("changed_at", Time, nullable=False),
    Column("opened_at", Time),
    Column("given_back", Numeric, nullable=False, server_default="0"),
    Index("accounts_uncounted", "total", postgresql_where=IS_A_COUNT),
)
readings = Table(
    "account_marks",
    metadata,
    Column("total", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("at", Time, primary_key=True),
    Column("approved", Numeric, nullable=False),
    Index("account_marks_age", "at"),
)
# Apart from the accounts, so that an erasure locks none of them.
holders = Table(
    "account_holders",
    metadata,
    Column("total", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("per", Json, nullable=False),
    ForeignKeyConstraint(["total", "key"], [accounts.c.total, accounts.c.key], ondelete="CASCADE"),
)

_THIS = "(total, key) = (:total, :key)"
_LONGEST_COMMIT = timedelta(minutes=1)


def spent_since(moment: str) -> str:
    """SQL for what was approved in an `account` from that moment on."""
    # An account may be closed and opened again while a statement runs, which then still sees the
    # deleted readings of the old one. Those are older than `opened_at`, so they are left out.
    return f"""account.approved - coalesce((
        SELECT approved FROM {readings} WHERE (total, key) = (account.total, account.key)
        AND at >= coalesce(account.opened_at, '-infinity') AND at < {moment}
        ORDER BY at DESC LIMIT 1
    ), 0)"""


_SUM = f"account.waiting + {spent_since(':since')}"
_READ = f"""
    SELECT coalesce((SELECT {_SUM} FROM {accounts} AS account WHERE {_THIS}), 0) AS sum,
        coalesce((
            SELECT {_SUM} FROM {accounts} AS account WHERE (total, key) = (:total, :uncounted_key)
        ), 0) AS uncounted
"""
# A statement that waited for the lock sees the account as it is now, but the readings as they were.
# So it leaves in the sum whatever was given back meanwhile, or it could take that off twice.
_GIVEN_BACK_MEANWHILE = f"""greatest(
    0, account.given_back - coalesce((SELECT given_back FROM {accounts} WHERE {_THIS}), 0)
)"""
# The account's row stays locked until the commit, so racing requests are judged one after another.
_MOVE = f"""
    WITH account AS (
        INSERT INTO {accounts} AS old (total, key, waiting, approved, changed_at, opened_at)
        SELECT :total, :key, :waiting, :approved, moment, moment FROM clock_timestamp() AS moment
        ON CONFLICT (total, key) DO UPDATE SET
            waiting = old.waiting + :waiting,
            approved = old.approved + :approved,
            changed_at = greatest(old.changed_at + '1 microsecond', clock_timestamp())
        RETURNING *
    ), noted AS (
        INSERT INTO {readings} (total, key, at, approved)
        SELECT total, key, changed_at, approved FROM account WHERE :approved > 0
    ), named AS (
        INSERT INTO {holders} (total, key, per) SELECT total, key, :per::json FROM account
        WHERE :per::json IS NOT NULL AND NOT EXISTS (SELECT FROM {holders} WHERE {_THIS})
        ON CONFLICT DO NOTHING
    )
    SELECT {_SUM} + {_GIVEN_BACK_MEANWHILE} AS sum, changed_at FROM account
"""
# Takes an amount out of its account and every later reading, unless the account has since reopened.
_GIVE_BACK = f"""
    WITH account AS (
        UPDATE {accounts} SET approved = approved - :amount, given_back = given_back + :amount
        WHERE {_THIS} AND approved >= :amount AND coalesce(opened_at, '-infinity') < :opened_by
        RETURNING true
    )
    UPDATE {readings} SET approved = approved - :amount
    WHERE {_THIS} AND at >= :approved_at AND EXISTS (SELECT FROM account)
"""
# Each account keeps its last reading from before the longest reach, since sums are read from it.
_FORGET = f"""
    WITH forgotten AS (
        DELETE FROM {readings} WHERE (total, key, at) IN (
            SELECT total, key, at FROM {readings} AS reading
            WHERE at < now() - :age::interval AND EXISTS (
                SELECT FROM {readings} WHERE (total, key) = (reading.total, reading.key)
                AND at > reading.at AND at < now() - :age::interval
            ) LIMIT :most FOR UPDATE SKIP LOCKED
        ) RETURNING true
    ) SELECT count(*) FROM forgotten
"""
# Locking checks the sum again, so an account that has grown meanwhile stays.
_CLOSE = f"""
    WITH closed AS (
        DELETE FROM {accounts} WHERE (total, key) IN (
            SELECT total, key FROM {accounts} AS account WHERE {_THIS} AND waiting = 0
                AND {spent_since("statement_timestamp() - :window::interval")} = 0
            FOR UPDATE SKIP LOCKED
        ) RETURNING total, key
    ) DELETE FROM {readings} WHERE (total, key) IN (SELECT * FROM closed)
"""
_IDLE = f"""
    SELECT total, key, :age::interval AS window FROM {accounts}
    WHERE waiting = 0 AND changed_at < now() - :age::interval LIMIT :most
"""


async def read(database: Database, account: Account, since: datetime) -> dict[Account, Decimal]:
    """What waits or was approved from that moment on: in an account, and in its `of_uncounted`."""
    count = account.of_uncounted
    row = await database.look_up(_READ, since=since, uncounted_key=count.key, **account._asdict())
    return {account: row["sum"], count: row["uncounted"]}


def entry(review: Review, move: Move, in_force: Mapping[str, Span]) -> Row:
    """One of a review's moves, as an entry for the function `move`."""
    span = review.spans.get(move.account.total) or in_force.get(move.account.total)
    return {
        **move.account._asdict(),
        "waiting": move.waiting,
        "approved": move.approved,
        "since": span.start(review.now) if span else review.now,
        "due_by": span.end(review.now) if move.approved and isinstance(span, Calendar) else None,
        "per": next((each.per for each in review.amounts if each.account == move.account), None),
    }


async def move(transaction: Queries, entries: Sequence[Row]) -> list[Decimal]:
    """Lock each account and make its move. Returns what each then came to.

    Raises `Conflict` if midnight has overtaken an approval, which must count in its own period.
    """
    # Every transaction locks accounts in this order, so no two wait for each other.
    order = sorted(range(len(entries)), key=lambda n: (entries[n]["total"], entries[n]["key"]))
    moved = await transaction.fetch_each(_MOVE, [entries[place] for place in order])
    rows = dict(zip(order, moved, strict=True))
    if any((due := entries[n]["due_by"]) and rows[n]["changed_at"] >= due for n in order):
        raise Conflict
    return [rows[place]["sum"] for place in range(len(entries))]


async def give_back(transaction: Queries, review: Review) -> None:
    """Its accounts must be locked already, so that this sees all their readings."""
    assert review.reviewed_at
    each = (
        {
            **amount.account._asdict(),
            "amount": amount.amount,
            "approved_at": review.reviewed_at,
            # No account is closed while its span reaches an amount.
            "opened_by": review.reviewed_at
            + min(_LONGEST_COMMIT, review.spans[amount.total].reach),
        }
        for amount in review.giving_back
    )
    await transaction.fetch_each(_GIVE_BACK, each)


async def forget_holders(transaction: Queries, each: Sequence[Row]) -> None:
    """Remove the `per` values of each `total` and `key`, wherever they are kept. Its sum stays."""
    named = (Account(row["total"], row["key"]) for row in each)
    both = {to for account in named for to in (account.of_numbers, account.of_uncounted)}
    in_order = [account._asdict() for account in sorted(both)]
    await transaction.fetch_each(f"DELETE FROM {holders} WHERE {_THIS}", in_order)


async def forget_old_readings(queries: Queries, most: int) -> int:
    return int(await queries.value(_FORGET, age=LONGEST_REACH, most=most))


async def close_if_empty(queries: Queries, each: Sequence[Row]) -> None:
    """Remove every trace of each `total` and `key` that comes to nothing within its `window`."""
    await queries.fetch_each(_CLOSE, each)


async def close_idle(queries: Queries, most: int) -> int:
    """Close the accounts that no total can reach any more."""
    idle = await queries.fetch(_IDLE, age=LONGEST_REACH, most=most)
    if idle:
        await close_if_empty(queries, idle)
    return len(idle)

"""Running sums over sliding windows, each read in the same time however much its window holds.

An account's `approved` only grows, and a mark notes what it was after each approval. So what was
approved within a window is today's `approved`, less that of the last mark before the window.
"""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from sqlalchemy import Column, Index, Numeric, Table, Text

from handrail_review.policies.totals import Account, Move
from handrail_review.schema import metadata
from handrail_service.configuration.tables.policies import LONGEST_WINDOW
from handrail_service.storage.database import Database, Queries, Row
from handrail_service.storage.sql import Time

accounts = Table(
    "accounts",
    metadata,
    Column("total", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("waiting", Numeric, nullable=False),
    Column("approved", Numeric, nullable=False),
    Column("changed_at", Time, nullable=False),
    Column("opened_at", Time),
)
marks = Table(
    "account_marks",
    metadata,
    Column("total", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("at", Time, primary_key=True),
    Column("approved", Numeric, nullable=False),
    Index("account_marks_age", "at"),
)

# An account may be closed and opened again while this statement runs, which then still sees the
# deleted marks of the old one. Those are older than `opened_at`, so they are left out.
_SUM = f"""account.waiting + account.approved - coalesce((
    SELECT approved FROM {marks} WHERE (total, key) = (account.total, account.key)
    AND at >= coalesce(account.opened_at, '-infinity')
    AND at <= statement_timestamp() - :window::interval ORDER BY at DESC LIMIT 1
), 0)"""
_READ = f"""
    SELECT coalesce(
        (SELECT {_SUM} FROM {accounts} AS account WHERE (total, key) = (:total, :key)), 0
    ) AS sum
"""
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
    ), marked AS (
        INSERT INTO {marks} (total, key, at, approved)
        SELECT total, key, changed_at, approved FROM account WHERE :approved > 0
    )
    SELECT {_SUM} AS sum FROM account
"""
# Each account keeps its last mark from before the longest window, since sums are read from it.
_FORGET = f"""
    WITH forgotten AS (
        DELETE FROM {marks} WHERE (total, key, at) IN (
            SELECT total, key, at FROM {marks} AS mark
            WHERE at < now() - :age::interval AND EXISTS (
                SELECT FROM {marks} WHERE (total, key) = (mark.total, mark.key)
                AND at > mark.at AND at < now() - :age::interval
            ) LIMIT :most
        ) RETURNING true
    ) SELECT count(*) FROM forgotten
"""
# Locking checks the sum again, so an account that has grown meanwhile stays.
_CLOSE = f"""
    WITH closed AS (
        DELETE FROM {accounts} WHERE (total, key) IN (
            SELECT total, key FROM {accounts} AS account
            WHERE (total, key) = (:total, :key) AND waiting = 0 AND {_SUM} = 0
            FOR UPDATE SKIP LOCKED
        ) RETURNING total, key
    ) DELETE FROM {marks} WHERE (total, key) IN (SELECT * FROM closed)
"""
_IDLE = f"""
    SELECT total, key, :age::interval AS window FROM {accounts}
    WHERE waiting = 0 AND changed_at < now() - :age::interval LIMIT :most
"""


async def read(database: Database, account: Account, window: timedelta) -> Decimal:
    """What waits, and what was approved within the window."""
    found: Decimal = (await database.look_up(_READ, window=window, **account._asdict()))["sum"]
    return found


async def move(transaction: Queries, moves: Sequence[tuple[Move, timedelta]]) -> list[Decimal]:
    """Lock each account and make its move. Returns what each then came to, within its window."""
    # Every transaction locks accounts in this order, so no two wait for each other.
    order = sorted(range(len(moves)), key=lambda place: moves[place][0].account)
    values = [
        {**each.account._asdict(), "waiting": each.waiting, "approved": each.approved, "window": w}
        for each, w in (moves[place] for place in order)
    ]
    rows = dict(zip(order, await transaction.fetch_each(_MOVE, values), strict=True))
    return [rows[place]["sum"] for place in range(len(moves))]


async def forget_old_marks(queries: Queries, most: int) -> int:
    return int(await queries.value(_FORGET, age=timedelta(seconds=LONGEST_WINDOW), most=most))


async def close_if_empty(queries: Queries, each: Sequence[Row]) -> None:
    """Remove every trace of each `total` and `key` that comes to nothing within its `window`."""
    await queries.fetch_each(_CLOSE, each)


async def close_idle(queries: Queries, most: int) -> int:
    """Close the accounts that no window can reach any more."""
    idle = await queries.fetch(_IDLE, age=timedelta(seconds=LONGEST_WINDOW), most=most)
    if idle:
        await close_if_empty(queries, idle)
    return len(idle)

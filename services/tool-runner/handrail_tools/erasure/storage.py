"""Removing what calls hold. Their rows stay, so that no call's id is ever free again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from handrail.models.erasures import RunName
from handrail_service.internal.call_erasures import CallsToErase, Survey, as_columns
from handrail_service.internal.call_records import AUDIT_LANE
from handrail_service.mentions.scan import Place, Source
from handrail_service.outbox.messages import EVENTS_LANE
from handrail_service.storage.database import Queries, Row
from handrail_tools.operations.change import REVIEW_LANE
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.table import (
    IS_ERASABLE,
    IS_KEPT,
    IS_OPEN,
    IS_WAITING,
    SELECT,
    select,
    table,
)
from handrail_tools.schema import outbox

# Each column that holds content, with the place that a search for a mention names for it.
_CONTENT = {
    "arguments": "call",
    "review_terms": "context",
    "facts": "facts",
    "review_message": "note",
    "progress": "result",
    "output": "result",
}
CALLS = Source(
    table,
    key=["position"],
    about=["id", "user_id", "session_id", "agent"],
    places=[Place(place, f"{column}::text") for column, place in _CONTENT.items()],
)

_RUNS = "unnest(:run_owners::text[], :run_ids::text[]) AS run (owner, run_id)"
_OF_THE_RUN = f"SELECT FROM {table} WHERE (user_id, session_id) = (owner, run_id)"
_SURVEY = f"""
    SELECT owner AS user_id, run_id AS graph_exec_id,
        EXISTS ({_OF_THE_RUN} AND status IN ('running', 'unknown')) AS is_unsettled,
        EXISTS ({_OF_THE_RUN} AND (arguments IS NOT NULL OR output IS NOT NULL)) AS has_content
    FROM {_RUNS}
"""
_DROP_CONTENT = ", ".join(f"{column} = NULL" for column in _CONTENT)
# An event's `event_id` comes second in it, and starts with its operation's id.
_OPERATION_OF_EVENT = r"""
    substring(encode(substring(body FOR 200), 'escape') FROM '"event_id":"(\w+)\.')
"""
_HAS_UNSENT = f"""
    SELECT EXISTS (
        SELECT FROM {outbox.table}
        WHERE subject = ANY(:ids) AND due_at IS NOT NULL
            AND lane IN ('{REVIEW_LANE}', '{AUDIT_LANE}')
    ) AS reports, EXISTS (
        SELECT FROM {outbox.table}
        WHERE lane = '{EVENTS_LANE}' AND {_OPERATION_OF_EVENT} = ANY(:ids)
    ) AS events
"""
_ERASE = f"""
    WITH refused AS (
        DELETE FROM {outbox.table} WHERE subject = ANY(:ids) AND lane = '{REVIEW_LANE}'
    )
    UPDATE {table} SET erased_by = :batch, version = version + 1,
        {_DROP_CONTENT},
        groups = '{{}}', fingerprint = '',
        approved_digest = CASE WHEN approved_digest IS NOT NULL THEN '' END
    WHERE id = ANY(:ids) AND erased_by IS NULL
"""
# A call is kept until its outbox rows are sent. Audit records do not count: they need nothing from
# the call's row, and may never be sent.
_FORGET = f"""
    WITH old AS MATERIALIZED (
        SELECT id AS old_id FROM {table} AS kept WHERE {IS_KEPT} AND finished_at < :ended_before
        AND NOT EXISTS (
            SELECT FROM {outbox.table}
            WHERE subject = kept.id AND due_at IS NOT NULL AND lane <> '{AUDIT_LANE}'
        )
        LIMIT :most FOR UPDATE SKIP LOCKED
    )
    UPDATE {table} SET {_DROP_CONTENT} FROM old WHERE id = old_id
"""


def _covered_by(calls: CallsToErase) -> str:
    if calls.is_by_age:
        return f"{IS_ERASABLE} AND finished_at < :before"
    if calls.runs:
        return f"(user_id, session_id) IN (SELECT * FROM {_RUNS}) AND created_at <= :before"
    return "user_id = :user_id AND created_at <= :before" if calls.user_id else "id = :operation_id"


def _values(calls: CallsToErase) -> dict[str, Any]:
    return dict(calls) | as_columns(calls.runs)


async def survey(queries: Queries, runs: Sequence[RunName]) -> Survey:
    rows = await queries.fetch(_SURVEY, **as_columns(runs))
    return Survey(
        unsettled=[RunName(**row) for row in rows if row["is_unsettled"]],
        with_content=[RunName(**row) for row in rows if row["has_content"]],
    )


async def run_of(queries: Queries, id: str) -> RunName | None:
    naming = f"SELECT user_id, session_id AS graph_exec_id FROM {table} WHERE id = :id"
    row = await queries.first(naming, id=id)
    return RunName(**row) if row else None


async def lock_waiting(transaction: Queries, calls: CallsToErase, most: int) -> list[Operation]:
    waiting = f"""
        {SELECT} WHERE {IS_WAITING} AND {_covered_by(calls)} LIMIT :most FOR UPDATE SKIP LOCKED
    """
    return await select(transaction, waiting, most=most, **_values(calls))


async def count_unfinished(queries: Queries, calls: CallsToErase) -> int:
    unfinished = f"""
        SELECT count(*) FROM {table}
        WHERE {IS_OPEN} AND status <> 'unknown' AND {_covered_by(calls)}
    """
    return int(await queries.value(unfinished, **_values(calls)))


async def erased_in(queries: Queries, batch: str) -> list[Row]:
    """The `id` and `position` of each."""
    return await queries.fetch(f"SELECT id, position FROM {table} WHERE erased_by = :b", b=batch)


async def lock_next(transaction: Queries, calls: CallsToErase, most: int) -> list[Row]:
    """The `id`, `position` and `finished_at` of each. A user's include those erased before."""
    onward = (
        "ORDER BY finished_at" if calls.is_by_age else "AND position > :after ORDER BY position"
    )
    following = f"""
        SELECT id, position, finished_at FROM {table} WHERE {_covered_by(calls)} {onward}
        LIMIT :most FOR UPDATE
    """
    return await transaction.fetch(following, most=most, **_values(calls))


async def unsent(queries: Queries, ids: Sequence[str]) -> Row:
    """Whether any `reports` or `events` of these calls are still to be sent."""
    (found,) = await queries.fetch(_HAS_UNSENT, ids=ids)
    return found


async def erase(transaction: Queries, ids: Sequence[str], batch: str) -> None:
    await transaction.fetch(_ERASE, ids=ids, batch=batch)


async def forget(queries: Queries, ended_before: datetime, most: int) -> None:
    await queries.fetch(_FORGET, ended_before=ended_before, most=most)

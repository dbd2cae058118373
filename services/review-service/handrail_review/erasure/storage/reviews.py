"""Removing what reviews hold. Their rows stay, so that no review's id is ever free again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from handrail.models import OutcomeStatus, ReviewStatus
from handrail.models.erasures import RunName
from handrail_review.erasure.erasure import Ended, Erasure
from handrail_review.erasure.storage import chosen_runs
from handrail_review.people.storage import slack_messages
from handrail_review.reviews.storage import grants
from handrail_review.reviews.storage.reviews import (
    IS_A_TOOLS,
    IS_ERASABLE,
    IS_UNKNOWN,
    IS_WAITING,
    WAS_EDITED,
    table,
)
from handrail_service.storage.database import Queries, Row

# PostgreSQL cannot look inside JSON that holds NUL, so votes and outcomes are changed out here.
_LOCK = f"""
    SELECT node_exec_id, user_id, status, reviewed_at, votes, edits, outcome, amounts, erased_by,
        late_report, {IS_A_TOOLS} AS is_a_tools
    FROM {table} WHERE node_exec_id = ANY(:ids) AND NOT {IS_WAITING}
    ORDER BY node_exec_id FOR UPDATE
"""
_ERASE = f"""
    UPDATE {table} SET version = version + 1, erased_by = coalesce(erased_by, :erasure_id),
        erased_edit = {WAS_EDITED}, votes = :votes, edits = :edits, outcome = :outcome,
        original_payload = NULL, edited_payload = NULL, original_digest = '', digest = '',
        instructions = '""', context = NULL, edit_schema = NULL, review_message = NULL,
        facts = NULL, amounts = NULL, totals = NULL, connection = NULL, late_report = :late_report
    WHERE node_exec_id = :node_exec_id
"""
_IS_OPEN = f"(awaits_report OR {IS_UNKNOWN})"
_NEXT_OLD = f"""
    SELECT node_exec_id, position, reviewed_at, updated_at, status, claim, outcome,
        {_IS_OPEN} AS is_open, {IS_A_TOOLS} AS is_a_tools, EXISTS (
            SELECT FROM {grants.table} WHERE node_exec_id = review.node_exec_id AND {grants.IS_LIVE}
        ) AS has_live_grant
    FROM {table} AS review WHERE {IS_ERASABLE} AND reviewed_at < :before
        AND (reviewed_at, position) > (coalesce(:after_ending::timestamptz, '-infinity'), :after)
    ORDER BY reviewed_at, position LIMIT :most
"""


def _covered_by(erasure: Erasure) -> str:
    if erasure.is_by_runs:
        return f"{chosen_runs.IS_IN_HAND} AND created_at <= :created_at"
    whose = "user_id = :user_id" if erasure.user_id else "node_exec_id = :node_exec_id"
    return f"{whose} AND created_at <= :created_at"


async def waiting(queries: Queries, erasure: Erasure, most: int) -> list[str]:
    found = f"""
        SELECT node_exec_id FROM {table} WHERE {IS_WAITING} AND {_covered_by(erasure)} LIMIT :most
    """
    rows = await queries.fetch(found, most=most, **erasure.values)
    return [row["node_exec_id"] for row in rows]


async def next_covered(queries: Queries, erasure: Erasure, most: int) -> list[Row]:
    """The `node_exec_id` and `position` of each, erased before or not."""
    following = f"""
        SELECT node_exec_id, position FROM {table}
        WHERE {_covered_by(erasure)} AND position > :after_review ORDER BY position LIMIT :most
    """
    return await queries.fetch(following, most=most, **erasure.values)


async def unsettled_runs(
    transaction: Queries, erasure: Erasure, locking: Sequence[str] = ()
) -> list[RunName]:
    """The runs of the current batch that have an unsettled outcome.

    The reviews in `locking` are locked first, so that their outcomes cannot change afterwards.
    """
    lock = f"SELECT FROM {table} WHERE node_exec_id = ANY(:ids) ORDER BY node_exec_id FOR UPDATE"
    await transaction.fetch(lock, ids=locking)
    found = f"""
        SELECT DISTINCT user_id, graph_exec_id FROM {table}
        WHERE {chosen_runs.IS_IN_HAND} AND {_IS_OPEN}
    """
    return [RunName(**row) for row in await transaction.fetch(found, **erasure.values)]


async def run_of(queries: Queries, id: str) -> RunName | None:
    naming = f"SELECT user_id, graph_exec_id FROM {table} WHERE node_exec_id = :id"
    row = await queries.first(naming, id=id)
    return RunName(**row) if row else None


async def has_content(queries: Queries, run: RunName) -> bool:
    asking = f"""
        SELECT true FROM {table}
        WHERE (user_id, graph_exec_id) = (:user_id, :graph_exec_id) AND erased_by IS NULL LIMIT 1
    """
    return bool(await queries.value(asking, **dict(run)))


async def count_still_in_slack(queries: Queries, erasure: Erasure) -> int:
    """The messages that were last written while a review that it erased was waiting."""
    counting = f"""
        SELECT count(*) FROM {slack_messages.table} JOIN {table} USING (node_exec_id)
        WHERE ended_at IS NULL AND erased_by = :id
    """
    return int(await queries.value(counting, id=erasure.id))


async def next_old(queries: Queries, erasure: Erasure, before: datetime, most: int) -> list[Row]:
    """The next unerased reviews that ended before `before`, as rows for `ended_in`."""
    place = {"after": erasure.progress.after_review, "after_ending": erasure.progress.after_ending}
    return await queries.fetch(_NEXT_OLD, before=before, most=most, **place)


def ended_in(row: Row) -> Ended:
    outcome = row["outcome"] and OutcomeStatus(row["outcome"]["status"])
    status, is_claimed = ReviewStatus(row["status"]), row["claim"] is not None
    return Ended(
        status, is_claimed, outcome, row["is_a_tools"], row["has_live_grant"], row["is_open"]
    )


async def of_calls(queries: Queries, ids: Sequence[str]) -> dict[str, datetime]:
    """When each of these calls that has a review was given it."""
    found = f"""
        SELECT node_exec_id, created_at FROM {table}
        WHERE node_exec_id = ANY(:ids) AND {IS_A_TOOLS}
    """
    return {row["node_exec_id"]: row["created_at"] for row in await queries.fetch(found, ids=ids)}


async def is_of_no_call(queries: Queries, id: str) -> bool:
    """Whether a review has this id, and no tool runner requested it."""
    asking = f"SELECT NOT {IS_A_TOOLS} FROM {table} WHERE node_exec_id = :id"
    return bool(await queries.value(asking, id=id))


async def erase(transaction: Queries, ids: Sequence[str], erasure_id: str) -> list[Row]:
    """Erase those of the reviews that exist and have ended. Returns a little of what each was."""
    rows = await transaction.fetch(_LOCK, ids=ids)
    if rows:
        await transaction.fetch_each(_ERASE, [_bare(row, erasure_id) for row in rows])
    return rows


def _bare(row: Row, erasure_id: str) -> dict[str, Any]:
    return {
        "erasure_id": erasure_id,
        "node_exec_id": row["node_exec_id"],
        "votes": [vote | {"message": None, "digest": ""} for vote in row["votes"]],
        "edits": row["edits"] and [edit | {"message": None, "fields": []} for edit in row["edits"]],
        "outcome": row["outcome"] and row["outcome"] | {"message": None},
        "late_report": row["late_report"] and row["late_report"] | {"message": None},
    }

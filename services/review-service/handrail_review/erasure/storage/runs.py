"""Erasing from the history. Each transaction here begins with `pruning.lock_history`."""

from collections.abc import Sequence
from datetime import datetime

from handrail import jsontext
from handrail.models.erasures import RunName
from handrail_review.erasure.erasure import Erasure
from handrail_review.erasure.storage import chosen_runs, erasures
from handrail_review.reviews.storage import reviews
from handrail_review.runs.erased import Erased
from handrail_review.runs.events import Entry
from handrail_review.runs.storage.pruning import AT_ONCE
from handrail_review.runs.storage.tables import readers, recorder, runs, steps
from handrail_service.storage.database import Queries

_ERASED = f"""
    SELECT 'user' AS kind, user_id, NULL AS id, created_at FROM {erasures.table}
    WHERE user_id = ANY(:users) AND graph_exec_id IS NULL
    UNION ALL
    SELECT 'run', run.user_id, run.graph_exec_id, created_at
    FROM {chosen_runs.table} AS run JOIN {erasures.table} ON id = erasure_id
    WHERE run.graph_exec_id = ANY(:runs) AND state = 'erased'
    UNION ALL
    SELECT 'step', NULL, node_exec_id, created_at FROM {erasures.table} AS erasure
    WHERE node_exec_id = ANY(:ids)
        AND NOT EXISTS (SELECT FROM {reviews.table} WHERE node_exec_id = erasure.node_exec_id)
    UNION ALL
    SELECT 'review', user_id, node_exec_id, NULL FROM {reviews.table}
    WHERE node_exec_id = ANY(:ids) AND erased_by IS NOT NULL
    ORDER BY created_at
"""
# Another user's step may have the id of this user's review.
_STEPS = f"""
    WITH gone AS (
        DELETE FROM {steps} AS step WHERE node_exec_id = ANY(:ids) AND user_id = coalesce(
            (SELECT user_id FROM {reviews.table} WHERE node_exec_id = step.node_exec_id), user_id
        ) RETURNING graph_exec_id, user_id, agent
    ), partial AS (
        UPDATE {runs} SET is_whole = false
        WHERE (graph_exec_id, user_id, agent) IN (SELECT * FROM gone) AND is_whole
    )
    SELECT count(*) FROM gone
"""
_COVERED_STEPS = f"""
    WITH gone AS (
        DELETE FROM {steps} WHERE ctid = ANY(ARRAY(
            SELECT step.ctid FROM {steps} AS step JOIN {runs} USING (graph_exec_id, user_id, agent)
            WHERE {{covered}} LIMIT {AT_ONCE}
        )) RETURNING true
    ) SELECT count(*) FROM gone
"""
_COVERED_RUNS = f"""
    WITH gone AS (
        DELETE FROM {runs} WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM {runs} WHERE {{covered}} LIMIT {AT_ONCE}
        )) RETURNING position
    ), unlisted AS (
        DELETE FROM {readers} WHERE position = ANY(ARRAY(SELECT position FROM gone))
    ) SELECT count(*) FROM gone
"""


async def erased_among(transaction: Queries, entries: Sequence[Entry]) -> Erased:
    users = list({entry.run.user_id for entry in entries})
    ids = list({entry.node_exec_id for entry in entries if entry.node_exec_id})
    run_ids = list({entry.run.graph_exec_id for entry in entries})
    rows = await transaction.fetch(_ERASED, users=users, ids=ids, runs=run_ids) if entries else []
    return Erased(
        {row["user_id"]: row["created_at"] for row in rows if row["kind"] == "user"},
        {row["id"]: row["created_at"] for row in rows if row["kind"] == "step"},
        {(row["user_id"], row["id"]) for row in rows if row["kind"] == "review"},
        {(row["user_id"], row["id"]): row["created_at"] for row in rows if row["kind"] == "run"},
    )


async def drop_steps(transaction: Queries, ids: Sequence[str]) -> int:
    return int(await transaction.value(_STEPS, ids=ids))


async def drop_some(transaction: Queries, erasure: Erasure) -> tuple[int, bool]:
    """How many steps went, and whether more of what the erasure covers is left."""
    covered = "user_id = :user_id AND recorded_at <= :created_at"
    if erasure.is_by_runs:
        covered = chosen_runs.IS_IN_HAND
    count = await transaction.value(_COVERED_STEPS.format(covered=covered), **erasure.values)
    if count == AT_ONCE:
        return count, True
    dropped = await transaction.value(_COVERED_RUNS.format(covered=covered), **erasure.values)
    return count, dropped == AT_ONCE


async def run_of(queries: Queries, step_id: str) -> RunName | None:
    naming = f"SELECT user_id, graph_exec_id FROM {steps} WHERE node_exec_id = :id LIMIT 1"
    row = await queries.first(naming, id=step_id)
    return RunName(**row) if row else None


async def has_content(queries: Queries, run: RunName) -> bool:
    its = "WHERE (user_id, graph_exec_id) = (:user_id, :graph_exec_id) AND body IS NOT NULL"
    if await queries.value(f"SELECT true FROM {steps} {its} LIMIT 1", **dict(run)):
        return True
    rows = await queries.fetch(f"SELECT body FROM {runs} {its} LIMIT 100", **dict(run))
    events = (jsontext.loads_trusted(row["body"]) for row in rows)
    return any(event.get("inputs") or event.get("outputs") for event in events)


async def has_passed(queries: Queries, moment: datetime) -> bool:
    """Whether the recorder can tell that whatever is published from now on came after `moment`."""
    return bool(await queries.value(f"SELECT recorded_until > :at FROM {recorder}", at=moment))


async def doubt_runs(transaction: Queries, erasure: Erasure) -> None:
    """A run that began during an erasure may have lost its first events to it."""
    covered = chosen_runs.IS_IN_HAND if erasure.is_by_runs else "user_id = :user_id"
    doubting = f"UPDATE {runs} SET is_whole = false WHERE {covered} AND is_whole"
    await transaction.fetch(doubting, **erasure.values)

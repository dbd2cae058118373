"""Finding and counting the operations that wait or are running."""

from collections.abc import Collection, Sequence
from typing import Any

from handrail.models import OperationStatus as Status
from handrail_service.storage.database import Queries
from handrail_tools.connections.storage import accounts
from handrail_tools.metrics import Census
from handrail_tools.operations.operation import Claim, Operation
from handrail_tools.operations.storage.saving import WAKEUP_CHANNEL
from handrail_tools.operations.storage.table import (
    DUE,
    IS_OPEN,
    IS_WAITING,
    SELECT,
    select,
    table,
)

_QUEUED = f"{SELECT} WHERE status = 'queued' AND tool_name = ANY(:names)"
_IS_FREE = "coalesce(due_at <= now(), true)"
_NEXT = f"""
    {_QUEUED} AND {_IS_FREE} AND id <> ALL(:but)
    AND concat_ws(E'\\n', tool_name, user_id, agent) <> ALL(:passed_over)
    AND concat_ws(E'\\t', tool_name, tool_digest, tool_version) <> ALL(:passed_over)
    ORDER BY position LIMIT :most
"""
_RESERVE = f"""
    UPDATE {table} SET due_at = {DUE} WHERE id IN (
        SELECT id FROM {table} WHERE id = ANY(:ids) AND status = 'queued' AND {_IS_FREE}
        FOR UPDATE SKIP LOCKED
    ) RETURNING id
"""
_LAPSED = f"""
    {SELECT} WHERE status = 'running' AND due_at < now() AND id <> ALL(:spared)
    LIMIT :most FOR UPDATE SKIP LOCKED
"""
_OF_LOST_ACCOUNTS = f"""
    {SELECT} AS call WHERE status = 'awaiting_review' AND account_id IS NOT NULL
    AND NOT EXISTS (SELECT FROM {accounts} WHERE user_id = call.user_id AND id = call.account_id)
    LIMIT :most
"""
_SET_PROGRESS = f"""
    UPDATE {table} SET progress = :progress WHERE id = :id AND version = :version
    RETURNING CASE WHEN watched THEN pg_notify('{WAKEUP_CHANNEL}', id) END
"""
_CENSUS = f"SELECT status, tool_name, count(*) FROM {table} WHERE {IS_OPEN} GROUP BY 1, 2"


async def next_queued(
    queries: Queries,
    tools: Sequence[str],
    most: int,
    passed_over: Collection[str],
    but: Collection[str],
) -> list[Operation]:
    """The oldest that are not reserved, apart from those `passed_over`, and the ids `but`."""
    skipped = {"passed_over": [*passed_over], "but": [*but]}
    return await select(queries, _NEXT, names=tools, most=most, **skipped)


async def reserve(queries: Queries, ids: Sequence[str], seconds: float) -> set[str]:
    """Those that no other replica was getting ready. It only saves work: the claim decides."""
    return {row["id"] for row in await queries.fetch(_RESERVE, ids=ids, due_in=seconds)}


def caller_of(operation: Operation) -> str:
    """To pass over one caller's calls of one tool."""
    return "\n".join(filter(None, (operation.tool_name, operation.user_id, operation.agent)))


def cohort_of(operation: Operation) -> str:
    """To pass over the calls that were made for one version of a tool."""
    return "\t".join(filter(None, (operation.tool_name, *operation.tool_identity)))


async def lock_queued(transaction: Queries, tools: Sequence[str], most: int) -> list[Operation]:
    oldest = f"{_QUEUED} ORDER BY position LIMIT :most FOR UPDATE SKIP LOCKED"
    return await select(transaction, oldest, names=tools, most=most)


async def lock_lapsed(transaction: Queries, spared: Sequence[str], most: int) -> list[Operation]:
    return await select(transaction, _LAPSED, spared=spared, most=most)


async def of_lost_accounts(queries: Queries, most: int) -> list[Operation]:
    """Those that await review, and whose user has disconnected or connected again."""
    return await select(queries, _OF_LOST_ACCOUNTS, most=most)


async def set_progress(queries: Queries, claim: Claim, progress: dict[str, Any]) -> None:
    await queries.fetch(_SET_PROGRESS, progress=progress, **claim._asdict())


async def census(queries: Queries) -> Census:
    return [(Status(r["status"]), r["tool_name"], r["count"]) for r in await queries.fetch(_CENSUS)]


async def count_waiting(queries: Queries, user_id: str) -> int:
    waiting = f"SELECT count(*) FROM {table} WHERE user_id = :user_id AND {IS_WAITING}"
    return int(await queries.value(waiting, user_id=user_id))

"""Unfinished calls, by the tool that they were made for."""

from datetime import timedelta
from typing import Any, NamedTuple

from handrail_service.storage.database import Queries
from handrail_tools.operations.change import REVIEW_LANE, TELL_OF_TOOL
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.table import IS_OPEN, IS_WAITING, SELECT, select, table
from handrail_tools.operations.versions import Identity
from handrail_tools.schema import outbox

_COHORTS = f"""
    SELECT tool_name, tool_digest, tool_version, bool_or(tool_changed_at IS NOT NULL) AS is_flagged
    FROM {table} WHERE {IS_OPEN} AND status <> 'unknown' GROUP BY 1, 2, 3
"""
_ADOPT = f"""
    UPDATE {table} SET tool_digest = :digest, tool_version = :version WHERE id IN (
        SELECT id FROM {table} WHERE {IS_OPEN} AND tool_name = :name AND tool_digest IS NULL
        ORDER BY id FOR UPDATE
    )
"""
_IN_COHORT = """
    tool_name = :name AND tool_digest = :digest AND tool_version IS NOT DISTINCT FROM :version
"""
_FLAG = f"""
    WITH due AS MATERIALIZED (
        SELECT id AS due_id FROM {table} WHERE {IS_WAITING} AND {_IN_COHORT}
        AND (tool_changed_at IS NULL) = :changed LIMIT :most FOR UPDATE SKIP LOCKED
    ), flagged AS (
        UPDATE {table} SET tool_changed_at = CASE WHEN :changed THEN now() END
        FROM due WHERE id = due_id RETURNING id, status
    ), told AS (
        INSERT INTO {outbox.table} (lane, address, body, subject)
        SELECT '{REVIEW_LANE}', id, :body, id FROM flagged WHERE status = 'awaiting_review'
    )
    SELECT count(*) FROM flagged
"""
_OUT_OF_TIME = f"""
    {SELECT} WHERE {IS_WAITING} AND {_IN_COHORT} AND tool_changed_at < now() - CASE
        WHEN status = 'queued' THEN :if_queued::interval ELSE :if_in_review::interval
    END LIMIT :most FOR UPDATE SKIP LOCKED
"""


class Cohort(NamedTuple):
    """The unfinished calls that were made for one version of one tool."""

    name: str
    identity: Identity
    is_flagged: bool
    """Whether the tool of any of them is noted as changed."""

    @property
    def values(self) -> dict[str, Any]:
        return {"name": self.name, **self.identity._asdict()}


async def cohorts(queries: Queries) -> list[Cohort]:
    return [
        Cohort(
            row["tool_name"], Identity(row["tool_digest"], row["tool_version"]), row["is_flagged"]
        )
        for row in await queries.fetch(_COHORTS)
    ]


async def adopt(queries: Queries, name: str, identity: Identity) -> None:
    """Give this tool to the calls that were stored before calls noted theirs."""
    await queries.fetch(_ADOPT, name=name, **identity._asdict())


async def flag(queries: Queries, cohort: Cohort, changed: bool, most: int) -> int:
    """Note that their tool has changed, or is back, and have their reviews told. Counts them."""
    count = await queries.value(
        _FLAG, changed=changed, body=TELL_OF_TOOL, most=most, **cohort.values
    )
    return int(count)


async def lock_out_of_time(
    transaction: Queries, cohort: Cohort, if_queued: timedelta, if_in_review: timedelta, most: int
) -> list[Operation]:
    """Those that have been flagged for this long."""
    limits = {"if_queued": if_queued, "if_in_review": if_in_review, "most": most}
    return await select(transaction, _OUT_OF_TIME, **limits, **cohort.values)

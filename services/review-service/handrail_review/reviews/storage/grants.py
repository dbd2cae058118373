"""The table of standing approvals."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, Column, Index, Integer, Table, Text

from handrail.models import Grant, ReviewRequest
from handrail_review.people.storage.people import seen_without
from handrail_review.policies.policies import Policies
from handrail_review.reviews.grant import Standing
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import reviews
from handrail_review.schema import metadata
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.sql import Json, Time, column_names, insert_into
from handrail_service.storage.writer import Statement, Write

table = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("graph_id", Text, nullable=False),
    Column("agent", Text),
    Column("node_id", Text, nullable=False),
    Column("graph_exec_id", Text),
    Column("granted_by", Text, nullable=False),
    Column("node_exec_id", Text, nullable=False),
    Column("policy", Text),
    Column("fingerprint", Text, nullable=False),
    Column("when", Json),
    Column("max_uses", Integer),
    Column("uses", Integer, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("expires_at", Time, nullable=False),
    Column("revoked_at", Time),
    Column("giver_groups", ARRAY(Text)),
    Index("grants_owner", "user_id", "node_id", "expires_at"),
    Index("grants_giver", "granted_by", "expires_at"),
    Index("grants_review", "node_exec_id"),
)

IS_LIVE = """revoked_at IS NULL AND expires_at > statement_timestamp()
    AND (max_uses IS NULL OR uses < max_uses)"""
_IS_SUSPENDED = seen_without("granted_by", "giver_groups", "grants.created_at")
_SELECT = f"SELECT *, {_IS_SUSPENDED} AS suspended FROM {table}"
_SCOPE = ("user_id", "agent", "node_id", "graph_id", "graph_exec_id")
MAY_COVER = f"""{IS_LIVE} AND (user_id, node_id, graph_id) = (:user_id, :node_id, :graph_id)
    AND agent IS NOT DISTINCT FROM :agent
    AND (graph_exec_id IS NULL OR graph_exec_id = :graph_exec_id)"""

INSERT = Statement(insert_into(table, column_names(table)))
SPEND = Statement(
    f"UPDATE {table} SET uses = uses + 1 WHERE id = :id AND {IS_LIVE} RETURNING true",
    fenced=True,
    lock_order=("id",),
)
# A grant without its condition would cover more, so it ends in the same statement.
_ERASE = f"""
    UPDATE {table} SET "when" = NULL,
        revoked_at = CASE WHEN {IS_LIVE} THEN statement_timestamp() ELSE revoked_at END
    WHERE node_exec_id = ANY(:ids) RETURNING *, revoked_at = statement_timestamp() AS was_live
"""
# A run's own grant comes first, since it has no uses to run out of.
_COVERING = f"""
    SELECT grants.*, origin.* FROM {table}, LATERAL (
        SELECT marks, connection, tool_fingerprint FROM {reviews.table}
        WHERE node_exec_id = grants.node_exec_id
    ) AS origin
    WHERE {MAY_COVER} AND fingerprint = :fingerprint AND NOT {_IS_SUSPENDED}
    ORDER BY graph_exec_id IS NULL, expires_at
"""
_HAS_ITS_POLICY = "(policy IS NULL OR fingerprint = ANY(:fingerprints))"
_STANDING = f"""
    SELECT statement_timestamp() AS now, coalesce(bool_or(id = :id), false) AS is_in_force,
        count(*) FILTER (WHERE id <> :id AND NOT {_IS_SUSPENDED}) AS others_in_force
    FROM {table} WHERE {IS_LIVE} AND {_HAS_ITS_POLICY}
        AND (user_id, node_id, graph_id) = (:user_id, :node_id, :graph_id)
        AND agent IS NOT DISTINCT FROM :agent AND policy IS NOT DISTINCT FROM :policy
        AND coalesce(graph_exec_id = :graph_exec_id, true)
"""


def scope(request: Review | ReviewRequest) -> dict[str, str]:
    """The values of `MAY_COVER`."""
    return {name: getattr(request, name) for name in _SCOPE}


def add(grant: Grant, origin: Review) -> Write:
    terms = {"fingerprint": origin.terms.fingerprint, "giver_groups": origin.giver_groups}
    return Write(INSERT, grant.model_dump() | terms)


def spend(grant_id: str) -> Write:
    return Write(SPEND, {"id": grant_id})


async def revoke(queries: Queries, grant_id: str) -> list[Grant]:
    """The grant with its last count of uses, unless it was revoked already."""
    return await _revoke(queries, "id = :id AND revoked_at IS NULL", id=grant_id)


async def revoke_given_by(queries: Queries, giver: str | None) -> list[Grant]:
    """With no `giver`, everyone's."""
    theirs = f"{IS_LIVE} AND (:giver::text IS NULL OR granted_by = :giver)"
    return await _revoke(queries, theirs, giver=giver)


async def _revoke(queries: Queries, which: str, **values: str | None) -> list[Grant]:
    revoking = f"UPDATE {table} SET revoked_at = clock_timestamp() WHERE {which} RETURNING *"
    return [Grant(**row) for row in await queries.fetch(revoking, **values)]


async def erase(transaction: Queries, review_ids: Sequence[str]) -> list[Grant]:
    """Erase the grants that these reviews made. Returns those that this revoked."""
    rows = await transaction.fetch(_ERASE, ids=review_ids)
    return [Grant(**row) for row in rows if row["was_live"]]


async def read(queries: Queries, grant_id: str) -> Grant | None:
    row = await queries.first(f"{_SELECT} WHERE id = :id", id=grant_id)
    return Grant(**row) if row else None


async def covering(queries: Queries, review: Review) -> list[Grant]:
    rows = await queries.fetch(_COVERING, fingerprint=review.terms.fingerprint, **scope(review))
    return [Grant(**row) for row in rows if _is_like_its_origin(review, row)]


def _is_like_its_origin(review: Review, origin: Row) -> bool:
    """A giver vouched for no mark that they were not shown, and no other account or tool."""
    if origin["tool_fingerprint"] not in (None, review.tool_fingerprint):
        return False
    shown = {mark["name"] for mark in origin["marks"] or () if mark["node_id"]}
    connection = review.connection and review.connection.model_dump()
    return all(mark.name in shown for mark in review.marks) and connection == origin["connection"]


async def count_across_runs(queries: Queries, review: Review) -> int:
    """The live grants of a review's owner, node and policy that are not for one run."""
    counting = f"""
        SELECT count(*) FROM {table}
        WHERE {MAY_COVER} AND fingerprint = :fingerprint AND graph_exec_id IS NULL
    """
    return int(await queries.value(counting, fingerprint=review.terms.fingerprint, **scope(review)))


async def in_force(
    queries: Queries,
    policies: Policies,
    user_id: str | None,
    agent: str | None,
    page: int,
    size: int,
) -> list[Grant]:
    """Those that a user gave or is covered by; with no user, everyone's."""
    theirs = "true" if user_id is None else "user_id = :user OR granted_by = :user"
    newest = f"""
        {_SELECT}
        WHERE {IS_LIVE} AND {_HAS_ITS_POLICY} AND ({theirs})
            AND (:agent::text IS NULL OR agent = :agent)
        ORDER BY created_at DESC, id LIMIT :size OFFSET :skipped
    """
    values = {"user": user_id, "agent": agent, "size": size, "skipped": (page - 1) * size}
    rows = await queries.fetch(newest, fingerprints=_fingerprints(policies), **values)
    return [grant for row in rows if not _is_overtaken(grant := Grant(**row), policies)]


async def standing(queries: Queries, policies: Policies, grant: Grant) -> Standing:
    (row,) = await queries.fetch(_STANDING, fingerprints=_fingerprints(policies), **dict(grant))
    return Standing(row["now"], False, 0) if _is_overtaken(grant, policies) else Standing(**row)


def _fingerprints(policies: Policies) -> list[str]:
    return [policy.terms.fingerprint for policy in policies.all]


def _is_overtaken(grant: Grant, policies: Policies) -> bool:
    """Whether it was given under no policy, for a node that a policy now names."""
    return grant.policy is None and policies.name(grant.node_id)
